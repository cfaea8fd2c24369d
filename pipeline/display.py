"""Showing text and figures to people, in a terminal or on a page."""

import os
import re
from typing import TextIO

# Controls, line separators, overrides of the writing direction, and the surrogates of file names that are not UTF-8.
_HIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str, most: int | None = None) -> str:
    """The text with escapes for characters that could steer a terminal or a page. A long one loses its middle."""
    if most and len(text) > most:
        text = f"{text[: most // 2]}…{text[-(most // 2) :]}"
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def percent(part: int, whole: int) -> str:
    """Rounding never makes a few look like none, nor most like all."""
    if not part:
        return "0%"
    if part == whole:
        return "100%"
    share = 100 * part / whole
    if share < 0.01:
        return "<0.01%"
    if share < 1:
        return f"{share:.2f}%"
    return f"{min(share, 99.9):.1f}%"


def say(text: str, stream: TextIO) -> None:
    """Print, if anything is still listening. A closed pipe must not change what the exit status says."""
    try:
        print(text, file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
