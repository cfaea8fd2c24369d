"""manifest.json: the record of a dataset, whose replacement is the commit. docs/format.md describes it."""

import json
from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict, cast

import xxhash

from pipeline.format.workspace import FAILED, FORMAT, MANIFEST, Workspace
from transforms.errors import ConfigError, TercetError
from transforms.rows.causes import Cause
from transforms.rows.scales import ScoreSummary
from transforms.rows.statistics import Counts

FORMAT_VERSION = 1
UNNAMED = "(pipeline)"  # The input of rows that reach `WriteDataset` without an origin.


class FileEntry(TypedDict):
    """A shard, or a file of rejects."""

    path: str
    rows: int
    bytes: int
    checksum: str


class SplitEntry(TypedDict):
    rows: int
    shards: list[FileEntry]


class FixedRowsEntry(TypedDict):
    width: int
    on_left: bool


class TokenizerEntry(TypedDict):
    name: str
    location: str
    hash: str
    vocab_size: int
    pad_id: int | None
    unknown_id: int | None
    fixed_rows: FixedRowsEntry | None
    token_type_separator: NotRequired[int]  # Only if its model takes token types.


class InputDescription(TypedDict):
    """How an input is read. Of the rows that a user's own pipeline writes, only the name is known."""

    name: str
    file_type: NotRequired[str]
    aligned_with: NotRequired[dict[str, str]]
    bytes: NotRequired[int]
    content: NotRequired[str]
    contents: NotRequired[dict[str, str]]  # Of aligned text: that of each of its files, by name.
    key: NotRequired[str]
    read_as: NotRequired[dict[str, object]]
    columns: NotRequired[dict[str, str]]
    other_columns: NotRequired[list[str]]
    constants: NotRequired[dict[str, object]]
    split: NotRequired[str | None]
    candidates: NotRequired[int | str]  # As the option gives them.
    all_references: NotRequired[bool]
    references: NotRequired[dict[str, str]]  # By language pair, or "" for any: the system that is the reference.
    labels: NotRequired[str]  # Where they come from, if not simply from its columns.


class InputEntry(InputDescription):
    counts: Counts
    reasons: dict[str, int]
    causes: NotRequired[list[Cause]]  # Of its rejects.
    with_special_tokens: NotRequired[int]  # As in `Stats`.


class GroupEntry(TypedDict):
    """The rows of a language pair, or of a system."""

    written: int
    truncated: int
    tokens: int
    unknown: int
    # These three count translations, and are absent where a user's own pipeline has kept no texts.
    empty: NotRequired[int]
    src_copies: NotRequired[int]
    ref_copies: NotRequired[int]
    score: NotRequired[ScoreSummary]
    warned: NotRequired[list[str]]  # The labels of the warnings about some or all of them.


class DatasetStats(TypedDict, total=False):
    """Empty if no row is valid. The first four are those of `Stats`, with `empty_hyp` among the totals."""

    totals: dict[str, int]
    lengths: dict[str, int]
    scores: dict[str, int]
    segments: dict[str, dict[str, int]]
    score: ScoreSummary
    pairs: dict[str, GroupEntry]
    systems: dict[str, dict[str, GroupEntry]]  # By language pair first.


class SkippedEntry(TypedDict):
    name: str
    message: str


class RatingCounts(TypedDict):
    """`read` is the sum of the others."""

    read: int
    used: int
    control: int
    superseded: int
    unmatched: int
    rejected: int


class RatingFileEntry(TypedDict):
    name: str
    kind: str
    content: str
    read: int
    rejected: int
    first_fault: str | None  # With its line.


class RatingExample(TypedDict):
    """A rejected rating in a file of ratings."""

    file: str
    line: int
    message: str


class RaterEntry(TypedDict):
    lp: str
    rater: str
    score: ScoreSummary  # Before any standardizing.
    warned: NotRequired[list[str]]


class RatingsEntry(TypedDict):
    counts: RatingCounts
    files: list[RatingFileEntry]
    raters: NotRequired[list[RaterEntry]]  # If any is named.
    examples: list[RatingExample]
    notes: list[str]
    warnings: list[str]
    failures: list[str]  # Of its gate.


class Header(TypedDict):
    """The part of a manifest that is known before any input is read."""

    format: str
    format_version: int
    tercet_version: str
    code: str
    request: NotRequired[str]
    recipe: dict[str, Any]  # The options of a `Recipe`, and those of `Settings.shaping`.
    tokenizer: TokenizerEntry
    segments: dict[str, list[str]]
    notes: list[str]


class Manifest(Header):
    skipped: list[SkippedEntry]
    units: dict[str, str]  # Each unit's key, and its key with what the passes found for it.
    columns: dict[str, str]
    counts: Counts
    reasons: dict[str, int]
    splits: dict[str, SplitEntry]
    rejects: list[FileEntry]
    warnings: list[str]
    inputs: list[InputEntry]
    stats: DatasetStats
    overlap: int
    document_overlap: NotRequired[int]  # If there are several splits, and rows name their documents.
    ratings: NotRequired[RatingsEntry]
    failed_gates: NotRequired[list[str]]  # Only in OUT/.tercet/failed.
    checksum: NotRequired[str]  # Once it is sealed.


def find_manifest(workspace: Workspace) -> Manifest | None:
    """The manifest, or None if there is none that is whole."""
    stored = workspace.read_json(MANIFEST)
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        return None
    version = stored.get("format_version")
    if version != FORMAT_VERSION:
        raise ConfigError(
            f"{workspace.url} has format version {version}, and this tercet knows {FORMAT_VERSION}. Upgrade tercet."
        )
    manifest = cast(Manifest, stored)
    if manifest.get("checksum") != _checksum(manifest):
        return None
    for counts in (manifest["counts"], *(one["counts"] for one in manifest["inputs"])):
        counts["merged"], counts["unrated"] = counts.get("merged", 0), counts.get("unrated", 0)  # 0.1.0 had neither.
    return manifest


def read_manifest(workspace: Workspace) -> Manifest:
    if manifest := find_manifest(workspace):
        return manifest
    if workspace.store.stat(workspace.at(MANIFEST)):
        raise TercetError(f"{workspace.at(MANIFEST)} is damaged or is not tercet's. Run the build again.")
    failed = workspace.store.stat(workspace.at(f"{FAILED}/{MANIFEST}"))
    hint = f" Its only build failed a gate; see {workspace.at(FAILED)}." if failed else ""
    raise ConfigError(f"there is no dataset at {workspace.url}: it has no {MANIFEST}.{hint}")


def sealed(manifest: Manifest) -> str:
    """The text of manifest.json, which ends in a checksum of the rest."""
    return json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=1)


def data_files(manifest: Manifest) -> Iterator[FileEntry]:
    """The entries of all shards and reject files."""
    for split in manifest["splits"].values():
        yield from split["shards"]
    yield from manifest["rejects"]


def _checksum(manifest: Manifest) -> str:
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    return xxhash.xxh3_128_hexdigest(json.dumps(content, sort_keys=True).encode())
