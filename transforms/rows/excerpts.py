"""Pieces of users' data for messages. They are cut between characters, and a byte that is not UTF-8 is an escape."""

QUOTED_CHARACTERS = 40


def abridged(data: bytes, most: int) -> str:
    """A long text without its middle."""
    text = data.decode(errors="surrogateescape")
    return _escaped(text if len(text) <= most else f"{text[: most // 2]} … {text[-(most // 2) :]}")


def quoted(value: object) -> str:
    """A cell's value. Text comes as bytes."""
    if isinstance(value, bytes):
        return f"'{abridged(value, QUOTED_CHARACTERS)}'"
    return abridged(str(value).encode(errors="backslashreplace"), QUOTED_CHARACTERS)


def around_damage(data: bytes) -> str:
    """What stands around the first byte that is not UTF-8, in quotes."""
    try:
        return quoted(data.decode().encode())
    except UnicodeDecodeError as error:
        half = QUOTED_CHARACTERS // 2
        before, after = data[: error.start].decode(), data[error.start :].decode(errors="surrogateescape")
    opening, closing = "…" if len(before) > half else "", "…" if len(after) > half else ""
    return f"'{opening}{_escaped(before[-half:] + after[:half])}{closing}'"


def _escaped(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
