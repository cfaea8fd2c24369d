"""What is suspicious in a dataset, but does not stop it from being published."""
