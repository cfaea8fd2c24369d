"""Failures that a user can act on. Each carries the exit status that the command gives it."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any


class TercetError(Exception):
    """The job failed for a reason that the message names."""

    exit_status = 1


class ConfigError(TercetError, ValueError):
    """The options cannot work, or leave something ambiguous."""

    exit_status = 2


class InputError(TercetError):
    """A whole input file cannot be read."""


class StoreError(TercetError):
    """A disk or object store failed, so trying again may work."""


class GateError(TercetError):
    """The build finished, but its data failed a quality gate and was not published."""

    exit_status = 3

    def __init__(self, message: str, summary: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.summary = summary


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    names = list(known)
    nearest = get_close_matches(wrong, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


def listing(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def needs_extra(what: str, extra: str) -> ConfigError:
    return ConfigError(
        f"{what} needs tercet's {extra!r} extra: pip install '.[{extra}]', or for run.sh, TERCET_EXTRAS={extra}"
    )
