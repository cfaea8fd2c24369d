"""Declares an option once, for the command line, recipe files and Python keywords alike.

An option's `parse` takes its value from any of the three, and accepts its own result.
"""

import contextlib
import dataclasses
import math
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Self

from transforms.errors import ConfigError, suggestion

Parse = Callable[[Any], Any]


def option(default: Any, parse: Parse, metavar: str | None, help: str, repeat: bool = False) -> Any:
    """A dataclass field. One with no `metavar` is not on the command line, unless it is a flag."""
    metadata = {"parse": parse, "metavar": metavar, "help": help, "repeat": repeat}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=dict, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def choice(default: str | None, choices: Collection[str], help: str) -> Any:
    def parse(value: Any) -> str:
        if value not in list(choices):
            raise ValueError(f"{value!r} is not known. {suggestion(str(value), choices)}")
        return value

    return option(default, parse, "|".join(choices), help)


def flag(help: str) -> Any:
    return option(False, boolean, None, help)


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


@contextlib.contextmanager
def option_error(name: str) -> Iterator[None]:
    """Blame what a `parse` raises on the named option."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ConfigError(f"{flag_name(name)}: {error}") from None


@dataclasses.dataclass(frozen=True)
class Declared:
    """A dataclass of options, which are parsed when it is made."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            with option_error(field.name):
                parsed = field.default if value is None else field.metadata["parse"](value)
            object.__setattr__(self, field.name, {} if parsed is dataclasses.MISSING else parsed)

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults, which a release with more options leaves the same."""
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {field.name: value for field, value in values if value not in (field.default, {})}

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Made from those of the values that it declares."""
        return cls(**{name: values[name] for name in cls.names() if name in values})


def refuse_unknown(names: Iterable[str], known: Collection[str], where: str = "") -> None:
    for name in names:
        if name not in known:
            raise ConfigError(f"{where}{name!r} is not an option. {suggestion(name, known)}")


def boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, not {value!r}.")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError(f"expected text, not {value!r}.")
    return os.fspath(value)


def texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return (text(value),)
    return tuple(map(text, value))


def count(least: int) -> Parse:
    def parse(value: Any) -> int:
        whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        digits = isinstance(value, str) and value.isdecimal()
        if not (whole or digits) or not least <= int(value) < 2**31:
            raise ValueError(f"expected a whole number from {least} to {2**31 - 1:,}, not {value!r}.")
        return int(value)

    return parse


def fraction(value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (ValueError, TypeError):
        number = math.nan
    if not 0 <= number <= 1:
        raise ValueError(f"expected a fraction from 0 to 1, not {value!r}.")
    return number


def pairs(value: Any) -> dict[str, Any]:
    """A mapping, or strings of the form KEY=VALUE. Keys that differ only in case would be one column or folder."""
    found: dict[str, tuple[str, Any]] = {}
    given = value.items() if isinstance(value, Mapping) else map(_pair, texts(value))
    for key, item in given:
        first = found.setdefault(str(key).strip().casefold(), (key, item))
        if first != (key, item):
            raise ValueError(f"{key!r} is given twice.")
    return dict(found.values())


def _pair(written: str) -> tuple[str, str]:
    key, equals, value = written.partition("=")
    if not equals:
        raise ValueError(f"expected KEY=VALUE, not {written!r}.")
    return key.strip(), value
