"""Turns a build's sources into units of work, each named by a key of everything that its output depends on."""

import importlib.metadata
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash

import transforms
from pipeline.config.options import Config
from pipeline.parallel import thread_map
from pipeline.planning.survey import Surveyed, look_at, survey_key, survey_to_json
from pipeline.sources.discover import discover
from pipeline.sources.source import Part, Source
from pipeline.storage import Entry, absolute, is_remote
from transforms.cache import digest, source_digest
from transforms.errors import InputError
from transforms.rows.columns import dataset_schema
from transforms.rows.splits import DEFAULT_SPLIT

# With more sources than this, runs of small ones share a unit.
FEW_SOURCES = 100
SMALL_BYTES, PACK_BYTES, PACK_SOURCES = 1 << 20, 32 << 20, 128
PACKAGES = (Path(__file__).parent, Path(transforms.__file__).parent)
ID_LIBRARIES = ("sentencepiece", "tokenizers", "transformers")


@dataclass(frozen=True)
class Piece:
    input: Surveyed
    part: Part

    @property
    def size(self) -> float:
        return self.input.size * self.part.share


@dataclass(frozen=True)
class Unit:
    number: int  # Its place in the dataset.
    key: str
    pieces: tuple[Piece, ...]

    @property
    def size(self) -> float:
        return sum(piece.size for piece in self.pieces)


@dataclass(frozen=True)
class Plan:
    inputs: list[Surveyed]
    skipped: list[dict[str, str]]  # The name of each unreadable file, and a message.
    notes: list[str]
    schema: pa.Schema
    splits: list[str]
    urls: list[str]  # Of all the files found, readable or not.

    def surveys(self) -> dict[str, Any]:
        """What a later build can pass to `make_plan`, to look only at what has changed."""
        return {survey_key(one.source, one.content): survey_to_json(one.survey) for one in self.inputs}


def code_version() -> str:
    """Changes with any of our code, and with the libraries that decide a shard's bytes."""
    libraries = [pa.__version__, unicodedata.unidata_version, *map(importlib.metadata.version, ID_LIBRARIES)]
    return digest(source_digest(*PACKAGES), libraries)


def make_plan(config: Config, surveys: Mapping[str, Any]) -> Plan:
    found = discover(config.inputs, config.settings.out and absolute(config.settings.out))
    contents: dict[Entry, str] = {}

    def look(numbered: tuple[int, Source]) -> Surveyed | dict[str, str]:
        number, source = numbered
        try:
            return look_at(number, source, config.recipe, contents, surveys)
        except InputError as error:
            if not config.settings.skip_bad_files:
                raise unreadable(error) from error
            return {"name": source.name, "message": str(error)}

    remote = any(is_remote(source.file.entry.url) for source in found.sources)
    looks = thread_map(look, enumerate(found.sources), remote)
    inputs = [one for one in looks if isinstance(one, Surveyed)]
    shared = list(config.recipe.split or [DEFAULT_SPLIT])
    named = (split for source in found.sources for split in ([source.split] if source.split else shared))
    return Plan(
        inputs,
        [one for one in looks if isinstance(one, dict)],
        found.notes,
        dataset_schema(config.recipe, (one.columns for one in inputs)),
        list(dict.fromkeys([*config.recipe.split, *named])),
        [file.entry.url for source in found.sources for file in source.files],
    )


def unreadable(error: InputError) -> InputError:
    return InputError(f"{str(error).rstrip('.')}. Replace or remove the file, or use --skip-bad-files.")


def make_units(inputs: list[Surveyed], shared_key: str) -> list[Unit]:
    """`shared_key` covers what all units depend on."""
    return [
        Unit(number, digest(shared_key, [(piece.input.key, piece.part) for piece in pieces]), tuple(pieces))
        for number, pieces in enumerate(filter(None, _group(inputs)))
    ]


def _group(inputs: list[Surveyed]) -> Iterator[list[Piece]]:
    pack: list[Piece] = []
    size = 0
    for one in inputs:
        pieces = [Piece(one, part) for part in one.survey.parts]
        if len(inputs) <= FEW_SOURCES or one.size >= SMALL_BYTES or len(pieces) > 1:
            yield from (pack, *([piece] for piece in pieces))
            pack, size = [], 0
            continue
        pack += pieces
        size += one.size
        # A hash of the name ends a pack, so adding or removing a file leaves the other packs as they were.
        if size >= PACK_BYTES or xxhash.xxh64_intdigest(ascii(one.source.name).encode()) % PACK_SOURCES == 0:
            yield pack
            pack, size = [], 0
    yield pack
