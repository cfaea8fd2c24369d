"""The best candidate for each source."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.format.places import lines_per_source
from pipeline.reading.scores.translations import ScoredSplit, run_starts
from transforms.arrays.ragged import arrow_of, numpy_of
from transforms.errors import ConfigError

LINE_BREAK = r"\r\n|[\n\r\v\f\x1c-\x1e\x{85}\x{2028}\x{2029}]"  # What `str.splitlines` ends a line at.


def best_candidates(split: ScoredSplit, table: pa.Table) -> pa.ChunkedArray:
    """Their texts, each on one line, and null for a source whose candidates were all rejected. The first wins a tie."""
    if not any("candidates" in one for one in split.inputs):
        raise ConfigError("--to best chooses among candidates, and the dataset was built without --candidates.")
    if "hyp" not in split.manifest["columns"]:
        raise ConfigError("--to best writes texts, and the dataset holds none. Run its build again with --keep-text.")
    lines = np.array([lines_per_source(one) for one in split.inputs])[numpy_of(table["input"].combine_chunks())]
    sources = arrow_of(numpy_of(table["origin_row"].combine_chunks()) // lines)
    candidates = table.select(["input", "score", "row"]).append_column("source", sources)
    best_first = "ascending" if split.lower_is_better else "descending"
    ranked = candidates.sort_by([("input", "ascending"), ("source", "ascending"), ("score", best_first)])
    rows = ranked["row"].filter(arrow_of(run_starts(ranked, ["input", "source"])))
    texts = split.columns("hyp")["hyp"].cast(pa.large_string()).take(rows)
    return pc.replace_substring_regex(texts, LINE_BREAK, " ")
