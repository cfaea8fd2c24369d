"""CSV and TSV."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.sources.base import BATCH_BYTES, Part, Records, Source, Survey
from pipeline.sources.cells import Rows, new_state, peek_lines, scan_rows, take_lines
from pipeline.sources.decimals import DecimalSurvey, score_columns, with_decimal_points
from pipeline.sources.dialect import Head, read_head
from pipeline.sources.kernels import constants as c
from pipeline.sources.text import open_text
from transforms.errors import ConfigError
from transforms.native import kernels

_CHOOSE_QUOTING = "Give --quoting csv if quotes wrap its cells, or --quoting none if they are text."
_TOTALS = frozenset([b"total", b"totals", b"grand total", b"sum", b"mean", b"average", b"summe", b"gesamt"])
_FIGURES = re.compile(rb"[-+\d.,eE ]+")
_FAULTS = {
    c.WRONG_COUNT: "a row has {width} cells, but this one has {count}",
    c.UNCLOSED_QUOTE: "a quote opens a cell and never closes it; if quotes are text here, give --quoting none",
    c.TEXT_AFTER_QUOTE: "a cell goes on after its closing quote; if quotes are text here, give --quoting none",
}


@dataclass
class _Findings:
    """What one pass through the rows found."""

    decimals: DecimalSurvey
    columns: int
    counts: Counter[str] = field(default_factory=Counter)  # Of the records that show each sign.
    first_lines: dict[str, int] = field(default_factory=dict)


def survey(source: Source) -> Survey:
    head = read_head(source)
    how: dict[str, Any] = {
        **head.how,
        "separator": head.separator,
        "space_after_separator": head.spaced,
        "header_line": head.header_line,
        "first_row_line": head.first_line,
        "cells_in_a_row": head.width,
        "quoting": source.dialect.quoting or "csv",
    }
    may_be_text = head.separator == "\t" and not source.dialect.quoting
    found = _examine(source, head, how, stop_at_bare_quote=may_be_text)
    if may_be_text and (reason := _why_quotes_are_text(source, head, how, found)):
        if head.is_quoted:
            raise ConfigError(f"its header is quoted, but {reason}. {_CHOOSE_QUOTING}")
        how["quoting"] = "none"
        if found.counts["quote"]:
            how["quotes_are_text_because"] = reason
            found = _examine(source, head, how)
    if not source.dialect.quoting and (suspects := found.counts["joined rows"]):
        doubt = f"a quote on line {found.first_lines['joined rows']} joins lines that look like rows"
        if suspects >= found.counts["joined text"]:
            raise ConfigError(f"{doubt}. {_CHOOSE_QUOTING}")
        how["warning"] = f"{doubt}. They were read as one cell, as other cells hold line breaks too. {_CHOOSE_QUOTING}"
    how |= found.decimals.how(comma_is_likely=head.separator == ";")
    return Survey(pa.schema([(name, pa.string()) for name in head.names[: found.columns]]), how)


def read(source: Source, survey: Survey, part: Part, needed: Mapping[str, int]) -> Iterator[Records]:
    how, names = survey.how, survey.schema.names
    scores = score_columns(names, source.columns)
    for rows in _scan(source, how, len(names)):
        columns = [rows.strings(column) for column in range(len(names))]
        damage = dict.fromkeys(_repeated_headers(columns, names), (None, "it repeats the header"))
        damage |= dict.fromkeys(_totals(rows, columns, needed), (None, "it is a row of totals"))
        for row in np.flatnonzero(rows.faults).tolist():
            why = _FAULTS[rows.faults[row]].format(count=rows.records[row, c.DETAIL], width=how["cells_in_a_row"])
            damage[row] = (None, why)
        for column in scores:
            columns[column] = with_decimal_points(columns[column], how)
        yield Records(pa.RecordBatch.from_arrays(columns, schema=survey.schema), damage, rows.lines, rows.originals)


def _scan(source: Source, how: Mapping[str, Any], columns: int) -> Iterator[Rows]:
    scan = kernels("pipeline.sources.kernels.delimited").scan
    options = ord(how["separator"]), how["quoting"] == "csv", how["space_after_separator"], how["cells_in_a_row"]
    state = new_state(how["first_row_line"])
    with open_text(source.file, source.dialect.encoding, BATCH_BYTES) as window:
        above = how["first_row_line"] - 1
        while above and window.end:
            lines = peek_lines(window, above)
            above -= len(take_lines(window, lines, len(lines)))
        while window.end:
            rows = scan_rows(scan, window, state, columns, *options)
            if len(rows):
                yield rows
            window.advance(int(state[c.USED]))


def _examine(source: Source, head: Head, how: Mapping[str, Any], stop_at_bare_quote: bool = False) -> _Findings:
    found = _Findings(DecimalSurvey(source.dialect.decimal), head.named)
    scores = score_columns(head.names, source.columns)
    for rows in _scan(source, how, len(head.names)):
        for sign, shown in _signs_of_quoting(rows).items():
            if count := int(np.count_nonzero(shown)):
                found.counts[sign] += count
                found.first_lines.setdefault(sign, int(rows.lines[shown.argmax()]))
        if stop_at_bare_quote and found.counts["bare"]:
            return found
        for column in scores:
            found.decimals.see(rows.strings(column), rows.lines)
        for column in range(found.columns, len(head.names)):
            if (rows.spans[:, column, c.END] > rows.spans[:, column, c.START]).any():
                found.columns = column + 1
    if found.columns < len(head.names):  # Rows that end before the unused cells are whole after all.
        return _examine(source, replace(head, names=head.names[: found.columns]), how, stop_at_bare_quote)
    return found


def _signs_of_quoting(rows: Rows) -> dict[str, np.ndarray]:
    marks = np.ascontiguousarray(rows.records[:, c.MARKS])
    if not marks.any():
        return {}
    sound = rows.faults == 0
    joins_rows = sound & (marks & c.JOINS_MOSTLY_ROWS != 0)
    sure = sound & ~joins_rows
    return {
        "quote": marks != 0,
        "bare": (marks & c.BARE_QUOTE != 0) | (~sound & (rows.faults != c.WRONG_COUNT)),
        "proof": sure & (marks & (c.DOUBLED_QUOTE | c.HOLDS_TAB | c.JOINS_LINES) != 0),
        "spanning": marks & (c.HOLDS_TAB | c.JOINS_LINES) != 0,
        "joined text": sure & (marks & c.JOINS_LINES != 0),
        "joined rows": joins_rows,
    }


def _why_quotes_are_text(source: Source, head: Head, how: Mapping[str, Any], found: _Findings) -> str | None:
    """Most TSVs are written with no quoting at all, so a CSV's quoting has to prove itself."""
    if found.counts["bare"]:
        return f"line {found.first_lines['bare']} has a quote that a CSV would not have"
    if not found.counts["proof"] and not head.is_quoted:
        return "no quoted cell holds a doubled quote, a tab or a line break"
    if found.counts["spanning"]:
        unquoted = _scan(source, {**how, "quoting": "none"}, found.columns)
        if not any(rows.faults.any() for rows in unquoted):
            return f"the quote on line {found.first_lines['spanning']} would join cells of lines that are whole rows"
    return None


def _repeated_headers(columns: Sequence[pa.Array], names: Sequence[str]) -> list[int]:
    """The rows that are the header again, as `cat` leaves them: perhaps after a byte-order mark."""
    # Unlike `equal`, this takes no scalar, whose making imports pandas.
    telling = max(range(len(names)), key=lambda column: (column > 0 and bool(names[column]), len(names[column])))
    suspects = pc.indices_nonzero(pc.starts_with(columns[telling], names[telling])).to_pylist()
    others = [name.encode() for name in names[1:]]
    return [
        row
        for row in suspects
        if _cell(columns[0], row).removeprefix(codecs.BOM_UTF8).strip(b'"') == names[0].encode()
        and [_cell(column, row) for column in columns[1:]] == others
    ]


def _totals(rows: Rows, columns: Sequence[pa.Array], needed: Mapping[str, int]) -> list[int]:
    """A spreadsheet's row of totals would otherwise pass for an empty translation of the word "Total"."""
    if "hyp" not in needed:
        return []
    hyp = rows.spans[:, needed["hyp"]]
    empty = np.flatnonzero((hyp[:, c.END] == hyp[:, c.START]) & (rows.faults == 0)).tolist()
    return [
        row
        for row in empty
        if _cell(columns[0], row).strip(b" :").lower() in _TOTALS
        and _FIGURES.fullmatch(b"".join(_cell(column, row) for column in columns[1:]))
    ]


def _cell(column: pa.Array, row: int) -> bytes:
    return column[row].as_buffer().to_pybytes()
