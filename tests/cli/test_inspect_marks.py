"""The marked errors that `tercet inspect --row` shows."""

import json

import pytest

from pipeline import build
from pipeline.reading.inspection import segments
from tests.support import T5, write_parquet
from transforms.errors import TercetError

pytestmark = pytest.mark.usefixtures("without_beam")
HYP = "Wir warten auf das Brot im Regen"
SPANS = [
    {"start": 4, "end": 10, "severity": "Minor", "category": "Style\x1b[2J", "rater": "ada\n"},
    {"start": 19, "end": 23, "severity": "critical", "category": None, "rater": None},
    {"start": 32, "end": 32, "severity": "major", "category": "Omission", "rater": "bo"},
]


@pytest.fixture
def inspect(tercet, tmp_path):
    """Builds a row for each value of `spans`, and gives each row's lines and `marks`."""

    def run(*spans, hyp=HYP, **options):
        rows = [{"src": "We wait", "hyp": hyp, "spans": own} for own in spans]
        build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", input_format="src", **options)
        found = []
        for row in range(len(rows)):
            words = ("inspect", tmp_path / "out", "--row", row)
            found.append((tercet(*words).out, json.loads(tercet(*words, "--json").out)["marks"]))
        return found

    return run


@pytest.mark.parametrize("layout", [{}, {"layout": "separate"}, {"layout": "metricx24", "tokenizer": T5}], ids=str)
@pytest.mark.parametrize(
    ("options", "source"), [({"keep_text": True}, "hyp"), ({"offsets": True}, "offsets"), ({}, "decoded")]
)
def test_spans_and_labels(inspect, layout, options, source):
    ((shown, marks),) = inspect(SPANS, token_labels=True, **layout, **options)
    assert (marks["text"], marks["text_from"]) == (HYP, source)
    assert [span["text"] for span in marks["spans"]] == ["warten", "Brot", ""]
    assert marks["spans"][0] == SPANS[0] | {"severity": "minor", "text": "warten"}
    for label, text in ((1, "warten"), (3, "Brot")):
        assert "".join(token["text"] for token in marks["tokens"] if token["label"] == label) == text
    assert '  minor       4-10  "warten"  Style\\x1b[2J  by ada\\n\n' in shown and "\x1b" not in shown
    assert "32-32  (an omission)" in shown and "3 critical  Bro" in shown
    assert ("--keep-text" in shown) == (source != "hyp")


def test_offsets_find_an_error_in_a_text_that_the_tokenizer_changes(inspect):
    ((_, marks),) = inspect([SPANS[1]], hyp="Wir…" + " " * 15 + "Brot da", token_labels=True, offsets=True)
    assert marks["spans"][0]["text"] == "Brot"


@pytest.mark.parametrize("offsets", [False, True])
def test_an_error_that_was_cut_off_has_no_text(inspect, offsets):
    ((_, marks),) = inspect(SPANS, token_labels=True, offsets=offsets, layout="separate", max_len=6)
    assert [span["text"] for span in marks["spans"]] == ["warten", None, ""]


def test_no_errors_differs_from_no_rating(inspect):
    _, (clean, marks), (unrated, _) = inspect(SPANS, [], None, column={"spans": "spans"})
    assert "errors: 0 marked" in clean and "errors: not rated" in unrated
    assert (marks["spans"], marks["tokens"]) == ([], None)


def test_without_the_tokenizer(inspect, monkeypatch):
    def gone(_):
        raise TercetError("it is gone")

    monkeypatch.setattr(segments, "encoder_of", gone)
    ((shown, marks),) = inspect(SPANS, token_labels=True)
    assert [span["text"] for span in marks["spans"]] == [None, None, ""]
    (critical,) = (token for token in marks["tokens"] if token["label"] == 3)
    assert f"3 critical  {critical['id']}\n" in shown


def test_an_inputs_own_column_of_that_name_is_shown_as_it_is(inspect):
    ((shown, marks),) = inspect("two lanes")
    assert marks is None and "two lanes" in shown
