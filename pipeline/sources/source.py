"""What every file type's reader takes and gives."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypedDict, TypeVar

import pyarrow as pa

from pipeline.storage import Entry, identity, is_remote, real, store_for
from transforms.fields import SCORES
from transforms.rows.records import BATCH_BYTES, Records

__all__ = ["BATCH_BYTES", "Dialect", "File", "Part", "Reader", "Records", "Source", "Survey"]

MQM = "mqm"  # A file type that any table can be.
STANDARD_INPUT = "-"
WORKBOOK, WMT_XML, TMX = "workbook", "wmt-xml", "tmx"
ANY_PAIR = ""
ALL_REFERENCES = "all"
LIST = "list"  # As `candidates`: they are a list in each cell.
QUOTINGS = ("csv", "backslash", "none")
TINY_BYTES = 1 << 16
PART_ROWS, PART_BYTES = 500_000, 256 << 20  # A part ends at about the first of these that it reaches.

Constant = str | int | float
How = Mapping[str, object]  # How a source is read, as JSON values. Each file type has a TypedDict for its own.
OwnHow = TypeVar("OwnHow", bound=How)
FoundHow = TypeVar("FoundHow", bound=How, covariant=True)


@dataclass(frozen=True)
class File:
    """A file in a store. Subclasses stand for an archive's member and for standard input."""

    name: str  # The path as the user gave it.
    entry: Entry

    def open(self) -> pa.NativeFile:
        """The stored bytes, seekable and still compressed."""
        return store_for(self.entry.url).open(self.entry)

    def opening(self, count: int) -> bytes:
        with self.open() as stored:
            return bytes(stored.read(count))

    def content_key(self) -> str:
        """Differs whenever the content does."""
        return store_for(self.entry.url).content_key(self.entry)

    def confirm(self) -> None:
        """Raise `ChangedError` unless all that has been read was the content that was listed."""
        store_for(self.entry.url).confirm(self.entry)

    def identity(self) -> object:
        """Equal for all the paths that lead to one file."""
        return identity(self.entry.url)

    def is_linked(self) -> bool:
        return real(self.entry.url) != self.entry.url

    def outer_url(self) -> str:
        """That of the stored file that it is, or lies in."""
        return self.entry.url


@dataclass(frozen=True)
class Dialect:
    """What the user said about a text file. None leaves it to the file."""

    header: tuple[str, ...] | None = None
    quoting: str | None = None  # One of QUOTINGS.
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None  # "point" or "comma"
    sheet: str | None = None  # Of a workbook.
    source_language: str | None = None  # Of a TMX file.


@dataclass(frozen=True)
class Source:
    """One stream of records: a table file, or one system's output with the files aligned to it."""

    file: File  # Its name is the rows' `origin_file`. For aligned text, the hyp file.
    file_type: str
    aligned: Mapping[str, File] = field(default_factory=dict)  # By role: src, `reference_role`s, score, tags, docs.
    dialect: Dialect = Dialect()
    columns: Mapping[str, str] = field(default_factory=dict)  # The user's choices, field to column name.
    constants: Mapping[str, Constant | None] = field(default_factory=dict)  # Columns that are added to every row.
    split: str | None = None
    number: int = 0  # Its place among the build's sources. For a file of ratings, that of its list.
    given_type: str | None = None  # What the user said that it is.
    references: Mapping[str, str] = field(default_factory=dict)  # By pair or ANY_PAIR, the system that is the `ref`.
    ratings: tuple["Source", ...] = field(default=(), repr=False)  # The files that rate it.
    candidates: int | str | None = None  # LIST, or the lines of hyp for each source line.
    has_all_references: bool = False  # Whether its reader gives `ref` as a list.
    stored_split: str | None = None  # The split that its place says it is in. `split` follows from it.
    partitions: tuple[str, ...] = ()  # The constants that come from `NAME=VALUE` folders.
    features: str | None = None  # The JSON of those in its `dataset_info.json`, if they have class labels.
    rows_grow: bool = False  # Whether each row is put into a prompt, of any length, so that batches must stay small.

    @property
    def listed_fields(self) -> tuple[str, ...]:
        """Those whose cells may hold lists."""
        fields = ("hyp", *SCORES, "system") if self.candidates == LIST else ()
        return (*fields, "ref") if self.has_all_references else fields

    @property
    def is_test_set(self) -> bool:
        """Whether it has every segment of a test set, in columns that its reader names."""
        return bool(self.aligned) or self.file_type == WMT_XML

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def files(self) -> list[File]:
        return [self.file, *self.aligned.values()]

    @property
    def is_tiny(self) -> bool:
        """Whether reading it is nearly all Python. Threads that read such sources at once only fight for the GIL."""
        return all(file.entry.size < TINY_BYTES and not is_remote(file.entry.url) for file in self.files)


class Extent(NamedTuple):
    """The bytes of a text file that hold a part."""

    start: int
    stop: int
    first_line: int
    checksum: str


@dataclass(frozen=True)
class Part:
    """A run of records that can be read by itself."""

    first_row: int = 0
    groups: range | None = None  # Row groups or record batches.
    share: float = 1.0  # Of the source, for scheduling and progress.
    rows: int | None = None  # If known, for progress.
    extent: Extent | None = None  # With neither this nor `groups`, it is the whole source.


class StoredPart(TypedDict):
    first_row: int
    groups: list[int] | None  # The start and the stop of the range.
    share: float
    rows: int | None
    extent: list[Any] | None


class StoredSurvey(TypedDict):
    """A `Survey` as JSON values."""

    schema: str
    how: How
    parts: list[StoredPart]


@dataclass(frozen=True)
class Survey(Generic[FoundHow]):
    """What a look at a source found. It depends only on the source's content and options."""

    schema: pa.Schema  # The file's own column names, in order. They may repeat or be empty.
    how: FoundHow  # What `read` needs to know. The manifest shows it as `read_as`.
    parts: tuple[Part, ...] = (Part(),)

    def stored(self) -> StoredSurvey:
        parts = []
        for part in self.parts:
            groups = None if part.groups is None else [part.groups.start, part.groups.stop]
            extent = None if part.extent is None else list(part.extent)
            parts.append(
                StoredPart(first_row=part.first_row, groups=groups, share=part.share, rows=part.rows, extent=extent)
            )
        return StoredSurvey(schema=base64.b64encode(self.schema.serialize()).decode(), how=self.how, parts=parts)

    @staticmethod
    def restored(stored: StoredSurvey) -> "Survey[How]":
        parts = []
        for part in stored["parts"]:
            groups = None if part["groups"] is None else range(*part["groups"])
            extent = None if part["extent"] is None else Extent(*part["extent"])
            parts.append(Part(part["first_row"], groups, part["share"], part["rows"], extent))
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored["schema"])))
        return Survey(schema, stored["how"], tuple(parts))


class Reader(Protocol[OwnHow]):
    """A module that reads one file type. An unreadable file is `InputError`, an ambiguous one `ConfigError`.

    Their messages leave out the source's name, which the caller adds.
    """

    def survey(self, source: Source) -> Survey[OwnHow]: ...

    def read(self, source: Source, survey: Survey[OwnHow], part: Part, needed: Mapping[str, int]) -> Iterator[Records]:
        """The part's records, cut into the same batches every time. `needed` maps needed fields to their columns."""
