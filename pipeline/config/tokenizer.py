"""Finds a build's tokenizer, which may lie in an object store, and describes it for the manifest."""

import dataclasses
import os

from pipeline.format.manifest import Manifest, TokenizerEntry
from pipeline.storage import absolute, is_remote, store_for
from transforms.encoders.base import Encoder
from transforms.encoders.hf_files import tokenizer_files
from transforms.encoders.loading import Tokenizer
from transforms.errors import ConfigError
from transforms.lazy import temporary_folder
from transforms.recipe import Recipe


def find_for(recipe: Recipe) -> Tokenizer:
    if not is_remote(recipe.tokenizer):
        return recipe.find_tokenizer()
    url = absolute(recipe.tokenizer)
    store = store_for(url)
    folder, file = url, ""
    if store.stat(url):
        folder, _, file = url.rpartition("/")
    entries, _ = store.children(folder)
    names = [os.path.basename(entry.url) for entry in entries]
    if not names:
        raise ConfigError(f"tokenizer {recipe.tokenizer} does not exist.")
    local = temporary_folder()
    for name in {*tokenizer_files(names), file} - {""}:
        (local / name).write_bytes(store.read(f"{folder}/{name}"))
    try:
        found = dataclasses.replace(recipe, tokenizer=str(local / file)).find_tokenizer()
    except ConfigError as error:
        raise ConfigError(str(error).replace(str(local), folder)) from error
    note = found.note and found.note.replace(str(local), folder)
    return dataclasses.replace(found, name=recipe.tokenizer, note=note)


def describe(tokenizer: Tokenizer, encoder: Encoder) -> TokenizerEntry:
    name, fixed = tokenizer.name, encoder.fixed_rows
    entry: TokenizerEntry = {
        "name": name,
        "location": absolute(name) if os.path.exists(os.path.expanduser(name)) else name,
        "hash": tokenizer.key,
        "vocab_size": encoder.vocab_size,
        "pad_id": encoder.pad_id,
        "unknown_id": encoder.unknown_id,
        "fixed_rows": {"width": fixed.width, "on_left": fixed.on_left} if fixed else None,
    }
    if encoder.token_type_separator is not None:
        entry["token_type_separator"] = encoder.token_type_separator
    return entry


def encoder_of(manifest: Manifest) -> Encoder:
    """The encoder that built a dataset, if it can still be found unchanged."""
    described = manifest["tokenizer"]
    tokenizer = find_for(Recipe.of(manifest["recipe"] | {"tokenizer": described["location"]}))
    if tokenizer.key != described["hash"]:
        raise ConfigError(f"tokenizer {described['location']} has changed since the dataset was built.")
    return tokenizer.load()
