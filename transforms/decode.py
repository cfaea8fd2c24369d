"""Decoding a model's targets and predictions."""

from typing import Any

from transforms.encoders.base import Encoder, as_lists

IGNORED = -100


def decode_targets_and_predictions(targets: Any, predictions: Any, encoder: Encoder) -> tuple[list[str], list[str]]:
    """The texts of two id matrices, without special tokens or the positions where the target is -100."""
    target_rows, predicted_rows = as_lists(targets), as_lists(predictions)
    if list(map(len, target_rows)) != list(map(len, predicted_rows)):
        raise ValueError(f"targets have the shape {_shape(target_rows)}, but predictions {_shape(predicted_rows)}")

    def decode(rows: list[list[int]]) -> list[str]:
        pairs = (zip(row, target, strict=True) for row, target in zip(rows, target_rows, strict=True))
        # Trainer pads predictions with -100 too, and a model can have more outputs than its tokenizer has ids.
        known = range(encoder.vocab_size)
        return encoder.decode(
            [[token for token, label in pair if label != IGNORED and token in known] for pair in pairs]
        )

    return decode(target_rows), decode(predicted_rows)


def _shape(rows: list[list[int]]) -> str:
    widths = list(map(len, rows))
    return f"({len(rows)}, {widths[0] if len(set(widths)) == 1 else widths})"
