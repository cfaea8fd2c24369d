"""A source that has been looked at, and the reading of its records."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
import pyarrow as pa

from pipeline.format.manifest import InputDescription
from pipeline.sources.expansion import Expander, expanded_schema, index_names
from pipeline.sources.labels import LabelKind, Labelling
from pipeline.sources.nested import own_schema, read_part
from pipeline.sources.source import MQM, WMT_XML, How, Part, Source, Survey
from transforms.arrays.ragged import arrow_of, strings_of
from transforms.cache import digest
from transforms.errors import ConfigError, InputError
from transforms.fields import fold, told_apart
from transforms.recipe import Recipe
from transforms.rows.columns import Columns
from transforms.rows.records import Origin, Records

# In a survey's `how`, these tell of particular records, and change no other record's row.
_REMARKS = ("header_repeats", "decimal_doubt")


@dataclass(frozen=True)
class Surveyed:
    source: Source
    content: str  # Changes with the content of any of its files.
    survey: Survey[How]
    columns: Columns  # Of the file's columns followed by the constants and the indexes.
    labelling: Labelling | None = None  # If the ratings pass gives it its labels.
    file_contents: tuple[str, ...] = ()  # For aligned text, the content of each of its files.

    @property
    def final_columns(self) -> Columns:
        """Those of its batches when they become rows."""
        return self.labelling.columns if self.labelling else self.columns

    @functools.cached_property
    def key(self) -> str:
        """Changes with anything about the source that its rows depend on."""
        return self._key_with(self.content)

    def key_of(self, part: Part) -> str:
        """The same for a part. That of a text file depends on the rest of the file only through the survey."""
        if part.extent is None:
            return digest(self.key, part)
        how = json.dumps(
            {name: value for name, value in self.survey.how.items() if name not in _REMARKS}, sort_keys=True
        )
        columns = [(field.name, str(field.type)) for field in self.survey.schema]
        start, stop, first_line, checksum = part.extent
        return self._key_with(digest(checksum, stop - start, part.first_row, first_line, how, columns))

    def _key_with(self, content: str) -> str:
        source = self.source
        labels = self.labelling and (self.labelling.kind, sorted(source.references.items()))
        constants = list(source.constants.items()), source.partitions
        return digest(survey_key(source, content), source.name, constants, source.split, labels)

    @property
    def referenced_pairs(self) -> list[str]:
        """The language pairs for which its reader chose references."""
        return list(cast(Mapping[str, object], self.survey.how.get("references", {})))

    @functools.cached_property
    def size(self) -> int:
        return sum(file.entry.size for file in self.source.files)

    @property
    def schema(self) -> pa.Schema:
        return expanded_schema(with_constants(own_schema(self.source, self.survey), self.source), self.source)

    def read(self, part: Part, recipe: Recipe) -> Generator[tuple[Records, Origin], None, None]:
        source = dataclasses.replace(self.source, rows_grow=True) if recipe.prompt else self.source
        row = part.first_row
        own = own_schema(source, self.survey)
        names = with_constants(own, source).names
        constants = [_scalar(value) for value in source.constants.values()]
        fields, width = self.columns.fields, len(own)
        in_file = {name: column for name, column in fields.items() if column < width}  # The rest are constants.
        needed = {name: in_file[name] for name in (*recipe.texts, *recipe.labels) if name in in_file}
        expander = Expander(source, self.schema, needed) if index_names(source) else None
        with reading(source):
            for records in read_part(source, self.survey, part, needed):
                rows = len(records.batch)
                if constants:
                    arrays = [*records.batch.columns, *(pa.repeat(constant, rows) for constant in constants)]
                    records = dataclasses.replace(records, batch=pa.RecordBatch.from_arrays(arrays, names))
                origin = Origin(source.name, arrow_of(np.arange(row, row + rows)))
                if expander:
                    yield from expander.expand(records, origin)
                else:
                    yield records, origin
                row += rows

    @functools.cached_property
    def description(self) -> InputDescription:
        """How it is read, for the manifest and dry runs."""
        source, names = self.source, told_apart(self.schema.names)
        labelling, final = self.labelling, self.final_columns
        fields = labelling.fields if labelling else self.columns.fields
        description = InputDescription(
            name=source.name,
            file_type=MQM if labelling and labelling.kind is LabelKind.MQM else source.file_type,
            aligned_with={field: file.name for field, file in source.aligned.items()},
            bytes=self.size,
            content=self.content,
            key=self.key,
            read_as=dict(self.survey.how),
            columns={field: names[position] for field, position in fields.items()},
            other_columns=[name for name in final.carried if name not in final.fields],
            constants=dict(source.constants),
            split=source.split,
        )
        if self.file_contents:
            description["contents"] = dict(zip((file.name for file in source.files), self.file_contents, strict=True))
        if source.references:
            description["references"] = dict(source.references)
        if source.candidates:
            description["candidates"] = source.candidates
        if source.has_all_references:
            description["all_references"] = True
        if labelling:
            description["labels"] = labelling.kind.value
        return description


def survey_notes(inputs: Iterable[InputDescription]) -> list[str]:
    """What the readers chose or passed over."""
    return [
        f"{one['name']}: {note}" for one in inputs for note in cast(list[str], one.get("read_as", {}).get("notes", []))
    ]


def survey_key(source: Source, content: str) -> str:
    """Changes with anything that a survey depends on."""
    columns, expansion = sorted(source.columns.items()), (source.candidates, source.has_all_references)
    references = sorted(source.references.items()) if source.file_type == WMT_XML else list(source.aligned)
    return digest(source.file_type, content, references, source.dialect, columns, expansion, source.features)


@contextlib.contextmanager
def blaming(source: Source) -> Iterator[None]:
    """Put the source's name in the message of what goes wrong with it."""
    try:
        yield
    except (InputError, ConfigError) as error:
        raise type(error)(f"{source.name}: {error}") from error
    except PermissionError as error:
        raise InputError(f"{source.name}: it cannot be opened ({error})") from error


@contextlib.contextmanager
def reading(source: Source) -> Iterator[None]:
    """Goes around every look at a source, so that what it finds is true of the content that was listed.

    Without it, one version's survey or rows could be kept under another's key, and reused by every later build.
    """
    try:
        with blaming(source):
            yield
    except Exception:
        _confirm(source)  # A file that is being rewritten can look damaged, or fail its reader in any other way.
        raise
    _confirm(source)


def with_constants(schema: pa.Schema, source: Source) -> pa.Schema:
    """A constant takes its name from any column that has it, unless it is a folder's."""
    if not source.constants:
        return schema
    in_file = set(map(fold, schema.names))
    yielding = {name for name in source.partitions if fold(name) in in_file}
    names = [f"{name}_input" if name in yielding else name for name in source.constants]
    taken = set(map(fold, names))
    own = [field.with_name(f"{field.name.strip()}_input") if fold(field.name) in taken else field for field in schema]
    added = [pa.field(name, _type_of(value)) for name, value in zip(names, source.constants.values(), strict=True)]
    return pa.schema([*own, *added])


def _confirm(source: Source) -> None:
    for file in source.files:
        file.confirm()


def _type_of(value: object) -> pa.DataType:
    return pa.string() if isinstance(value, str | None) else _scalar(value).type


def _scalar(value: object) -> pa.Scalar:
    array = strings_of([value]) if isinstance(value, str | None) else arrow_of(np.array([value]))
    return array[0]
