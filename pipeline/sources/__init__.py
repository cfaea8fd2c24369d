"""Finding a build's inputs, and reading each file type as batches of records."""
