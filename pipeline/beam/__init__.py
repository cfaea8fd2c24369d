"""tercet's public PTransforms: the steps that a build is made of, and those for the rows of your own pipeline."""

from pipeline.beam.build_steps import ApplyRatings, BuildDataset, BuildShards, Commit, FindDuplicates, Survey
from pipeline.beam.user_pipeline import ReadShards, WriteDataset

__all__ = [
    "ApplyRatings",
    "BuildDataset",
    "BuildShards",
    "Commit",
    "FindDuplicates",
    "ReadShards",
    "Survey",
    "WriteDataset",
]
