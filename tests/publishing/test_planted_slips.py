"""How many slips are found in real systems' output. `python -m tests.publishing.test_planted_slips DIR` counts them."""

import random
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline import build, open_dataset
from tests.support import SHARED, needs_shared

MARGIN = 50  # No slip is planted closer than this to either end.


def with_slips(table, generator):
    """Each system loses or repeats a line somewhere, and the rest of its output moves."""
    systems = np.array(table["system"].to_pylist())
    order = np.arange(len(table))
    for system in np.unique(systems):
        own = np.flatnonzero(systems == system)
        at = generator.randrange(MARGIN, len(own) - MARGIN)
        order[own[at:-1]] = own[at + 1 :] if generator.random() < 0.5 else own[at - 1 : -2]
    return table.set_column(table.schema.get_field_index("hyp"), "hyp", table["hyp"].take(order))


def count_found(corpus, folder):
    """The systems that are warned of, and all of them. Only sources are compared, which is the harder case."""
    generator = random.Random(0)
    (folder / "in").mkdir()
    for path in sorted(corpus.glob("*.parquet")):
        table = pq.read_table(path)
        if "system" not in table.column_names:  # Each thousand rows stand for one.
            table = table.append_column("system", pa.array((np.arange(len(table)) // 1000).astype(str)))
        pq.write_table(with_slips(table.select(["lp", "system", "src", "hyp"]), generator), folder / "in" / path.name)
    with mock.patch("pipeline.publishing.warnings.misalignment.ALIGNED_CORRELATION", -1):  # Slips alone count.
        build(folder / "in", folder / "out", input_format="src", quiet=True)
    pairs = open_dataset(folder / "out").manifest["stats"]["systems"]
    found = ["misaligned" in entry.get("warned", []) for systems in pairs.values() for entry in systems.values()]
    return sum(found), len(found)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("corpus", ["mlqe", "wmt22"])
def test_nine_in_ten_are_found(corpus, tmp_path):
    found, planted = count_found(SHARED / "corpus" / corpus, tmp_path)
    assert planted > 50 and found >= 0.9 * planted


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("{} of {}".format(*count_found(Path(sys.argv[1]), Path(scratch))))
