"""The steps of a build as plain functions, which need no Beam. Each is the twin of a PTransform in `pipeline.beam`."""

from pipeline.planning.job import Job
from pipeline.planning.plan import Plan, survey
from pipeline.publishing.commit import commit
from pipeline.publishing.summary import Summary
from pipeline.ratings.step import apply_ratings
from pipeline.workers.build_shards import build_shards
from pipeline.workers.duplicates import find_duplicates
from pipeline.workers.shard_writer import Staged

__all__ = [
    "Job",
    "Plan",
    "Staged",
    "Summary",
    "apply_ratings",
    "build_dataset",
    "build_shards",
    "commit",
    "find_duplicates",
    "survey",
]


def build_dataset(job: Job) -> Summary:
    """A whole build."""
    plan = survey(job)
    plan = apply_ratings(job, plan)
    plan = find_duplicates(job, plan)
    return commit(job, build_shards(job, plan))
