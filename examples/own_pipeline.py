"""Your own steps between reading and preparing. Usage: python examples/own_pipeline.py INPUT OUT"""

import sys

import apache_beam as beam
import pyarrow.compute as pc

from pipeline.beam import ReadShards, WriteDataset
from transforms.beam import PrepareTriples

if __name__ == "__main__":
    inputs, out = sys.argv[1:]
    prepare = PrepareTriples(layout="comet", mode="train")
    # Beam's default runner would first download Prism.
    with beam.Pipeline("FnApiRunner") as pipeline:
        _ = (
            pipeline
            | ReadShards(inputs)
            | "Only from English" >> beam.Map(lambda batch: batch.filter(pc.starts_with(batch["lp"], "en-")))
            | prepare
            | WriteDataset(out, prepare)
            | beam.Map(lambda summary: print(summary["counts"]))
        )
