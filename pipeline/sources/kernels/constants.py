"""What the kernels and their callers agree on."""

from transforms.kernels.constants import PADDING as PADDING

TAB, LF, CR, SPACE, QUOTE = b'\t\n\r "'

# A cell is a span of the window and a kind. A record is a span, without its line end, and what was found in it.
START, END, KIND = range(3)
CELL_SIZE = 3
LINE, FAULT, DETAIL, MARKS = range(2, 6)
RECORD_SIZE = 6

# What a scan leaves for its caller and for the next scan.
USED, NEXT_LINE, FENCE, NEW_KEYS = range(4)
STATE_SIZE = 4

# Kinds of cell, as bits so that a column's kinds can be pooled. REPEATED is added to another kind.
NULL = 0
PLAIN, DOUBLED, ESCAPED, INTEGER, HUGE_INTEGER, FRACTION, BOOLEAN, NESTED, REPEATED = (1 << bit for bit in range(9))
STRING = PLAIN | DOUBLED | ESCAPED

# Faults of a record. DETAIL is its number of cells, or for JSON the byte at which it broke.
WRONG_COUNT, UNCLOSED_QUOTE, TEXT_AFTER_QUOTE, BROKEN_JSON, NOT_AN_OBJECT = range(1, 6)

# Marks of a delimited record: what its quotes did.
QUOTED = 1
BARE_QUOTE = 2
DOUBLED_QUOTE = 4
HOLDS_TAB = 8
JOINS_LINES = 16
JOINS_A_ROW = 32  # One of the joined lines has as many cells as a row.
JOINS_MOSTLY_ROWS = 64

# A member of a JSON object is a cell and the span of its key.
KEY_START, KEY_END = range(3, 5)
MEMBER_SIZE = 5
MAX_COLUMNS = 1024
MAX_DEPTH = 1024
