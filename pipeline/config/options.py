"""The options of a build, beyond the `Recipe` that decides what a row becomes."""

import codecs
import dataclasses
import datetime
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.format.shards import OUTPUT_TYPES
from pipeline.sources.file_types import FILE_TYPES
from pipeline.sources.source import QUOTINGS
from transforms.cache import digest
from transforms.fields import parse_columns
from transforms.options import Declared, choice, count, flag, fraction, option, pairs, text, texts
from transforms.recipe import Recipe
from transforms.rows.splits import split_name

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}


def _header(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value.split(",") if isinstance(value, str) else value))


def _encoding(value: Any) -> str:
    try:
        b"a".decode(text(value), "replace")
        return codecs.lookup(value).name
    except (LookupError, UnicodeError):
        raise ValueError(f"{value!r} is not a text encoding that Python knows, such as cp1252 or utf-16.") from None


def _separator(value: Any) -> str:
    character = SEPARATOR_NAMES.get(text(value), value)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise ValueError(f"expected tab or one ASCII character, not {value!r}.")
    return character


def _constants(value: Any) -> dict[str, Any]:
    constants = pairs(value)
    for name, constant in constants.items():
        if not isinstance(constant, str | int | float) or (isinstance(constant, int) and abs(constant) >= 2**63):
            raise ValueError(f"{name} must be text, a 64-bit number, true or false, not {constant!r}.")
    return constants


def _date(value: Any) -> datetime.date:
    try:
        return datetime.date.fromisoformat(str(value)[:10] if isinstance(value, datetime.date) else text(value))
    except ValueError:
        raise ValueError(f"expected a date as YYYY-MM-DD, not {value!r}.") from None


@dataclass(frozen=True)
class Input(Declared):
    """Some files, and how to read them."""

    paths: tuple[str, ...] = option((), texts, None, "files, folders, globs or URLs")
    src: str | None = option(None, text, "FILE", "line-aligned sources")
    hyp: tuple[str, ...] = option((), texts, "FILE...", "line-aligned translations, one file for each system", True)
    ref: str | None = option(None, text, "FILE", "line-aligned references")
    score: tuple[str, ...] = option((), texts, "FILE...", "line-aligned scores, one file for each hyp file", True)
    column: Mapping[str, str] = option({}, parse_columns, "FIELD=NAME", "the column that holds a field", True)
    constant: Mapping[str, Any] = option({}, _constants, "NAME=VALUE", "a column to add to every row", True)
    reference: Mapping[str, str] = option({}, pairs, "LP=NAME", "the reference to use in a WMT folder", True)
    file_type: str | None = choice(None, FILE_TYPES, "how to read the files (default: by their extension)")
    header: tuple[str, ...] | None = option(None, _header, "A,B,C", "the columns of a file without a header")
    separator: str | None = option(None, _separator, "CHARACTER", "what separates cells (default: from the file)")
    quoting: str | None = choice(None, QUOTINGS, "how quotes enclose cells, if they do (default: from the file)")
    decimal: str | None = choice(None, ["point", "comma"], "the decimal mark of scores (default: from the file)")
    encoding: str | None = option(None, _encoding, "NAME", "of text without a byte-order mark (default: UTF-8)")
    split: str | None = option(None, split_name, None, "the split that all its rows go to")
    base: str = option("", str, None, "the folder that its relative paths start from")


@dataclass(frozen=True)
class Settings(Declared):
    """What is done with the rows."""

    out: str | None = option(None, text, "OUT", "the folder or URL of the dataset")
    output_type: str = choice("arrow", OUTPUT_TYPES, "arrow is the IPC stream format, which `datasets` opens")
    dedupe: bool = flag("keep only the first of rows with the same texts and labels")
    max_reject_rate: float | None = option(
        None, fraction, "RATE", "of each file and of the build (default: 0.1, sparing up to 10 rejects)"
    )
    max_truncated_rate: float | None = option(None, fraction, "RATE", "of the written rows")
    max_unknown_rate: float | None = option(None, fraction, "RATE", "of the written ids")
    min_rows: int = option(1, count(1), "N", "the fewest rows worth publishing")
    max_shrink: float = option(
        0.5, fraction, "RATE", "of the published rows, by a build of the same inputs and options (default: 0.5)"
    )
    skip_bad_files: bool = flag("leave out files that cannot be read, and list them in the manifest")
    date: datetime.date | None = option(None, _date, "YYYY-MM-DD", "what {date} in a path is (default: today in UTC)")
    workers: int | None = option(None, count(1), "N", "threads on each machine (default: all usable cores)")
    dry_run: bool = flag("show how each input would be read, and write nothing")


@dataclass(frozen=True)
class Config:
    """Everything that a build was asked to do, with the dates in its paths filled in."""

    inputs: tuple[Input, ...]
    recipe: Recipe
    settings: Settings
    beam_options: tuple[str, ...]
    request: str  # See `request_key`.


def request_key(inputs: Iterable[Input], recipe: Recipe, settings: Settings) -> str:
    """Equal for every run of one scheduled build: its inputs as written, and the options that shape its dataset."""
    written = [dataclasses.replace(one, base="").given() for one in inputs]
    shaping = [written, recipe.given(), settings.dedupe, settings.output_type]
    return digest(json.dumps(shaping, sort_keys=True))
