"""What the ratings pass keeps of each record when it scans a unit: keys, scores and hashes, but hardly any text."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.format.places import record_name
from pipeline.format.receipts import Receipt, StagedFile
from pipeline.format.workspace import Workspace
from pipeline.planning.plan import Plan
from pipeline.planning.units import ROW_BITS, Batch, origin_row
from pipeline.ratings.damage import recovered_keys
from pipeline.ratings.frames import Frame, Names, key_names, lowered_names, trimmed_names
from pipeline.ratings.marks import unmark
from pipeline.ratings.weights import NON_TRANSLATION
from pipeline.sources.labels import LabelKind, Labelling
from pipeline.sources.source import ANY_PAIR, Source
from pipeline.sources.surveyed import Surveyed
from pipeline.workers.findings import TableDraft
from pipeline.workers.unit_stream import UnitStream
from transforms.arrays.ragged import Ragged, arrow_of, repeat_text
from transforms.arrays.texts import PLAIN_TYPES, plain, readable
from transforms.fields import TEXTS
from transforms.recipe import Recipe
from transforms.rows.validate import check_texts, usable_scores

F = TypeVar("F", bound=Frame)


@dataclass(frozen=True)
class MqmRecords(Frame):
    place: np.ndarray
    lp: Names
    system: Names
    doc: Names
    segment: Names
    rater: Names
    category: Names
    severity: Names
    is_faulty: np.ndarray  # The build will reject it for a reason of its own.
    is_reference: np.ndarray
    texts_hash: np.ndarray  # Like the next two, without marks and trailing whitespace.
    src_hash: np.ndarray
    hyp_characters: np.ndarray
    hyp_tail: Names
    src_tail: Names
    reference_text: Names  # Only of the reference's records, without trailing whitespace.
    span_count: np.ndarray
    is_unmarked: np.ndarray  # Neither of its texts has a mark.


@dataclass(frozen=True)
class MqmMarks(Frame):
    """The spans of all the records, in their order."""

    start: np.ndarray
    end: np.ndarray


@dataclass(frozen=True)
class Translations(Frame):
    """The rows that ratings in files of their own can be joined to."""

    place: np.ndarray
    lp: Names
    system: Names
    segment: Names
    doc: Names
    is_reference: np.ndarray
    hyp_hash: np.ndarray


@dataclass(frozen=True)
class Scores(Frame):
    """The rows of a plain table that can be standardized."""

    place: np.ndarray
    lp: Names
    rater: Names
    score: np.ndarray
    is_reference: np.ndarray


@dataclass(frozen=True)
class Places(Frame):
    """Where scanned records came from. A scan outlives its unit's number, so this is added when it is loaded."""

    unit: np.ndarray
    source: np.ndarray
    place: np.ndarray

    def name_of(self, row: int, sources: Sequence[Source]) -> str:
        """`sources` are all the build's, by number."""
        return record_name(sources[self.source[row]].name, origin_row(self.place[row]))


class RatingScan(UnitStream):
    @staticmethod
    def wants(one: Surveyed) -> bool:
        return one.labelling is not None

    @functools.cached_property
    def _drafts(self) -> dict[str, TableDraft]:
        return {}

    def work_on(self, batch: Batch) -> Sequence[Frame]:
        labelling, source = batch.input.labelling, batch.input.source
        assert labelling
        if labelling.kind is LabelKind.MQM:
            return _mqm_records(batch, labelling, self.job.recipe)
        keys = _Keys(batch.records.batch, labelling, {})
        usable = np.ones(len(batch.places), bool)
        usable[list(batch.records.damage)] = False
        is_reference = _is_reference(source, keys.names("lp"), keys.names("system"))
        if labelling.kind is LabelKind.JOINED:
            return [_translations(batch, keys, is_reference)[usable & keys.has("lp")]]
        scores, is_valid = usable_scores(plain(batch.records.batch[labelling.fields["score"]]))
        found = Scores(batch.places, keys.names("lp"), keys.names("rater"), scores, is_reference)
        return [found[usable & is_valid]]

    def write(self, result: Sequence[Frame]) -> None:
        for frame in result:
            kind, batch = type(frame).__name__, frame.to_arrow()
            if kind not in self._drafts:
                self._drafts[kind] = TableDraft(self.job.workspace, kind, batch.schema)
            self._drafts[kind].write(batch)

    def stage(self) -> Receipt:
        return Receipt(files=[self._drafts.pop(kind).stage() for kind in list(self._drafts)], outcomes=[])

    def discard(self) -> None:
        for draft in self._drafts.values():
            draft.discard()


def load(workspace: Workspace, plan: Plan, kind: type[F]) -> F | None:
    """All the units' frames of one kind, in the order of the input. None if there are no rows."""
    files = [file for task in plan.tasks if task.receipt for file in _files(task.receipt, kind)]
    rows = kind.stacked(kind.from_arrow(batch) for file in files for batch in _batches(workspace, file))
    return rows and rows.in_one_case()


def places_of(plan: Plan, kind: type[Frame], places: np.ndarray) -> Places:
    """`places` are those of all that `load` gives."""
    last_source = max(piece.input.source.number for task in plan.tasks for piece in task.unit.pieces)
    units, sources = (np.empty(len(places), np.min_scalar_type(most)) for most in (len(plan.tasks), last_source))
    done = 0
    for task in plan.tasks:
        assert task.receipt
        rows = slice(done, done + sum(file["rows"] for file in _files(task.receipt, kind)))
        numbers = np.array([piece.input.source.number for piece in task.unit.pieces], np.int32)
        units[rows], sources[rows], done = task.unit.number, numbers[places[rows] >> ROW_BITS], rows.stop
    return Places(units, sources, places)


def _files(receipt: Receipt, kind: type[Frame]) -> list[StagedFile]:
    return [file for file in receipt["files"] if file["kind"] == kind.__name__]


def _batches(workspace: Workspace, file: StagedFile) -> Iterator[pa.RecordBatch]:
    with workspace.open_staged(file) as stored:
        yield from pa.ipc.open_stream(stored)


@dataclass(frozen=True)
class _Keys:
    batch: pa.RecordBatch
    labelling: Labelling
    mended: Mapping[str, pa.Array]  # Columns to use in place of the batch's.

    def column(self, field: str) -> pa.Array:
        return self.mended[field] if field in self.mended else plain(self.batch[self.labelling.fields[field]])

    def names(self, field: str) -> Names:
        if field not in self.labelling.fields:
            return Names.repeated("", len(self.batch))
        column = self.column(field)
        return key_names(column) if field in ("segment_id", "system", "rater") else trimmed_names(column)

    def has(self, field: str) -> np.ndarray:
        """False for a row that leaves the column blank."""
        return ~self.names(field).equals("") | (field not in self.labelling.fields)


def _translations(batch: Batch, keys: _Keys, is_reference: np.ndarray) -> Translations:
    hyp = plain(batch.records.batch[keys.labelling.fields["hyp"]])
    hashes = Ragged.from_arrow(hyp).hashes() if hyp.type in PLAIN_TYPES else np.zeros(len(hyp), np.uint64)
    lp, system, segment, doc = map(keys.names, ["lp", "system", "segment_id", "doc"])
    return Translations(batch.places, lp, system, segment, doc, is_reference, hashes)


def _mqm_records(batch: Batch, labelling: Labelling, recipe: Recipe) -> Sequence[Frame]:
    records, source, rows = batch.records, batch.input.source, len(batch.places)
    own = [name for name in TEXTS if name in labelling.fields and name not in labelling.added]
    texts = {name: unmark(records.batch[labelling.fields[name]]) for name in own}
    hyp, src = texts["hyp"], texts.get("src") or unmark(repeat_text("", rows))
    unmarked = {name: one.texts() for name, one in texts.items()}
    if "ref" in labelling.added:  # Whether the reference has this segment is not the record's fault.
        unmarked["ref"] = repeat_text("reference", rows)
    is_faulty = np.zeros(rows, bool)
    is_faulty[check_texts(unmarked, recipe, records.damage).verdicts.rejects()[0]] = True

    keys = _Keys(records.batch, labelling, recovered_keys(batch, labelling))
    lp, system = keys.names("lp"), keys.names("system")
    is_reference, bodies = _is_reference(source, lp, system), hyp.bodies
    src_hash = src.bodies.hashes()
    texts_hash = bodies.hashes(texts["ref"].bodies.hashes(src_hash) if "ref" in texts else src_hash)
    reference_text = Names.repeated("", rows)
    if is_reference.any():
        nothing = pa.nulls(rows, pa.large_binary())
        reference_text = Names.of(readable(pc.if_else(arrow_of(is_reference), bodies.to_arrow(), nothing)))
    category, is_unmarked = keys.names("category"), (hyp.span_counts == 0) & (src.span_counts == 0)
    # A non-translation is the whole text, so raters need not mark it.
    is_whole = is_unmarked & category.each(pc.starts_with(category.values, NON_TRANSLATION, ignore_case=True))
    wholes = np.stack([np.zeros_like(hyp.characters), hyp.characters], axis=1)[is_whole]
    spans = np.insert(hyp.spans, np.cumsum(hyp.span_counts)[is_whole], wholes, axis=0)
    found = MqmRecords(
        place=batch.places,
        lp=lp,
        system=system,
        doc=keys.names("doc"),
        segment=keys.names("segment_id"),
        rater=keys.names("rater"),
        category=category,
        severity=lowered_names(keys.column("severity")),
        is_faulty=is_faulty,
        is_reference=is_reference,
        texts_hash=texts_hash,
        src_hash=src_hash.astype(np.uint32),
        hyp_characters=hyp.characters,
        hyp_tail=Names.of(hyp.tails),
        src_tail=Names.of(src.tails),
        reference_text=reference_text,
        span_count=hyp.span_counts + is_whole,
        is_unmarked=is_unmarked & ~is_whole,
    )
    return [found, MqmMarks(spans[:, 0], spans[:, 1])]


def _is_reference(source: Source, lp: Names, system: Names) -> np.ndarray:
    """Whether each row's system is the one that serves as the reference for its pair."""
    found = system.equals(source.references[ANY_PAIR]) if ANY_PAIR in source.references else np.zeros(len(lp), bool)
    for pair, name in source.references.items():
        if pair != ANY_PAIR:
            found = np.where(lp.equals(pair), system.equals(name), found)
    return found
