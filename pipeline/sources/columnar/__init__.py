"""What the readers of Parquet and Arrow are built on."""
