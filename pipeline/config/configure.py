"""Combines a recipe file with the options that override it."""

import dataclasses
import datetime
import os
import re
import shlex
import tomllib
from collections.abc import Mapping
from typing import Any

from pipeline.config.options import Config, Settings, request_key
from pipeline.sources.options import Input
from pipeline.storage import absolute, is_remote, store_for
from transforms.errors import ConfigError
from transforms.options import option_error, refuse_unknown, texts
from transforms.recipe import Recipe

FILES = ("paths", "src", "hyp", "ref", "score")
INPUT_KEYS = [name for name in Input.names() if name != "base"]
# At the top level, `split` is the recipe's, and the other options of an input are defaults for every input.
SHARED_KEYS = [name for name in INPUT_KEYS if name != "split"]
BUILD_KEYS = [*Recipe.names(), *Settings.names(), *SHARED_KEYS, "beam_options"]
SPELLINGS = {"path": "paths", "columns": "column", "constants": "constant", "output": "out"}
DATE = re.compile(r"\{date(?:([+-]\d{1,5}))?(?::([^{}]+))?\}")


def configure(options: Mapping[str, Any]) -> Config:
    """`options` are by their Python names, and None stands for one that was not given."""
    given = _respelled({name: value for name, value in options.items() if value is not None})
    refuse_unknown(given, [*BUILD_KEYS, "recipe"])
    written, tables, base = _read_recipe(given.pop("recipe")) if "recipe" in given else ({}, [], "")
    values = written | given
    settings = Settings.of(values)
    date = settings.date or datetime.datetime.now(datetime.UTC).date()
    if not settings.out and not settings.dry_run:
        raise ConfigError("there is nowhere to write the dataset. Give a folder with -o OUT.")

    if any(given.get(name) for name in FILES):
        tables, base = [{name: given.get(name) for name in FILES}], ""
    elif any(name in written for name in FILES):
        tables = [{name: written.get(name) for name in FILES}, *tables]
    if not tables:
        raise ConfigError("there is no input. Give files, folders or globs, or --hyp with --src or --ref, or --recipe.")
    inputs, recipe = [_input(written, table, given, base) for table in tables], Recipe.of(values)
    with option_error("beam_options"):
        words = values.get("beam_options", ())
        beam_options = texts(shlex.split(words) if isinstance(words, str) else words)
    return Config(
        tuple(_dated(one, date) for one in inputs),
        recipe,
        dataclasses.replace(settings, out=settings.out and fill_date(settings.out, date)),
        beam_options,
        request_key(inputs, recipe, settings),
    )


def fill_date(path: str, date: datetime.date) -> str:
    """Replace `{date}`, `{date:%Y/%m}` and `{date-1}`, which is the day before."""
    return DATE.sub(
        lambda found: (date + datetime.timedelta(int(found[1] or 0))).strftime(found[2] or "%Y-%m-%d"), path
    )


def _respelled(values: Mapping[str, Any]) -> dict[str, Any]:
    keys: dict[str, str] = {}
    for key in values:
        first = keys.setdefault(SPELLINGS.get(key, key.replace("-", "_")), key)
        if first != key:
            raise ConfigError(f"{first!r} and {key!r} are the same option. Give it once.")
    return {name: values[key] for name, key in keys.items()}


def _read_recipe(path: str | os.PathLike[str]) -> tuple[dict[str, Any], list[dict[str, Any]], str]:
    """Its top-level options, its input tables, and its folder."""
    url = absolute(path)
    try:
        values = _respelled(tomllib.loads(store_for(url).read(url).decode("utf-8-sig")))
    except (FileNotFoundError, IsADirectoryError):
        raise ConfigError(f"recipe {path} is not a file.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"recipe {path} is not valid TOML in UTF-8: {error}") from None
    refuse_unknown(values, [*BUILD_KEYS, "input"], f"in recipe {path}, ")
    tables = values.pop("input", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ConfigError(f"in recipe {path}, write each input as an [[input]] table.")
    tables = list(map(_respelled, tables))
    for number, table in enumerate(tables, 1):
        refuse_unknown(table, INPUT_KEYS, f"in input {number} of recipe {path}, ")

    base = os.path.dirname(url)
    if isinstance(values.get("out"), str) and not values["out"].startswith("file://"):
        values["out"] = absolute(values["out"], base)
    if isinstance(tokenizer := values.get("tokenizer"), str) and not is_remote(tokenizer):
        beside = absolute(tokenizer, base)  # Unless something is there, it is a hub name.
        if tokenizer.startswith(".") or store_for(beside).stat(beside) or any(store_for(beside).children(beside)):
            values["tokenizer"] = beside
    return values, tables, base


def _input(written: Mapping[str, Any], table: Mapping[str, Any], given: Mapping[str, Any], base: str) -> Input:
    """An input's own options override the recipe's, and the command line overrides both. Maps merge by key."""
    merged: dict[str, Any] = {"base": base}
    for layer in (written, table, given):
        own = {name: value for name, value in layer.items() if layer is table or name not in (*FILES, "split")}
        parsed = Input.of(own)
        for name in own.keys() & set(INPUT_KEYS):
            value = getattr(parsed, name)
            merged[name] = merged.get(name, {}) | value if isinstance(value, dict) else value
    spec = Input(**merged)
    if bool(spec.hyp) != bool(spec.src or spec.ref) or (spec.score and not spec.hyp):
        raise ConfigError("line-aligned text needs --hyp, with --src or --ref or both.")
    if not spec.paths and not spec.hyp:
        raise ConfigError("an [[input]] needs paths, or hyp with src or ref.")
    return spec


def _dated(spec: Input, date: datetime.date) -> Input:
    changes: dict[str, Any] = {}
    for name in FILES:
        if value := getattr(spec, name):
            filled = tuple(fill_date(path, date) for path in texts(value))
            changes[name] = filled[0] if isinstance(value, str) else filled
    return dataclasses.replace(spec, **changes)
