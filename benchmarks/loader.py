"""Batches beside `datasets` with DataCollatorWithPadding, and opening a large dataset."""

import subprocess
import sys
from collections.abc import Callable, Iterator

from benchmarks.harness import Bench, Row, Timing, call
from benchmarks.models import XLMR
from pipeline import open_dataset
from pipeline.reading.loader.split import Split

BATCH_SIZE = 32

# Each script prints the seconds of its timed part, so that importing torch is not counted.
_EPOCH = f"""
import sys, time, torch, pipeline
from torch.utils.data import DataLoader
out, way = sys.argv[1:]
if way == "datasets":
    import datasets, transformers
    rows = datasets.load_from_disk(out)["train"].select_columns(["input_ids", "score"]).rename_column("score", "label")
    collator = transformers.DataCollatorWithPadding(transformers.AutoTokenizer.from_pretrained({XLMR!r}))
else:
    rows, collator = pipeline.open_dataset(out)["train"], pipeline.Collator(out)
started = time.perf_counter()
if way == "batches":
    batches = rows.batches({BATCH_SIZE}, seed=1, tensors="torch")
else:
    batches = DataLoader(rows, {BATCH_SIZE}, shuffle=True, collate_fn=collator)
assert sum(len(batch["labels"]) for batch in batches) == len(rows)
print(time.perf_counter() - started)
"""
_OPEN = "import sys, {0}; rows = {0}.{1}(sys.argv[1])['train']; rows[0], rows[len(rows) - 1]"


def run(bench: Bench) -> Iterator[Row]:
    out, scored, large = bench.out, bench.scored, bench.large
    bench.build_of(scored, "--mode", "train")()
    ways = (_self_timed(bench.full_python, _EPOCH, out, way) for way in ("batches", "collator", "datasets"))
    batches, collator, peer = bench.compare(*ways)
    peer_name = "`datasets` with DataCollatorWithPadding"
    what = f"{scored}: a shuffled epoch from `batches({BATCH_SIZE})`, as torch"
    yield Row(what, batches, peer_name, peer, at_least=10)
    yield Row(f"{scored}: the same from a DataLoader with `Collator`", collator, peer_name, peer)
    yield _grouping(bench, scored.name)
    bench.build_of(scored, "--layout", "separate", "--engine", "sentencepiece")()
    yield _grouping(bench, f"{scored}, `separate`")

    bench.build_of(large)()
    yield _grouping(bench, large.name)
    ours, theirs = bench.compare(
        bench.process(sys.executable, "-c", _OPEN.format("pipeline", "open_dataset"), out, fresh=False),
        bench.process(bench.full_python, "-c", _OPEN.format("datasets", "load_from_disk"), out, fresh=False),
    )
    size = sum(shard.size for shard in open_dataset(out)["train"].shards)
    what = f"{large}: a process that opens {size / 1e6:,.0f} MB and reads two rows"
    yield Row(what, ours, "`load_from_disk`", theirs)


def _grouping(bench: Bench, name: str) -> Row:
    split = open_dataset(bench.out)["train"]

    def epoch(grouped: bool) -> Callable[[], Timing]:
        return call(lambda: sum(1 for _ in split.batches(BATCH_SIZE, seed=1, group_by_length=grouped)))

    what = f"{name}: an epoch grouped by length, padded to {_padding(split, True):.3f}x its ids"
    grouped, random = bench.compare(epoch(True), epoch(False))
    return Row(what, grouped, f"not grouped, {_padding(split, False):.2f}x", random)


def _padding(split: Split, grouped: bool) -> float:
    batches = split.batches(BATCH_SIZE, seed=1, group_by_length=grouped)
    cells = sum(values.size for batch in batches for name, values in batch.items() if name.endswith("input_ids"))
    return cells / sum(split["length"])


def _self_timed(python: object, script: str, *words: object) -> Callable[[], Timing]:
    return lambda: Timing(float(subprocess.check_output([str(python), "-c", script, *map(str, words)])))
