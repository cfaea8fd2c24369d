"""Prompts for language models: what the user wrote, the chat template around it, and the ids of both."""
