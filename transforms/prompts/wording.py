"""The messages that a user wrote, as literal text and placeholders."""

import string
from dataclasses import dataclass
from typing import Any, NamedTuple

from transforms.fields import ALIASES, TEXTS, fold

SYSTEM, USER, ASSISTANT = "system", "user", "assistant"
MAX_NUMBER_WIDTH = 1000


class Placeholder(NamedTuple):
    name: str  # Folded.
    spec: str

    @property
    def key(self) -> str:
        """As it is written between braces."""
        return f"{self.name}:{self.spec}" if self.spec else self.name


Parts = tuple[str | Placeholder, ...]


class Message(NamedTuple):
    role: str
    parts: Parts

    def filled(self, value: str) -> str:
        """Its content, were every placeholder to have this value."""
        return "".join(part if isinstance(part, str) else value for part in self.parts)


@dataclass(frozen=True)
class Wording:
    messages: tuple[Message, ...] = ()

    @classmethod
    def of(cls, system: str | None, prompt: str | None, answer: str | None) -> "Wording":
        written = {SYSTEM: system, USER: prompt, ASSISTANT: answer}
        return cls(tuple(Message(role, _parts(text)) for role, text in written.items() if text))

    def has(self, role: str) -> bool:
        return any(message.role == role for message in self.messages)

    @property
    def placeholders(self) -> list[Placeholder]:
        parts = (part for message in self.messages for part in message.parts)
        return list(dict.fromkeys(part for part in parts if isinstance(part, Placeholder)))

    @property
    def texts(self) -> tuple[str, ...]:
        named = {placeholder.name for placeholder in self.placeholders}
        return tuple(name for name in TEXTS if name in named)

    @property
    def columns(self) -> tuple[str, ...]:
        """All that it names besides the texts."""
        return tuple(dict.fromkeys(one.name for one in self.placeholders if one.name not in TEXTS))

    @property
    def fields(self) -> tuple[str, ...]:
        """Those of `columns` that are standard fields. A column called `spans` is not always that field."""
        return tuple(name for name in self.columns if name in ALIASES and name != "spans")


def message_text(value: Any) -> str:
    """Parses an option that holds a message."""
    if not isinstance(value, str) or not value:
        raise ValueError(f"expected text, not {value!r}.")
    value.encode()
    _parts(value)
    return value


def format_number(number: float, spec: str) -> str:
    """As `format`, except that a whole float also takes the specs of integers. Raises `ValueError`."""
    try:
        return format(number, spec)
    except ValueError:
        if number != int(number):
            raise
        return format(int(number), spec)


def _parts(text: str) -> Parts:
    try:
        parsed = list(string.Formatter().parse(text))
    except ValueError as error:
        raise ValueError(f"{error}. Write {{{{ or }}}} for a brace.") from None
    parts: list[str | Placeholder] = []
    for literal, name, spec, conversion in parsed:
        if parts and isinstance(parts[-1], str):  # The parser ends a literal at each doubled brace.
            parts[-1] += literal
        elif literal:
            parts.append(literal)
        if name is not None:
            parts.append(_placeholder(name, spec or "", conversion))
    return tuple(parts)


def _placeholder(name: str, spec: str, conversion: str | None) -> Placeholder:
    placeholder = Placeholder(fold(name), spec)
    if not placeholder.name:
        raise ValueError("a placeholder needs a name, as in {hyp}. Write {{ or }} for a brace.")
    if conversion:
        raise ValueError(f"{{{name}!{conversion}}} has a conversion, which placeholders do not take.")
    if spec and placeholder.name in TEXTS:
        raise ValueError(f"{{{placeholder.key}}} has a format spec, which only numbers take.")
    try:
        if len(format_number(1.0, spec)) > MAX_NUMBER_WIDTH:
            raise ValueError(f"it is over {MAX_NUMBER_WIDTH:,} characters wide")
    except ValueError as error:
        raise ValueError(
            f"{{{name}:{spec}}} has no format spec for a number ({error}). Write {{{{ or }}}} for a brace."
        ) from None
    return placeholder
