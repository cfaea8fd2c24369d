"""An edit rebuilds the shards whose labels change, and the result is that of a first build on any runner."""

import os
import random
import shutil

import apache_beam as beam
import pytest

from pipeline import build, open_job
from pipeline.beam import ApplyRatings, BuildShards, Commit, Survey, build_steps, shuffles
from tests.ratings.material import OUTPUTS, error, write_tsv, write_wmt_folder
from tests.support import data_bytes
from transforms import ConfigError

OPTIONS = {"mode": "train", "input_format": "src"}


def rebuilt(inputs, **options):
    summary = build(inputs, "out", **OPTIONS, **options)
    shutil.rmtree("fresh", ignore_errors=True)
    fresh = build(inputs, "fresh", **OPTIONS, **options)
    assert data_bytes("out") == data_bytes("fresh")
    assert (summary["counts"], summary["ratings"]) == (fresh["counts"], fresh["ratings"])
    return summary


def ratings_by(raters):
    return [
        {"system": system, "segment_id": segment, "rater": rater, "score": 10 + segment}
        for system, rater in zip(OUTPUTS, raters, strict=True)
        for segment in range(4)
    ]


@pytest.mark.parametrize(
    ("raters", "standardize", "built"),
    [(("ann", "ann"), None, 1), (("ann", "bo"), "rater", 1), (("ann", "ann"), "rater", 2)],
)
@pytest.mark.usefixtures("without_beam")
def test_editing_one_rating(raters, standardize, built):
    ratings = ratings_by(raters)
    options = {"ratings": write_tsv("ratings.tsv", ratings), "standardize": standardize}
    rebuilt(write_wmt_folder(), **options)
    assert rebuilt("txt", **options)["shards"] == {"built": 0, "reused": 2}
    before = os.stat("ratings.tsv")
    write_tsv("ratings.tsv", [ratings[0] | {"score": 99}, *ratings[1:]])
    os.utime("ratings.tsv", ns=(before.st_atime_ns, before.st_mtime_ns))
    summary = rebuilt("txt", **options)
    assert (summary["rebuilt"], summary["shards"]["reused"]) == ({"ratings changed": built}, 2 - built)


@pytest.mark.slow
@pytest.mark.usefixtures("without_beam")
def test_no_edit_of_mqm_files_leaves_a_stale_shard():
    generator, files = random.Random(0), {"ann": {}, "bo": {}, "cy": {}}
    for _ in range(25):
        rater = generator.choice(list(files))
        for _ in range(3):
            system, segment = generator.choice("ab"), generator.randrange(4)
            severity = generator.choice(["Minor", "Major", "Neutral", "Grave"])
            files[rater][system, segment] = error(system, segment, rater, f"<v>Wort</v> {segment}", "Style", severity)
        write_tsv(f"in/{rater}.tsv", [error("a", 9, rater, "Satz"), *files[rater].values()])
        standardize, weights = generator.choice([None, "rater"]), generator.choice([None, None, "major=9"])
        rebuilt("in", standardize=standardize, weights=weights, dedupe=True, max_reject_rate=1, max_shrink=1)


@pytest.mark.parametrize("spread", [False, True])
def test_the_transform_gives_the_same_dataset(monkeypatch, spread):
    write_tsv("in/ann.tsv", [error("a", segment, "ann", "<v>Wort</v>", "Style", "Major") for segment in (0, 1)])
    write_tsv("in/bo.tsv", [error("a", segment, "bo", "Wort") for segment in (1, 2)])
    build("in", "built", **OPTIONS)
    for module in (build_steps, shuffles) if spread else ():
        monkeypatch.setattr(module, "runs_in_process", lambda _: False)
    with open_job("in", "out", **OPTIONS) as job, beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | Survey(job) | ApplyRatings(job) | BuildShards(job) | Commit(job)
    assert data_bytes("out") == data_bytes("built")

    with open_job("in", "other", **OPTIONS) as job, pytest.raises(ConfigError, match="steps for ratings"):
        (beam.Pipeline("FnApiRunner") | Survey(job) | BuildShards(job) | Commit(job)).pipeline.run()
