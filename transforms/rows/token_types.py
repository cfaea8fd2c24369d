"""`token_type_ids`, by which models such as BERT tell a row's first text from the rest. Padding is on the right."""

import numpy as np

TOKEN_TYPE_IDS = "token_type_ids"


def token_type_ids(first_lengths: np.ndarray, lengths: np.ndarray, width: int) -> np.ndarray:
    """0 over each row's first segment, then 1, and 0 over its padding."""
    places = np.arange(width)
    return ((places >= first_lengths[:, None]) & (places < lengths[:, None])).astype(np.int64)


def up_to_separator(ids: np.ndarray, separator: int) -> np.ndarray:
    """The length of each row's first segment, provided that no text holds the separator."""
    is_separator = ids == separator
    return np.where(is_separator.any(axis=1), is_separator.argmax(axis=1) + 1, ids.shape[1])
