"""`token_type_ids`, by which models such as BERT tell a row's first text from the rest."""

import numpy as np

TOKEN_TYPE_IDS = "token_type_ids"


def token_type_ids(ids: np.ndarray, mask: np.ndarray, separator: int) -> np.ndarray:
    """For rows padded on the right: 0 up to and including the first separator, then 1, and 0 over the padding."""
    is_later = np.zeros(ids.shape, bool)
    np.logical_or.accumulate(ids[:, :-1] == separator, axis=1, out=is_later[:, 1:])
    return np.where(is_later, mask, 0).astype(np.int64, copy=False)
