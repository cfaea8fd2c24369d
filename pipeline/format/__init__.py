"""What lies in OUT: the manifest, shards, receipts and the lock."""
