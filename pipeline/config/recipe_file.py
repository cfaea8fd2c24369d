"""Reads a recipe file."""

import os
import tomllib
from dataclasses import dataclass, field

from pipeline.config.option_names import BUILD_KEYS, INPUT_KEYS, Options, respelled
from pipeline.storage import absolute, is_remote, store_for
from transforms.errors import ConfigError
from transforms.options import refuse_unknown


@dataclass(frozen=True)
class RecipeFile:
    options: Options = field(default_factory=dict)  # Those at its top level.
    inputs: list[Options] = field(default_factory=list)  # Its [[input]] tables.
    folder: str = ""


def read_recipe(path: str | os.PathLike[str]) -> RecipeFile:
    url = absolute(path)
    try:
        values = respelled(tomllib.loads(store_for(url).read(url).decode("utf-8-sig")))
    except (FileNotFoundError, IsADirectoryError):
        raise ConfigError(f"recipe {path} is not a file.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"recipe {path} is not valid TOML in UTF-8: {error}") from None
    refuse_unknown(values, [*BUILD_KEYS, "input"], f"in recipe {path}, ")
    tables = values.pop("input", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ConfigError(f"in recipe {path}, write each input as an [[input]] table.")
    tables = list(map(respelled, tables))
    for number, table in enumerate(tables, 1):
        refuse_unknown(table, INPUT_KEYS, f"in input {number} of recipe {path}, ")

    base = os.path.dirname(url)
    if isinstance(values.get("out"), str) and not values["out"].startswith("file://"):
        values["out"] = absolute(values["out"], base)
    if isinstance(values.get("tokenizer"), str):
        values["tokenizer"] = _tokenizer_from(base, values["tokenizer"])
    return RecipeFile(values, tables, base)


def _tokenizer_from(folder: str, tokenizer: str) -> str:
    """A path starts from the recipe's folder. A name that nothing there has is a hub name."""
    if is_remote(tokenizer):
        return tokenizer
    beside = absolute(tokenizer, folder)
    if tokenizer.startswith(".") or store_for(beside).stat(beside) or any(store_for(beside).children(beside)):
        return beside
    return tokenizer
