"""The report's histograms."""

import random
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import build
from pipeline.publishing.report.histograms import length_histogram, score_histogram
from tests.publishing.pages import text_of
from tests.support import triples, write_parquet
from transforms.rows.outliers import distribution_of
from transforms.rows.statistics import _score_bins

GENERATOR = random.Random(0)
SCORES = {
    "standardized": [GENERATOR.gauss(0, 1) for _ in range(500)],
    "0 to 100": [GENERATOR.triangular(0, 100, 90) for _ in range(500)],
    "MQM, mostly perfect": [0] * 900 + [-0.1] * 60 + [-1] * 30 + [-5] * 9 + [-25],
    "0 or 1": [0] * 95 + [1] * 5,
    "a few": [0.1, 0.4, 0.5, 0.9],
}


def distribution(scores):
    return distribution_of(_score_bins(np.array(scores, float)))


def bars_of(scores):
    return score_histogram(distribution(scores), {"least": min(scores), "most": max(scores)})


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("outliers", [[-999], [9999], [-999, -999, 1e300]])
def test_outliers_get_bars_of_their_own_and_leave_the_others_alone(name, outliers):
    if name == "a few":
        outliers = outliers[:1]
    clean, dirty = bars_of(SCORES[name]), bars_of(SCORES[name] + outliers)
    assert sum(bar.rows for bar in dirty if bar.is_outlying) == len(outliers)
    assert [bar for bar in dirty if not bar.is_outlying] == clean


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_any_scores_fit_a_few_bars(scores):
    bars = bars_of(scores)
    assert len(bars) <= 68 and sum(bar.rows for bar in bars) == len(scores)


@given(st.lists(st.floats(1e-9, 1e6), min_size=1), st.sampled_from([1, -1]))
def test_the_median_is_within_two_percent(sizes, sign):
    scores = [sign * size for size in sizes]
    assert distribution(scores).median == pytest.approx(statistics.median(scores), rel=0.02)


@given(st.dictionaries(st.integers(0, 5000), st.integers(1, 99)))
def test_any_lengths_fit_a_few_bars(lengths):
    bars = length_histogram({str(length * 8): count for length, count in lengths.items()}, 512)
    assert len(bars) <= 65 and sum(bar.rows for bar in bars) == sum(lengths.values())


def test_the_page_prints_the_minimum_median_and_maximum(tmp_path, without_beam):
    rows = [row | {"score": place or -999} for place, row in enumerate(triples(101))]
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", mode="train")
    told = text_of(tmp_path / "out", "scores")
    assert "minimum -999, median about 50, maximum 100" in told
    assert "down to -999 1 0 to 2 1 2 to 4 2" in told and "1 of 101 scores lies far from the rest" in told
