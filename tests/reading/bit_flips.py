"""Flips bits of a shard one at a time, and reads it in every way. A crash ends the process, so tests run it as a child.

python -m tests.reading.bit_flips OUT COUNT
"""

import contextlib
import io
import json
import random
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa

from pipeline import Collator, cli, open_dataset
from transforms import TercetError


def command(*words):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        if cli.main([str(word) for word in words]):
            raise TercetError(errors.getvalue())


def ways(out):
    export = ["export", out, "--to", "comet", "-o", out.parent / "export.csv"]
    return {
        "index": lambda split: [split[row] for row in range(len(split))],
        "slice": lambda split: (split[1:], split[::-2]),
        "column": lambda split: [split[name] for name in split.column_names],
        "iteration": list,
        "table": lambda split: split.to_table().validate(full=True),
        "batches": lambda split: list(split.batches(3, group_by_length=True, columns=split.column_names)),
        "collator": lambda split: Collator(split, tensors="numpy")(split.__getitems__(range(len(split)))),
        "row": lambda _: command("inspect", out, "--row", 1),
        "origin": lambda split: command("inspect", out, "--origin", "in.parquet:1", "--json"),
        "export": lambda _: command(*export),
    }


def offset_bits(content):
    """The top bit but one of the second offset in each column that has offsets."""
    whole = pa.py_buffer(content)
    for column in next(iter(pa.ipc.open_stream(whole))).columns:
        if column.type == pa.string() or pa.types.is_list(column.type):
            yield 8 * (column.buffers()[1].address - whole.address + 4) + 30


def main(out, count):
    shard = next(out.glob("train/part-*"))
    content, outcomes = shard.read_bytes(), Counter()
    bits = random.Random(1).sample(range(8 * len(content)), min(count, 8 * len(content)))
    for bit in [*(offset_bits(content) if shard.suffix == ".arrow" else ()), *bits]:
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        shard.unlink()
        shard.write_bytes(damaged)
        for name, read in ways(out).items():
            print(f"bit {bit}, {name}", file=sys.stderr)
            try:
                read(open_dataset(out)["train"])
                outcomes[f"{name} read"] += 1
            except TercetError:
                outcomes[f"{name} refused"] += 1
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
