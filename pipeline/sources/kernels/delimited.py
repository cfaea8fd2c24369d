"""Cuts CSV and TSV text into records and cells."""

from pipeline.sources.kernels import constants as c
from pipeline.sources.kernels.constants import CR, LF, QUOTE, SPACE, TAB
from pipeline.sources.kernels.search import before_line_end, clear_row, find, put_cell
from transforms.kernels.toolkit import Bytes, Int32s, Int64s, helper, kernel


@helper
def _skip_quoted(data: Bytes, at: int, limit: int) -> tuple[int, int, int]:
    """From inside quotes to the closing one, or else to the line feed that reaches `limit`; with marks and lines."""
    marks, lines = c.QUOTED, 0
    while True:
        at = find(data, at, QUOTE, TAB)
        if data[at] == QUOTE:
            if data[at + 1] != QUOTE:
                return at, marks, lines
            marks |= c.DOUBLED_QUOTE
            at += 1
        elif data[at] == TAB:
            marks |= c.HOLDS_TAB
        elif at + 1 >= limit:
            return at, marks, lines
        else:
            lines += 1
        at += 1


@helper
def _join_marks(data: Bytes, start: int, end: int, separator: int, column: int, width: int) -> int:
    """Whether the lines that a quoted cell joins would be rows if its quotes were text."""
    marks = c.JOINS_LINES
    separators = inner_rows = inner_others = 0
    opening = -1
    for at in range(start, end):
        if data[at] == separator:
            separators += 1
        elif data[at] == LF:
            if opening < 0:
                opening = separators
            elif separators == width - 1:
                inner_rows += 1
            elif data[before_line_end(data, start, at) - 1] != LF:
                inner_others += 1
            separators = 0
    opens_a_row, closes_a_row = column + opening == width - 1, separators == column
    if inner_rows or (opens_a_row and opening) or (closes_a_row and separators):
        marks |= c.JOINS_A_ROW
    # A damaged row among the joined ones must not hide that the rest are rows.
    if inner_rows >= inner_others and inner_rows + opens_a_row + closes_a_row >= 2 and (closes_a_row or inner_rows > 1):
        marks |= c.JOINS_MOSTLY_ROWS
    return marks


@helper
def _is_blank(data: Bytes, start: int, end: int, separator: int) -> bool:
    while start < end and (data[start] == SPACE or data[start] == TAB or data[start] == separator):
        start += 1
    return start == end


@kernel
def scan(
    data: Bytes,
    end: int,
    must_finish: int,
    columns: int,
    capacity: int,
    cells: Int32s,
    records: Int64s,
    state: Int64s,
    separator: int,
    quoting: int,
    spaced: int,
    width: int,
) -> int:
    """Fill up to `capacity` records, and return their number.

    A record whose quote is still open at `end` is left for a longer window, unless it starts before `must_finish`.
    A record whose quotes go wrong is cut back to its first line, and the lines that it had taken are read again. Up
    to the fence they may not join others, so no byte is read more than a few times.
    """
    line, fence = state[c.NEXT_LINE], state[c.FENCE]
    watched = QUOTE if quoting else LF
    start = rows = 0
    while start < end and rows < capacity:
        at = start
        count = fault = marks = joined = 0
        filled = 0  # The number of cells up to the last one that is not empty.
        while True:
            if spaced and count and data[at] == SPACE:
                at += 1
            first, kind = at, c.PLAIN
            if quoting and data[at] == QUOTE:
                first += 1
                last, found, lines = _skip_quoted(data, first, end if start >= fence else 0)
                marks |= found
                joined += lines
                at = last
                if data[last] != QUOTE:
                    fault = c.UNCLOSED_QUOTE
                    break
                at += 2 if data[at + 1] == CR and data[at + 2] == LF else 1
                if data[at] != separator and data[at] != LF:
                    fault = c.UNCLOSED_QUOTE if lines else c.TEXT_AFTER_QUOTE
                    break
                if lines:
                    marks |= _join_marks(data, first, last, separator, count, width)
                if found & c.DOUBLED_QUOTE:
                    kind = c.DOUBLED
            else:
                at = find(data, at, separator, watched)
                if data[at] == QUOTE:
                    marks |= c.BARE_QUOTE
                    at = find(data, at, separator, LF)
                last = before_line_end(data, first, at) if data[at] == LF else at
            if count < columns:
                put_cell(cells, rows * columns + count, first, last, kind)
            count += 1
            if last > first:
                filled = count
            if data[at] == LF:
                break
            at += 1

        if fault == c.UNCLOSED_QUOTE and at + 1 == end and start >= max(must_finish, fence):
            break
        # A row may leave out the file's trailing separators, but not so that a short row passes for a whole one.
        if not fault and not ((count == width and filled <= columns) or count == filled == columns):
            fault = c.UNCLOSED_QUOTE if marks & c.JOINS_A_ROW else c.WRONG_COUNT
        if fault and fault != c.WRONG_COUNT:
            if joined:
                fence = at
                while data[fence - 1] != LF:
                    fence -= 1
            at, joined, filled = find(data, start, LF, LF), 0, 1
        last = before_line_end(data, start, at)
        if filled and not (fault and _is_blank(data, start, last, separator)):
            if fault:
                clear_row(cells, rows, columns)
            record = rows * c.RECORD_SIZE
            records[record + c.START] = start
            records[record + c.END] = last
            records[record + c.LINE] = line
            records[record + c.FAULT] = fault
            records[record + c.DETAIL] = count
            records[record + c.MARKS] = marks
            rows += 1
        line += joined + 1
        start = at + 1
    state[c.USED], state[c.NEXT_LINE], state[c.FENCE] = start, line, fence - start
    return rows
