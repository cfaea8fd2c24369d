"""Encoders: one interface over SentencePiece, transformers and Ludwig metadata."""
