"""The names that options go by, as keywords and in recipe files."""

from collections.abc import Mapping
from typing import Any

from pipeline.config.options import Settings
from pipeline.sources.options import Input
from transforms.errors import ConfigError
from transforms.recipe import Recipe

Options = Mapping[str, Any]  # As the user gave them, not yet parsed.

INPUT_KEYS = [name for name in Input.names() if name != "base"]
# At the top level, `split` is the recipe's, and the other options of an input are defaults for every input.
SHARED_KEYS = [name for name in INPUT_KEYS if name != "split"]
BUILD_KEYS = [*Recipe.names(), *Settings.names(), *SHARED_KEYS, "beam_options"]
SPELLINGS = {"path": "paths", "columns": "column", "constants": "constant", "output": "out"}


def respelled(values: Options) -> dict[str, Any]:
    keys: dict[str, str] = {}
    for key in values:
        name = SPELLINGS.get(key, key.replace("-", "_"))
        first = keys.setdefault(name, key)
        if first != key:
            raise ConfigError(f"{first!r} and {key!r} are the same option. Give it once.")
    return {name: values[key] for name, key in keys.items()}
