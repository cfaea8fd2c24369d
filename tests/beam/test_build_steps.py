"""A build's steps, as PTransforms and as plain functions, give what `build` gives."""

import dataclasses
import functools
import subprocess
import sys

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.testing.util import assert_that, equal_to

from pipeline import build, open_job, steps
from pipeline.beam import BuildDataset, BuildShards, Commit, FindDuplicates, Survey, build_steps, shuffles
from pipeline.format.receipts import Receipt
from pipeline.workers.findings import PLACE
from pipeline.workers.passes import Pass, Settlement, run_pass
from pipeline.workers.unit_stream import UnitStream
from tests.support import data_bytes, read_split, triples, write_parquet
from transforms import ConfigError, GateError, TercetError

OPTIONS = {"dedupe": True, "split": "train=0.7,test=0.3", "skip_bad_files": True}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_parquet(tmp_path / "in/a.parquet", triples(20))
    write_parquet(tmp_path / "in/b.parquet", [*triples(30), triples(1)[0] | {"src": None}])
    (tmp_path / "in/c.parquet").write_text("not Parquet")


def spread_as_on_a_cluster(monkeypatch):
    for module in (build_steps, shuffles):
        monkeypatch.setattr(module, "runs_in_process", lambda _: False)


@pytest.mark.parametrize("spread", [False, True])
def test_the_chain_gives_a_builds_dataset_summary_and_counters(tmp_path, monkeypatch, spread):
    expected = build("in", "built", **OPTIONS)
    if spread:
        spread_as_on_a_cluster(monkeypatch)
    with open_job("in", "out", **OPTIONS) as job:
        pipeline = beam.Pipeline("FnApiRunner")
        summary = pipeline | Survey(job) | FindDuplicates(job) | BuildShards(job) | Commit(job)
        assert_that(summary | beam.Map(lambda found: found["counts"]), equal_to([expected["counts"]]))
        counters = pipeline.run().metrics().query(MetricsFilter().with_namespace("tercet"))["counters"]
    assert {one.key.metric.name: one.result for one in counters} == {
        "sources": 3,
        "sources_skipped": 1,
        "units": 2,
        "units_scanned_for_duplicates": 2,
        "units_built": 2,
        "units_reused": 0,
        "rejected_missing_text": 1,
        "read": 51,
        "written": 30,
        "rejected": 1,
        "duplicates": 20,
        "truncated": 0,
    }
    assert (tmp_path / "out/manifest.json").read_bytes() == (tmp_path / "built/manifest.json").read_bytes()


def test_the_plain_twins_need_no_beam():
    script = f"""
import sys
from pipeline import open_job, steps
with open_job("in", "out", **{OPTIONS}) as job:
    summary = steps.commit(job, steps.build_shards(job, steps.find_duplicates(job, steps.survey(job))))
print(summary["counts"]["written"], "apache_beam" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "30 False\n"
    build("in", "built", **OPTIONS)
    assert data_bytes("out") == data_bytes("built")


def test_steps_in_the_wrong_order_are_refused_when_the_graph_is_made():
    with open_job("in", "out", **OPTIONS) as job, pytest.raises(beam.typehints.TypeCheckError):
        beam.Pipeline("FnApiRunner") | Survey(job) | Commit(job)


def test_a_failed_gate_is_a_gate_error_in_your_own_pipeline():
    with open_job("in", "out", min_rows=99, **OPTIONS) as job, pytest.raises(GateError, match="--min-rows 99"):
        (beam.Pipeline("FnApiRunner") | BuildDataset(job)).pipeline.run()


def test_a_job_that_asks_for_duplicates_is_not_built_without_that_step():
    with open_job("in", "out", **OPTIONS) as job, pytest.raises(ConfigError, match="duplicates"):
        steps.build_shards(job, steps.survey(job))


def test_a_share_that_the_runner_loses_stops_the_commit_and_one_that_it_repeats_counts_once(tmp_path):
    with open_job("in", "out", skip_bad_files=True) as job:
        first, second = (steps.build_shards(job, share) for share in steps.survey(job).shares())
        with pytest.raises(TercetError, match="lost 1 of"):
            steps.commit(job, second, second)
        assert not (tmp_path / "out/manifest.json").exists()
        assert steps.commit(job, second, first, second)["counts"]["read"] == 51
    assert read_split("out")["origin_file"].unique().to_pylist() == ["in/a.parquet", "in/b.parquet"]


class Nothing(UnitStream):
    def work_on(self, batch):
        pass

    write = work_on

    def stage(self):
        return Receipt(files=[], outcomes=[])

    def discard(self):
        pass


def same_hyp_pass(name, rows_by_unit):
    """A pass that gives some rows the texts of their unit's first, which makes duplicates of them."""

    def settle(job, plan):
        return Settlement((unit, pa.record_batch({PLACE: rows})) for unit, rows in rows_by_unit.items())

    def apply(job, batch, found):
        order = np.arange(len(batch.places))
        order[found[PLACE].to_numpy() - batch.places[0]] = 0
        records = dataclasses.replace(batch.records, batch=batch.records.batch.take(order))
        return dataclasses.replace(batch, records=records)

    return Pass(name, Nothing, settle, apply, lambda job: True)


def test_passes_build_on_each_other_and_rebuild_only_the_units_whose_findings_change(tmp_path, monkeypatch):
    write_parquet(tmp_path / "in/b.parquet", triples(30, seed=1))

    def build_with(*passes):
        names = (*(one.name for one in passes), "duplicates")
        monkeypatch.setattr("pipeline.planning.plan.needed_passes", lambda *_: names)
        with open_job("in", "out", dedupe=True, skip_bad_files=True) as job:
            plan = functools.reduce(functools.partial(run_pass, job), passes, steps.survey(job))
            return steps.commit(job, steps.build_shards(job, steps.find_duplicates(job, plan)))

    first = same_hyp_pass("first", {0: [3]})
    assert build_with(first, same_hyp_pass("second", {1: [4, 5]}))["counts"]["duplicates"] == 3
    assert build_with(first, same_hyp_pass("second", {1: [4, 5]}))["shards"] == {"built": 0, "reused": 2}
    summary = build_with(first, same_hyp_pass("third", {1: [4]}))
    assert (summary["counts"]["duplicates"], summary["shards"]) == (2, {"built": 1, "reused": 1})
