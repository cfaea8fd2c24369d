"""The columns that a prompt names besides the texts, as the text that stands for them, and the prompt's labels."""

import math
from collections.abc import Mapping
from decimal import Decimal

import numpy as np
import pyarrow as pa

from transforms.arrays import texts as text_checks
from transforms.arrays.ragged import Ragged, arrow_of, numpy_of
from transforms.arrays.texts import PLAIN_TYPES
from transforms.fields import SCORES, TEXTS
from transforms.native.kernels.constants import BLANK, NOT_UTF8
from transforms.prompts.wording import Placeholder, Wording, format_number
from transforms.rows.columns import as_text
from transforms.rows.token_labels import OUTSIDE
from transforms.rows.validate import MAX_TEXT_BYTES, Checked, Verdicts, usable_scores


def check_placeholders(checked: Checked, columns: Mapping[str, pa.Array], wording: Wording) -> None:
    """Fill `checked.values`, and reject the rows that lack one. `columns` are `plain`, by the prompt's names."""
    for placeholder in wording.placeholders:
        if placeholder.name not in TEXTS:
            checked.values[placeholder.key] = _values(checked.verdicts, placeholder, columns[placeholder.name])


def answer_labels(ids: Ragged, prompt_lengths: np.ndarray) -> Ragged:
    """The ids, with -100 over each row's prompt."""
    sizes = np.stack([prompt_lengths, ids.lengths - prompt_lengths], axis=1).ravel()
    is_prompt = np.repeat(np.tile([True, False], len(ids)), sizes)
    return Ragged(np.where(is_prompt, np.int32(OUTSIDE), ids.flat), ids.offsets - ids.offsets[0])


def _values(verdicts: Verdicts, placeholder: Placeholder, column: pa.Array) -> Ragged:
    name, kind = placeholder.name, column.type
    missing = numpy_of(column.is_null())
    if kind in PLAIN_TYPES:
        texts = Ragged.from_arrow(column)
        if (findings := text_checks.inspect(texts)) is not None:
            verdicts.add_values("invalid_utf8", name, ~missing & (findings == NOT_UTF8), column)
            missing = missing | (findings == BLANK)
        verdicts.add("oversized", name, texts.lengths > MAX_TEXT_BYTES)
    verdicts.add("missing_label", name, missing)

    is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    is_plain_truth = kind == pa.bool_() and not placeholder.spec and name not in SCORES  # Arrow would print "true".
    if is_number or is_plain_truth:
        return _formatted(verdicts, placeholder, column)
    if placeholder.spec or name in SCORES:
        numbers, is_usable = usable_scores(column)
        verdicts.add_values("bad_score", name, ~is_usable, column)
        if placeholder.spec:
            return _formatted(verdicts, placeholder, arrow_of(numbers))
    return Ragged.from_arrow(as_text(column))


def _formatted(verdicts: Verdicts, placeholder: Placeholder, numbers: pa.Array) -> Ragged:
    """Python formats each distinct number, since only it knows its specs."""
    if pa.types.is_floating(numbers.type):  # By their bits, since 0.0 and -0.0 are equal but print differently.
        encoded = numbers.cast(pa.float64()).view(pa.int64()).dictionary_encode("encode")
        distinct = encoded.dictionary.view(pa.float64())
    else:
        encoded = numbers.dictionary_encode("encode")
        distinct = encoded.dictionary
    texts = [_text_of(number, placeholder.spec) for number in distinct.to_pylist()]
    values = Ragged.from_bytes(texts).take(numpy_of(encoded.indices))
    message = f"{placeholder.name} is not a finite number that {{{placeholder.key}}} can print"
    verdicts.add("bad_score", placeholder.name, values.lengths == 0, message)
    return values


def _text_of(number: float | Decimal | None, spec: str) -> bytes:
    """Empty for what cannot be printed."""
    if number is None or not math.isfinite(number):
        return b""
    try:
        return format_number(number, spec).encode()  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        return b""
