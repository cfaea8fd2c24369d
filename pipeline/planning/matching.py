"""Matches a surveyed source's columns to what a recipe needs, and says what is lacking."""

import contextlib
from collections.abc import Generator

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.sources.expansion import expanded_schema, index_names
from pipeline.sources.labels import LabelKind, kind_of_labels, label, missing_for_mqm, own_choices
from pipeline.sources.nested import own_schema, read_part
from pipeline.sources.source import LIST, How, Source, Survey
from pipeline.sources.surveyed import Surveyed, with_constants
from pipeline.sources.text.decimals import require_clear_scores
from pipeline.sources.text.header import refuse_missing_header
from transforms.arrays.texts import plain
from transforms.errors import ConfigError, listing
from transforms.fields import candidates
from transforms.recipe import Recipe
from transforms.rows.columns import Columns, as_text, map_columns

MOST_SYSTEMS, MOST_MEMBERS = 50, 20
# By a schema and the user's choices, what `map_columns` gave under one recipe. Most files of a build have the same.
KnownColumns = dict[tuple[pa.Schema, tuple[tuple[str, str], ...]], Columns]


def match_source(
    source: Source, content: str, survey: Survey[How], recipe: Recipe, standardize: str | None, known: KnownColumns
) -> Surveyed:
    try:
        return _match(source, content, survey, recipe, standardize, known)
    except ConfigError as error:
        structs = [field for field in survey.schema if pa.types.is_struct(field.type)]
        if not structs or "--column" not in str(error):
            raise
        members = [member.name for field in structs for member in field.flatten()]
        raise ConfigError(f"{error} Inside its structs are: {listing(members, MOST_MEMBERS)}.") from error


def _match(
    source: Source, content: str, survey: Survey[How], recipe: Recipe, standardize: str | None, known: KnownColumns
) -> Surveyed:
    schema = expanded_schema(with_constants(own_schema(source, survey), source), source)
    header_place = survey.how.get("header_line") or survey.how.get("header_row")  # The second is a workbook's.
    if header_place and not source.dialect.header and not candidates(schema.names, source.columns)["hyp"]:
        refuse_missing_header(survey.schema.names, source.columns)
    kind = kind_of_labels(source, schema.names, standardize)
    if index_names(source):
        _require_expandable(source, schema, recipe, kind)
    if source.aligned:
        _require_aligned_files(source, recipe, kind)
    if kind is not LabelKind.MQM:
        _refuse_partial_mqm(source, survey, schema)
    if kind is None:
        require_clear_scores(survey.how, recipe.required)
        chosen = own_choices(source, kind)
        key = schema, tuple(chosen.items())
        if key not in known:
            known[key] = map_columns(schema, recipe, chosen)
        return Surveyed(source, content, survey, known[key])
    if kind is LabelKind.STANDARDIZED:
        require_clear_scores(survey.how, ["score"])
    if kind is LabelKind.MQM:
        _require_reference(source, survey, schema, recipe)
    labelling = label(source, schema, kind, recipe, standardize)
    return Surveyed(source, content, survey, labelling.own_columns, labelling)


def _require_expandable(source: Source, schema: pa.Schema, recipe: Recipe, kind: LabelKind | None) -> None:
    if kind:
        asked = "--candidates" if source.candidates else "several references"
        labels = {LabelKind.MQM: "an MQM file", LabelKind.JOINED: "--ratings", LabelKind.STANDARDIZED: "--standardize"}
        raise ConfigError(f"{asked} cannot be used with {labels[kind]}, which needs one row for each translation.")
    if source.has_all_references and "ref" not in recipe.texts:
        raise ConfigError("it has several references, but these rows use none, so they would only repeat. Give one.")
    if source.candidates and bool(source.aligned) == (source.candidates == LIST):
        raise ConfigError(f"--candidates takes a number for aligned text, and {LIST} for a table.")
    if source.candidates == LIST and "spans" in map_columns(schema, recipe, source.columns).fields:
        raise ConfigError(f"--candidates {LIST} cannot be used with spans or --token-labels. Give each its own record.")


def _require_aligned_files(source: Source, recipe: Recipe, kind: LabelKind | None) -> None:
    """Its fields are files, so the advice about a missing column would lead nowhere."""
    for text, other in (("src", "ref"), ("ref", "src")):
        if text in recipe.required and text not in source.aligned:
            advice = f"The prompt names {{{text}}}." if recipe.prompt else f"Use --input-format {other} or mixed."
            raise ConfigError(f"it has no {text} file aligned to it. {advice}")
    if kind is LabelKind.JOINED or "score" in {*source.aligned, *source.constants}:
        return
    if recipe.labels or kind:
        option = "--standardize" if kind else f"--mode {recipe.mode}"
        raise ConfigError(f"{option} needs scores. For aligned text, give them with --hyp and --score, or --ratings.")


def _require_reference(source: Source, survey: Survey[How], schema: pa.Schema, recipe: Recipe) -> None:
    if "ref" not in recipe.required or source.references or candidates(schema.names, source.columns)["ref"]:
        return
    systems = {name for names in _column(source, survey, "system") for name in names.unique().to_pylist() if name}
    instead = "take {ref} out of the prompt" if recipe.prompt else "use --input-format src"
    raise ConfigError(
        "an MQM file has no column of references. If a rated system is one, give --reference NAME; or else "
        f"{instead}. Its systems are: {listing(sorted(systems), MOST_SYSTEMS) or 'none but this one'}."
    )


def _refuse_partial_mqm(source: Source, survey: Survey[How], schema: pa.Schema) -> None:
    """As plain rows, it would give a row for each error, with the marks as text."""
    if source.given_type or "severity" in (missing := missing_for_mqm(source, schema.names)):
        return
    with contextlib.closing(_column(source, survey, "hyp")) as batches:
        has_marks = any(pc.match_substring(texts, "<v>").true_count for texts in batches)
    if has_marks:
        raise ConfigError(
            f"it marks errors like an MQM file, but has no column for {' or '.join(missing)}. Choose one with --column "
            f"{missing[0]}=NAME or --constant {missing[0]}=VALUE. To read it as plain rows, give --file-type "
            f"{source.file_type}."
        )


def _column(source: Source, survey: Survey[How], field: str) -> Generator[pa.Array, None, None]:
    """One of the file's own fields as text, batch by batch."""
    for position in candidates(own_schema(source, survey).names, source.columns)[field][:1]:
        for part in survey.parts:
            for records in read_part(source, survey, part, {}):
                yield as_text(plain(records.batch[position]))
