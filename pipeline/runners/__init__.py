"""Choosing a Beam runner, and getting the code, the job and errors to and from its workers."""
