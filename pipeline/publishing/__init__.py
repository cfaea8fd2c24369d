"""Staged shards to a dataset: the manifest, the gates, the swap and the report."""
