"""The one path from a batch of records to dataset rows and rejects. Every interface goes through it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import NO_ROWS, Ragged, arrow_of, numpy_of, strings_of
from transforms.arrays.texts import plain
from transforms.cache import digest
from transforms.encoders.base import Encoder
from transforms.encoders.loading import Tokenizer
from transforms.encoders.memo import TextMemo
from transforms.fields import FORMAT_TEXTS, SCORES
from transforms.layouts import LAYOUTS
from transforms.layouts.assembler import Assembled, Texts
from transforms.layouts.base import Request
from transforms.layouts.hyp_positions import HypSegment
from transforms.layouts.prompt_assembler import PromptAssembler
from transforms.recipe import MIXED, Recipe
from transforms.rows.columns import Columns, as_text, carried_arrays, own_fields
from transforms.rows.other_formats import with_suffix
from transforms.rows.placeholders import answer_labels, check_placeholders
from transforms.rows.prepared import Prepared
from transforms.rows.records import Origin, Records
from transforms.rows.rejects import reject_batch, with_indexes
from transforms.rows.splits import FORMAT_SEED, assign_formats, assign_splits, chained_hashes
from transforms.rows.token_labels import HYP_OFFSETS, LABEL_IDS, label_ids, offsets_array
from transforms.rows.validate import Checked, check


@dataclass(slots=True)
class FormatGroup:
    """The rows of a batch that share an input format."""

    input_format: str
    rows: np.ndarray | None  # None for all.
    assembled: Assembled

    @property
    def size(self) -> int:
        return self.assembled.kept.shape[1]

    def ids(self, column: str) -> Ragged:
        """A text that the format lacks has no ids."""
        return self.assembled.ids.get(column) or Ragged.from_matrix(np.empty((self.size, 0), np.int32))


class Preparer:
    """A recipe with its encoder. Safe to share between threads."""

    def __init__(self, recipe: Recipe, encoder: Encoder, later_opening: int | None = None) -> None:
        """`later_opening` replaces the markers that open a row's second and later segments."""
        self.recipe, self.encoder = recipe, encoder
        layout = LAYOUTS[recipe.layout]
        adapted = layout.adapt_encoder(encoder)
        memo = TextMemo(layout.text_tokenizer(adapted))
        balanced = recipe.truncation == "balanced"
        self.assemblers = {
            name: layout.assembler(
                Request(name, adapted, memo, recipe.max_len, balanced, later_opening, recipe.wording)
            )
            for name in recipe.formats
        }
        self._hyp_segments: dict[str, HypSegment] = {}
        if recipe.offsets or recipe.token_labels:
            for name, assembler in self.assemblers.items():
                self._hyp_segments[name] = layout.hyp_segment(name, adapted, assembler)
        self._own_columns = len(own_fields(recipe))

    def prepare(
        self, records: Records, columns: Columns, schema: pa.Schema, origin: Origin, duplicates: np.ndarray = NO_ROWS
    ) -> Prepared:
        """`duplicates` are valid rows to leave out, unless they prove too long."""
        batch = records.batch
        checked = check_records(records, columns, self.recipe)
        rows, groups = self.encode(checked, duplicates)
        rows = _listed(rows, checked)
        arrays = self._format_arrays(checked, groups)
        arrays += origin.columns(rows)
        arrays += [arrow_of(checked.scores[name][rows]) for name in SCORES if name in self.recipe.labels]
        if checked.spans is not None:
            batch = batch.set_column(columns.fields["spans"], "spans", checked.spans)
        arrays += carried_arrays(batch, columns, list(schema)[self._own_columns :], rows)
        rejects = reject_batch(records, origin, checked.verdicts) if checked.verdicts.faults else None
        if rejects:
            rejects = with_indexes(rejects, records, columns, schema, checked.verdicts)
        deciding = rows if origin.first_rows is None else origin.first_rows[rows]  # A record's rows share a split.
        splits = self._splits(batch, columns, checked)[deciding] if self.recipe.split else None
        return Prepared(pa.RecordBatch.from_arrays(arrays, schema=schema), rejects, rows, splits, checked)

    def encode(self, checked: Checked, duplicates: np.ndarray = NO_ROWS) -> tuple[np.ndarray | None, list[FormatGroup]]:
        """The rows to write (None for all) and their ids. Rows that must be rejected as too long join the verdicts."""
        if self.recipe.prompt:
            self._reject_triggers(checked)
        rows = checked.verdicts.passed()
        if self.recipe.truncation == "reject" or self.recipe.prompt:
            long = np.zeros(checked.verdicts.rows, bool)
            groups = self._assemble(checked, rows)
            for group in groups:
                places = slice(None) if group.rows is None else group.rows
                long[places] |= self._too_long(group.assembled)
            if not long.any() and not len(duplicates):
                return rows, groups
            checked.verdicts.add("too_long", None, long)
            rows = checked.verdicts.passed()
        if len(duplicates):
            rows = np.setdiff1d(_listed(rows, checked), duplicates, assume_unique=True)
        return rows, self._assemble(checked, rows)

    def _too_long(self, assembled: Assembled) -> np.ndarray:
        is_long = np.zeros(assembled.kept.shape[1], bool)
        if self.recipe.truncation == "reject":
            is_long |= (assembled.kept < assembled.full).any(axis=0)
        if self.recipe.prompt:  # Its answer is never cut, and can leave no room.
            is_long |= assembled.kept.sum(axis=0) > self.recipe.max_len
        return is_long

    def _reject_triggers(self, checked: Checked) -> None:
        (assembler,) = self.assemblers.values()
        assert isinstance(assembler, PromptAssembler)
        for trigger, rows in assembler.triggered(self._texts(checked), _listed(checked.verdicts.passed(), checked)):
            message = f"a message holds {trigger!r}, which the chat template does not print as it is"
            checked.verdicts.add("bad_record", None, np.isin(np.arange(checked.verdicts.rows), rows), message)

    def _assemble(self, checked: Checked, rows: np.ndarray | None) -> list[FormatGroup]:
        texts = self._texts(checked)
        if self.recipe.input_format != MIXED:
            return [FormatGroup(name, rows, assemble(texts, rows)) for name, assemble in self.assemblers.items()]
        rows = _listed(rows, checked)
        allowed = np.array([_has_texts_of(name, checked) for name in self.assemblers])
        chosen = assign_formats(row_hashes(checked, self.recipe.texts, FORMAT_SEED), allowed)[rows]
        groups = []
        for index, (name, assemble) in enumerate(self.assemblers.items()):
            own_rows = rows[chosen == index]
            groups.append(FormatGroup(name, own_rows, assemble(texts, own_rows)))
        return groups

    def by_suffix(self, groups: list[FormatGroup]) -> dict[str, list[FormatGroup]]:
        """The groups that fill each set of columns. Only `all` has more than the one set without a suffix."""
        suffixes = self.recipe.suffixes
        plain_groups = [group for group in groups if group.input_format not in suffixes]
        others = {suffixes[group.input_format]: [group] for group in groups if group.input_format in suffixes}
        return {"": plain_groups, **others}

    def _format_arrays(self, checked: Checked, groups: list[FormatGroup]) -> list[pa.Array]:
        arrays: dict[str, pa.Array] = {}
        for suffix, own_groups in self.by_suffix(groups).items():
            own = self._id_arrays(own_groups)
            for name, values in self.token_columns(checked, own_groups).items():
                own[name] = offsets_array(values) if name == HYP_OFFSETS else values.to_arrow()
            if suffix:
                arrays["truncated"] = pc.or_(arrays["truncated"], own.pop("truncated"))
            arrays |= with_suffix(own, suffix)
        return list(arrays.values())

    def _texts(self, checked: Checked) -> Texts:
        """No row uses a text that is absent, so any other can stand in for it."""
        return {text: checked.texts.get(text, checked.texts["hyp"]) for text in self.recipe.texts} | checked.values

    def token_columns(self, checked: Checked, groups: list[FormatGroup]) -> dict[str, Ragged]:
        """Those of `hyp_offsets` and `label_ids` that the recipe asks for, in the order of the records."""
        if self.recipe.answer:
            (group,) = groups
            return {LABEL_IDS: answer_labels(group.ids(self.recipe.id_columns[0]), group.assembled.kept[0])}
        if not self._hyp_segments:
            return {}
        parts = [self._token_columns_of(group, checked) for group in groups]
        return {name: _in_order([part[name] for part in parts], groups) for name in parts[0]}

    def _token_columns_of(self, group: FormatGroup, checked: Checked) -> dict[str, Ragged]:
        segment = self._hyp_segments[group.input_format]
        positions = segment.positions(self._texts(checked), group.rows, group.assembled)
        columns = {HYP_OFFSETS: positions} if self.recipe.offsets else {}
        if self.recipe.token_labels:
            assert checked.spans is not None
            spans = checked.spans if group.rows is None else checked.spans.take(arrow_of(group.rows))
            ids = group.ids(self.recipe.id_columns[0])
            columns[LABEL_IDS] = label_ids(spans, positions, ids, segment.ids_before(group.assembled))
        return columns

    def ids(self, groups: list[FormatGroup]) -> dict[str, Ragged]:
        """Each column of ids, in the order of the records."""
        if len(groups) == 1:
            return groups[0].assembled.ids
        columns = {}
        for name in self.recipe.id_columns:
            columns[name] = _in_order([group.ids(name) for group in groups], groups)
        return columns

    def first_segment_lengths(self, groups: list[FormatGroup]) -> np.ndarray:
        return np.concatenate([group.assembled.kept[0] for group in groups])[_order(groups)]

    def input_formats(self, groups: list[FormatGroup]) -> pa.Array:
        places = np.repeat(np.arange(len(groups)), [group.size for group in groups])
        return strings_of([group.input_format for group in groups]).take(arrow_of(places[_order(groups)]))

    def _id_arrays(self, groups: list[FormatGroup]) -> dict[str, pa.Array]:
        kept = _in_order([_by_row(group.assembled.kept) for group in groups], groups)
        full = _in_order([_by_row(group.assembled.full) for group in groups], groups)
        order = _order(groups)
        lengths = np.concatenate([group.assembled.kept.sum(axis=0, dtype=np.int32) for group in groups])[order]
        whole = np.concatenate([group.assembled.full.sum(axis=0) for group in groups])[order]
        arrays = {name: ids.to_arrow() for name, ids in self.ids(groups).items()}
        arrays |= {"length": arrow_of(lengths), "segment_lengths": kept.to_arrow(), "full_lengths": full.to_arrow()}
        arrays["truncated"] = arrow_of(lengths < whole)
        if self.recipe.input_format == MIXED:
            arrays["input_format"] = self.input_formats(groups)
        return arrays

    def _splits(self, batch: pa.RecordBatch, columns: Columns, checked: Checked) -> np.ndarray:
        """By the first that a row has: its value of `split_by`, its source, its reference, and in a prompt, `hyp`."""
        names = ("src", "ref", "hyp") if self.recipe.prompt else ("src", "ref")
        keys = [(checked.texts[name], checked.has(name)) for name in names if name in checked.texts]
        if columns.split_by is not None:
            values = as_text(plain(batch[columns.split_by]))
            texts = Ragged.from_arrow(values)
            keys.insert(0, (texts, numpy_of(values.is_valid()) & (texts.lengths > 0)))
        hashes, settled = np.zeros(len(batch), np.uint64), np.zeros(len(batch), bool)
        for texts, present in keys:
            if not settled.all():
                hashes = np.where(settled, hashes, texts.hashes())
                settled = settled | present
        return assign_splits(hashes, self.recipe.split)


_loading = threading.Lock()
_latest: dict[str, Preparer] = {}


def preparer_for(recipe: Recipe, tokenizer: Tokenizer) -> Preparer:
    """One for the whole process, however many bundles and threads ask."""
    key = digest(recipe, tokenizer.key)
    with _loading:
        if key not in _latest:
            _latest.clear()
            _latest[key] = Preparer(recipe, tokenizer.load())
        return _latest[key]


def check_records(records: Records, columns: Columns, recipe: Recipe) -> Checked:
    fields = {name: plain(records.batch[position]) for name, position in columns.fields.items()}
    checked = check(fields, recipe, records.damage)
    named = {name: plain(records.batch[position]) for name, position in columns.named.items()}
    check_placeholders(checked, named, recipe.wording)
    checked.verdicts.faults[:0] = records.faults  # First, since they know more about the cause.
    return checked


def row_hashes(checked: Checked, texts: tuple[str, ...], seed: int, more: Sequence[Ragged] = ()) -> np.ndarray:
    """A hash of each row's texts and further values. A text that is absent, null or blank is one and the same."""
    present = [(checked.texts.get(name, checked.texts["hyp"]), checked.has(name)) for name in texts]
    return chained_hashes([*present, *((values, None) for values in more)], seed)


def _listed(rows: np.ndarray | None, checked: Checked) -> np.ndarray:
    """These rows, where None stands for all."""
    return np.arange(checked.verdicts.rows) if rows is None else rows


def _has_texts_of(input_format: str, checked: Checked) -> np.ndarray:
    return np.all([checked.has(text) for text in FORMAT_TEXTS[input_format]], axis=0)


def _by_row(segment_lengths: np.ndarray) -> Ragged:
    return Ragged.from_matrix(segment_lengths.T.astype(np.int32, order="C"))


def _order(groups: list[FormatGroup]) -> np.ndarray | slice:
    """What puts the groups' rows, laid end to end, back in the order of the records."""
    return np.argsort(np.concatenate([group.rows for group in groups])) if len(groups) > 1 else slice(None)


def _in_order(parts: list[Ragged], groups: list[FormatGroup]) -> Ragged:
    order = _order(groups)
    return parts[0] if isinstance(order, slice) else Ragged.concatenate(parts).take(order)
