"""What `tercet inspect` finds in a dataset, and how it is put into words."""
