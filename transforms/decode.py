"""Decoding a model's targets and predictions."""

from typing import Any

from transforms.encoders.base import Encoder, as_lists

IGNORED = -100


def decode_targets_and_predictions(targets: Any, predictions: Any, encoder: Encoder) -> tuple[list[str], list[str]]:
    """The texts of two id matrices, without special tokens or the positions where the target is -100."""
    target_rows, predicted_rows = as_lists(targets), as_lists(predictions)
    if list(map(len, target_rows)) != list(map(len, predicted_rows)):
        raise ValueError(f"targets have the shape {_shape(target_rows)}, but predictions {_shape(predicted_rows)}")

    # Trainer pads predictions with -100 too, and a model can have more outputs than its tokenizer has ids.
    known = range(encoder.vocab_size)

    def judged_ids(row: list[int], target: list[int]) -> list[int]:
        return [token for token, label in zip(row, target, strict=True) if label != IGNORED and token in known]

    def decode(rows: list[list[int]]) -> list[str]:
        return encoder.decode(list(map(judged_ids, rows, target_rows)))

    return decode(target_rows), decode(predicted_rows)


def _shape(rows: list[list[int]]) -> str:
    widths = list(map(len, rows))
    if len(set(widths)) == 1:
        return f"({len(rows)}, {widths[0]})"
    return f"({len(rows)}, {widths})"
