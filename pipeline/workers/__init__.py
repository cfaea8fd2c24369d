"""Units to shards, and the passes over the units that come first."""
