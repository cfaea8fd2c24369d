"""The steps of a build. Their elements are plans and receipts: rows stay inside the DoFns, in Arrow buffers.

The graph is one straight line, because not every runner has side inputs and outputs.
"""

import apache_beam as beam
from apache_beam.typehints import with_input_types, with_output_types

from pipeline.beam import dofns
from pipeline.beam.shuffles import Gather, Spread
from pipeline.planning.job import Job
from pipeline.planning.plan import Plan
from pipeline.publishing.summary import Summary
from pipeline.ratings.step import RATINGS
from pipeline.runners.shipping import StoredJob, store_job
from pipeline.workers.duplicates import DUPLICATES
from pipeline.workers.passes import Pass
from pipeline.workers.shard_writer import Staged
from transforms.beam import runs_in_process

MOST_PORTIONS, PORTION_BYTES = 256, 32 << 20


class _Step(beam.PTransform):
    """`job` is what `pipeline.open_job` gives, and must stay open until the pipeline has run."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def _stored(self, pipeline: beam.Pipeline) -> StoredJob:
        return store_job(self._job, not runs_in_process(pipeline))


@with_output_types(Summary)
class BuildDataset(_Step):
    """A whole build."""

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        job = self._job
        return start | Survey(job) | ApplyRatings(job) | FindDuplicates(job) | BuildShards(job) | Commit(job)


@with_output_types(Plan)
class Survey(_Step):
    """Looks at every source, and gives the one plan of the build. Its twin is `pipeline.steps.survey`."""

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        job, is_local = self._stored(start.pipeline), runs_in_process(start.pipeline)
        count = 1 if is_local else self._portions()
        return (
            start
            | "Portions" >> beam.Create([dofns.Portion(first, count) for first in range(count)], reshuffle=not is_local)
            | "Survey sources" >> beam.ParDo(dofns.SurveyFn(job))
            | Gather(are_one=is_local)
            | "Plan" >> beam.ParDo(dofns.PlanFn(job))
        )

    def _portions(self) -> int:
        """About as many as there will be units, because Dask never has more partitions than it starts with."""
        sources = self._job.sources
        size = sum(source.file.entry.size for source in sources)
        return min(len(sources) + size // PORTION_BYTES, MOST_PORTIONS)


@with_input_types(Plan)
@with_output_types(Plan)
class _RunPass(_Step):
    this: Pass

    def expand(self, plan: beam.PCollection) -> beam.PCollection:
        if not self.this.may_be_needed(self._job):
            return plan
        job = self._stored(plan.pipeline)
        if runs_in_process(plan.pipeline):  # Nothing is shuffled, so one step will do.
            return plan | "Run" >> beam.ParDo(dofns.WholePassFn(job, self.this))
        return (
            plan
            | "Reuse" >> beam.ParDo(dofns.ReuseScansFn(job, self.this))
            | Spread()
            | "Scan" >> beam.ParDo(dofns.ScanFn(job, self.this))
            | Gather(are_one=False)
            | "Settle" >> beam.ParDo(dofns.SettleFn(job, self.this))
        )


class ApplyRatings(_RunPass):
    """Tells each task the labels that human ratings give its rows. Its twin is `pipeline.steps.apply_ratings`."""

    this = RATINGS


class FindDuplicates(_RunPass):
    """With `dedupe`, tells each task which of its rows to leave out. Its twin is `pipeline.steps.find_duplicates`."""

    this = DUPLICATES


@with_input_types(Plan)
@with_output_types(Staged)
class BuildShards(_Step):
    """Stages the shards of every unit that an earlier build has not. Its twin is `pipeline.steps.build_shards`."""

    def expand(self, plan: beam.PCollection) -> beam.PCollection:
        job = self._stored(plan.pipeline)
        return (
            plan
            | "Reuse" >> beam.ParDo(dofns.ReuseShardsFn(job))
            | Spread()
            | "Write" >> beam.ParDo(dofns.WriteShardsFn(job))
        )


@with_input_types(Staged)
@with_output_types(Summary)
class Commit(_Step):
    """Publishes the dataset and gives its summary, or fails on a gate. Its twin is `pipeline.steps.commit`."""

    def expand(self, staged: beam.PCollection) -> beam.PCollection:
        # A job without a lease may not write its file into OUT. It has no sources, so it is small enough for the graph.
        job = self._stored(staged.pipeline) if self._job.lease else self._job
        are_one = self._job.lease is not None and runs_in_process(staged.pipeline)
        return staged | Gather(are_one) | "Publish" >> beam.ParDo(dofns.CommitFn(job))
