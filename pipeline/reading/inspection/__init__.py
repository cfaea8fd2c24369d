"""What `tercet inspect` finds in a dataset."""
