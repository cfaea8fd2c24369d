"""From a split's memory-mapped shards to padded batches."""
