"""A model's scores for a split's rows, written back out by segment, by system or as the best candidates."""
