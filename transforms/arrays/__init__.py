"""Ragged arrays of texts and ids, which share their memory with Arrow."""
