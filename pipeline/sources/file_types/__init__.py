"""A module for each file type, with the `survey` and `read` of a `source.Reader`, and its line in `registry`."""
