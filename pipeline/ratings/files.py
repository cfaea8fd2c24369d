"""Reads the files that `--ratings` names, each by its kind."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.format.manifest import RatingFileEntry
from pipeline.ratings import mt_metrics_eval
from pipeline.ratings.esa import ESA, is_esa
from pipeline.ratings.records import PLACEHOLDER, RATING, RatingKind, RatingRecords, RatingSpans
from pipeline.ratings.tables import TABLE
from pipeline.sources.file_types.registry import TABLE_TYPES
from pipeline.sources.source import Source
from pipeline.sources.surveyed import reading
from pipeline.sources.text.cells import read_lines
from transforms.errors import ConfigError


@dataclass(frozen=True)
class RatingFiles:
    """The records of several files, one file after another."""

    sources: Sequence[Source]
    kinds: Sequence[RatingKind]
    file: np.ndarray  # Of each record.
    records: RatingRecords
    spans: RatingSpans

    def name_of(self, row: int) -> str:
        return f"{self.sources[self.file[row]].name}, line {self.records.line[row]}"

    def each(self, of_kinds: list[bool]) -> np.ndarray:
        return np.array(of_kinds)[self.file]

    def entries(self) -> list[RatingFileEntry]:
        records, entries = self.records, []
        is_faulty = (records.role == RATING) & ~records.fault.equals("")
        starts = np.searchsorted(self.file, np.arange(len(self.sources) + 1)).tolist()
        for source, kind, start, end in zip(self.sources, self.kinds, starts[:-1], starts[1:], strict=True):
            read = int(np.count_nonzero(records.role[start:end] != PLACEHOLDER))
            faulty = start + np.flatnonzero(is_faulty[start:end])
            first = f"line {records.line[faulty[0]]}: {records.fault.at(faulty[0])}" if len(faulty) else None
            entries.append(
                RatingFileEntry(
                    name=source.name,
                    kind=kind.name,
                    content=content_of(source),
                    read=read,
                    rejected=len(faulty),
                    first_fault=first,
                )
            )
        return entries


def content_of(source: Source) -> str:
    with reading(source):
        return source.file.content_key()


def read_files(sources: Sequence[Source], weights: Mapping[str, float]) -> RatingFiles | None:
    """None if they hold no record."""
    kinds, sizes, spans = list[RatingKind](), [0] * len(sources), list[RatingSpans]()

    def batches() -> Iterator[RatingRecords]:
        for number, source in enumerate(sources):
            with reading(source):
                kinds.append(_kind_of(source))
                for records, own_spans in kinds[-1].read(source, weights):
                    sizes[number] += len(records)
                    spans.append(own_spans)
                    yield records

    records = RatingRecords.stacked(batches())
    if records is None:
        return None
    files = np.repeat(np.arange(len(sources), dtype=np.min_scalar_type(len(sources))), sizes)
    return RatingFiles(sources, kinds, files, records.in_one_case(), RatingSpans.stacked(spans) or RatingSpans.none())


def _kind_of(source: Source) -> RatingKind:
    if kind := mt_metrics_eval.kind_of(source):
        return kind
    if source.file_type in ("csv", "tsv"):
        with contextlib.closing(read_lines(source.file, source.dialect.encoding, is_table=True)) as batches:
            first_lines = next(batches)[0][:10].to_pylist()
        if any(map(is_esa, first_lines)):
            return ESA
    if source.file_type not in TABLE_TYPES:
        raise ConfigError(
            "its name does not tell what kind of ratings it holds. Give a table (.csv, .tsv, .jsonl, .parquet), "
            "Appraise's .csv export, or mt-metrics-eval's LP.NAME.seg.score or .seg.rating."
        )
    return TABLE
