"""The columns of a dataset: its own, and those carried over from its inputs."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from transforms.arrays.nested import INTERVAL_PARTS, field_names, interval_parts, with_children
from transforms.arrays.ragged import arrow_of, strings_of
from transforms.arrays.texts import PLAIN_TYPES, plain, readable
from transforms.errors import ConfigError, suggestion
from transforms.fields import ALIASES, HYP_INDEX, REF_INDEX, SCORES, TEXTS, candidates, fold, is_chosen, match_columns
from transforms.recipe import MIXED, Recipe
from transforms.rows.other_formats import FORMAT_COLUMNS, with_suffix
from transforms.rows.spans import SPANS
from transforms.rows.token_labels import HYP_OFFSETS, LABEL_IDS, LABELS, OFFSETS

# Columns that say where a record came from, and what a reader found wrong with it.
PROVENANCE = ("origin_file", "origin_row", "origin_line", "origin_damage", "origin_record")
IDS = pa.list_(pa.int32())
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


class Carried(NamedTuple):
    position: int
    stored_type: pa.DataType


@dataclass(frozen=True)
class Columns:
    """Where one input keeps things, by position."""

    fields: Mapping[str, int]
    carried: Mapping[str, Carried]  # By output name.
    split_by: int | None
    named: Mapping[str, int] = dataclass_field(default_factory=dict)  # What a prompt names besides the texts.


def own_fields(recipe: Recipe) -> list[pa.Field]:
    """The columns that come before the carried ones."""
    lengths = {"length": pa.int32(), "segment_lengths": IDS, "full_lengths": IDS, "truncated": pa.bool_()}
    types = dict.fromkeys(recipe.id_columns, IDS) | lengths
    if recipe.input_format == MIXED:
        types["input_format"] = pa.string()
    if recipe.offsets:
        types[HYP_OFFSETS] = OFFSETS
    if recipe.token_labels:
        types[LABEL_IDS] = LABELS
    if recipe.answer:
        types[LABEL_IDS] = IDS
    of_one_format = {name: kind for name, kind in types.items() if name in FORMAT_COLUMNS}
    for suffix in recipe.suffixes.values():
        types |= with_suffix(of_one_format, suffix)
    types |= {"origin_file": pa.string(), "origin_row": pa.int64()}
    types |= {name: pa.float64() for name in SCORES if name in recipe.labels}
    return [pa.field(name, kind) for name, kind in types.items()]


def map_columns(schema: pa.Schema, recipe: Recipe, chosen: Mapping[str, str]) -> Columns:
    """Match an input's columns to fields, and name the ones that are carried over."""
    used = TEXTS if recipe.split or recipe.keep_text else recipe.texts
    named = _named_columns(schema, recipe, chosen)
    fields = match_columns(schema.names, chosen, recipe.required, used)
    if "src" not in fields and "ref" not in fields and not recipe.prompt:
        match_columns(schema.names, chosen, ["src"])
    fields.pop("spans", None)
    if (position_of_spans := _spans_column(schema, recipe, chosen)) is not None:
        fields["spans"] = position_of_spans
    own = [field.name for field in own_fields(recipe)]
    carried = {}
    for name, position in fields.items():
        if name not in own and (recipe.keep_text or name not in TEXTS):
            kind = pa.string() if name in TEXTS else stored_type(schema.types[position])
            carried[name] = Carried(position, SPANS if name == "spans" else kind)
    taken = {*own, *ALIASES, *PROVENANCE}
    if "spans" not in fields:
        taken.remove("spans")
    for position, column in enumerate(schema):
        if position not in fields.values():
            name = column.name.strip() or f"column_{position + 1}"
            while fold(name) in taken:
                name += "_input"
            taken.add(fold(name))
            carried[name] = Carried(position, stored_type(column.type))
    split_by = _split_column(schema, fields, recipe.split_by) if recipe.split_by else None
    return Columns(fields, carried, split_by, named)


def positions_named(name: str, names: Sequence[str], chosen: Mapping[str, str]) -> list[int]:
    """The columns that a placeholder could stand for."""
    if name in ALIASES:
        return candidates(names, chosen)[name]
    return [position for position, column in enumerate(names) if is_chosen(column, chosen.get(name, name))]


def _named_columns(schema: pa.Schema, recipe: Recipe, chosen: Mapping[str, str]) -> dict[str, int]:
    named = {}
    for name in (*recipe.wording.texts, *recipe.wording.columns):
        positions = positions_named(name, schema.names, chosen)
        if not positions and name not in chosen:
            advice = f"Choose one with --column {name}=NAME." if name in ALIASES else suggestion(name, schema.names)
            raise ConfigError(f"the prompt names {{{name}}}, and there is no such column. {advice}")
        if not positions:
            raise ConfigError(f"there is no column {chosen[name]!r}, which --column names for {name!r}.")
        if len(positions) > 1 and name not in ALIASES:
            raise ConfigError(f"the prompt names {{{name}}}, and several columns have that name.")
        if name not in TEXTS:
            named[name] = positions[-1]  # Of several `spans`, the last are those from ratings.
    return named


def asks_for_spans(recipe: Recipe, chosen: Mapping[str, str]) -> bool:
    return recipe.token_labels or "spans" in chosen


def _spans_column(schema: pa.Schema, recipe: Recipe, chosen: Mapping[str, str]) -> int | None:
    """A column with such a name can hold anything. It is the field only if it is asked for, or is SPANS already."""
    found = candidates(schema.names, chosen)["spans"]
    if parsed := [position for position in found if schema.types[position] == SPANS]:
        return parsed[-1]
    if not asks_for_spans(recipe, chosen):
        return None
    if not found:
        raise ConfigError(
            "--token-labels needs error spans, and it has none. They can come from an MQM file, from --ratings, from "
            "a column 'spans' (choose another with --column spans=NAME), or from --tags beside aligned text."
        )
    return match_columns(schema.names, chosen, ["spans"])["spans"]


def _split_column(schema: pa.Schema, fields: Mapping[str, int], name: str) -> int:
    positions = {fold(column): position for position, column in enumerate(schema.names)} | dict(fields)
    if fold(name) not in positions or pa.types.is_nested(schema.types[positions[fold(name)]]):
        columns = ", ".join(map(repr, schema.names))
        raise ConfigError(f"--split-by needs a column {name!r} of text or numbers. Its columns are: {columns}.")
    return positions[fold(name)]


def stored_type(kind: pa.DataType) -> pa.DataType:
    """The plainest type that holds the same values: one that can be memory-mapped, and that `datasets` opens."""
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return stored_type(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return stored_type(kind.storage_type)
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return pa.decimal128(kind.precision, kind.scale)
    if pa.types.is_map(kind):
        return pa.list_(pa.struct({"key": stored_type(kind.key_type), "value": stored_type(kind.item_type)}))
    if pa.types.is_struct(kind):
        return pa.struct(zip(field_names(kind), (stored_type(field.type) for field in kind), strict=True))
    if pa.types.is_interval(kind):
        return INTERVAL_PARTS
    if pa.types.is_fixed_size_list(kind) and kind.list_size:
        return pa.list_(stored_type(kind.value_type), kind.list_size)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(stored_type(kind.value_type))
    if kind in TEXT_TYPES or pa.types.is_nested(kind):
        return pa.string()
    # `datasets` opens binary of a fixed size only from 5.1, which cannot be installed beside COMET.
    return pa.large_binary() if kind == pa.binary_view() or pa.types.is_fixed_size_binary(kind) else kind


def dataset_schema(recipe: Recipe, inputs: Iterable[Columns]) -> pa.Schema:
    """One schema for all inputs."""
    fields = []
    for columns in inputs:
        fields += [pa.field(name, carried.stored_type) for name, carried in columns.carried.items()]
    found = common_fields(fields)
    standard = [found.pop(name) for name in ALIASES if name in found]
    return pa.schema([*own_fields(recipe), *standard, *found.values()])


def column_types(schema: pa.Schema) -> dict[str, str]:
    return {field.name: str(field.type) for field in schema}


def common_fields(fields: Iterable[pa.Field]) -> dict[str, pa.Field]:
    """Names that differ only in case are one column, and types that cannot be reconciled become text."""
    found: dict[str, pa.Field] = {}
    for field in fields:
        known = found.setdefault(fold(field.name), field)
        if known.type != field.type:
            found[fold(field.name)] = known.with_type(_common_type(known, field.type))
    return found


def _common_type(known: pa.Field, other: pa.DataType) -> pa.DataType:
    kinds = {known.type, other}
    if pa.null() not in kinds and any(kind == pa.uint64() or pa.types.is_decimal(kind) for kind in kinds):
        return pa.string()  # Arrow's choice for these cannot hold all their values.
    try:
        schemas = [pa.schema([known]), pa.schema([known.with_type(other)])]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return pa.string()


def carried_arrays(
    batch: pa.RecordBatch, columns: Columns, fields: Iterable[pa.Field], rows: np.ndarray | None = None
) -> list[pa.Array]:
    """These of the dataset's columns, for the given rows or all. One that this input lacks is null."""
    positions = {fold(name): carried.position for name, carried in columns.carried.items()}
    arrays = []
    for field in fields:
        position = positions.get(fold(field.name))
        column = pa.nulls(len(batch), field.type) if position is None else convert(batch[position], field)
        arrays.append(column if rows is None or len(rows) == len(batch) else column.take(arrow_of(rows)))
    return arrays


def index_fields(schema: pa.Schema) -> list[pa.Field]:
    """Those of a dataset's columns that tell the rows of one record apart."""
    return [field for field in schema if field.name in (HYP_INDEX, REF_INDEX) and field.type == pa.int32()]


def convert(column: pa.Array, field: pa.Field) -> pa.Array:
    """A carried column in the dataset's type."""
    if column.null_count == len(column):
        return pa.nulls(len(column), field.type)
    column = plain(column)
    if field.type == pa.string():
        return as_text(column)
    try:
        return _stored(column).cast(field.type)
    except pa.ArrowException as error:
        raise ConfigError(f"column {field.name!r} does not fit the type that other inputs give it: {error}") from error


def _stored(column: pa.Array) -> pa.Array:
    """The column in its `stored_type`. Arrow has no cast for some of the changes, least of all inside other types."""
    kind = stored_type(column.type)
    if kind == column.type:
        return column
    column = plain(column)
    if kind == pa.string():
        return as_text(column)
    if pa.types.is_interval(column.type):
        return interval_parts(column)
    return with_children(column, _stored) if pa.types.is_nested(kind) else column.cast(kind)


def flat_column(batch: pa.RecordBatch, name: str) -> pa.Array | None:
    """The `plain` column, if there is just one of that name and it holds no lists or structs."""
    place = batch.schema.get_field_index(name)
    return None if place < 0 or pa.types.is_nested(batch[place].type) else plain(batch[place])


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_interval(column.type):
        column = interval_parts(column)
    if pa.types.is_nested(column.type):
        return strings_of([None if value is None else to_json(value) for value in column.to_pylist()])
    if pa.types.is_fixed_size_binary(column.type):  # Such as a UUID.
        return strings_of([value and value.hex() for value in column.to_pylist()])
    return readable(column) if column.type in PLAIN_TYPES else column.cast(pa.string())


def to_json(value: object) -> str:
    """JSON in which bytes that are not UTF-8 can be recovered, by encoding it with `surrogateescape`."""

    def plain_value(other: object) -> str:
        return other.decode(errors="surrogateescape") if isinstance(other, bytes) else str(other)

    return json.dumps(value, ensure_ascii=False, default=plain_value)
