import copy
import pickle

import numpy as np
import pytest

from pipeline import build
from tests.support import GPT2, XLMR, read_split, triples, write_parquet
from transforms import ConfigError, Preprocessor

ONE = {"hyp": "a", "src": "b", "ref": "c", "score": 0.3, "lp": "en-de", "segment_id": 7, "raw_score": 80}


@pytest.fixture(scope="module")
def train():
    return Preprocessor(XLMR, mode="train")


def test_one_triple_and_a_change_of_format():
    prepare, given = Preprocessor(XLMR, max_len=512, input_format="src-ref", mode="train"), copy.deepcopy(ONE)
    result = prepare(given)
    assert given == ONE
    assert result.keys() == {"input_ids", "score"} and result["score"] == [0.3]
    assert result["input_ids"].dtype == np.int64
    assert result["input_ids"].tolist() == [[0, 10, 2, 2, 876, 2, 2, 501, 2]]
    prepare.change_input_format("ref")
    assert pickle.loads(pickle.dumps(prepare))(ONE)["input_ids"].tolist() == [[0, 10, 2, 2, 501, 2]]
    with pytest.raises(ConfigError, match="Did you mean 'src-ref'"):
        prepare.change_input_format("src_ref")
    assert prepare.input_format == "ref"


def test_eval_labels_padding_and_given_ids():
    prepare = Preprocessor(XLMR, pad_token_id=9, eos_token_id=7, input_format="src", mode="eval")
    result = prepare({name: [value, value] for name, value in ONE.items()} | {"hyp": np.array(["a a", ""])})
    assert result.pop("input_ids").tolist() == [[0, 10, 10, 2, 7, 876, 2], [0, 2, 7, 876, 2, 9, 9]]
    assert result == {"score": [0.3] * 2, "lp": ["en-de"] * 2, "segment_id": [7] * 2, "raw_score": [80.0] * 2}


def test_blank_text_is_encoded_and_no_rows_give_no_ids(train):
    assert train(ONE | {"src": " ", "ref": ""})["input_ids"].tolist() == [[0, 10, 2, 2, 2, 2, 2]]
    assert train({name: [] for name in ONE})["input_ids"].shape == (0, 0)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"score": ...}, KeyError, "'score' is missing: expected 2 values.* got 0"),
        ({"ref": ...}, ValueError, "'ref' is missing"),
        ({"hyp": ...}, ValueError, "'hyp' is missing"),
        ({"src": ["b"]}, ValueError, "'src' has 1 values, but 'hyp' has 2"),
        ({"score": [1, 2, 3]}, ValueError, "'score' has 3 values, but 'hyp' has 2"),
        ({"hyp": ["a", None]}, ValueError, "row 1 is rejected as missing_text"),
        ({"hyp": ["a", 5]}, ValueError, "row 1 is rejected as bad_record"),
        ({"src": ["\ud800", "b"]}, ValueError, "row 0 is rejected as invalid_utf8"),
        ({"ref": ["c", "c" * (2**20 + 1)]}, ValueError, "row 1 is rejected as oversized"),
        ({"score": [1, None]}, ValueError, "row 1 is rejected as missing_label"),
        ({"score": [1, float("nan")]}, ValueError, "row 1 is rejected as bad_score"),
        ({"score": ["1", "high"]}, ValueError, "row 1 is rejected as bad_score"),
        ({"score": [1, True]}, ValueError, "row 1 is rejected as bad_record"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_raises_rather_than_drop_a_row(train, changes, error, message):
    example = {name: [value, value] for name, value in ONE.items()} | changes
    with pytest.raises(error, match=message):
        train({name: value for name, value in example.items() if value is not ...})


def test_too_long_and_no_padding_token():
    with pytest.raises(ValueError, match="row 0 is rejected as too_long"):
        Preprocessor(XLMR, max_len=9, truncation="reject")(ONE | {"hyp": "a a"})
    with pytest.raises(ValueError, match="no padding token"):
        Preprocessor(GPT2, layout="metricx23")({"hyp": ["a", "a a"], "ref": ["c", "c"]})


def test_it_gives_a_builds_ids(tmp_path):
    rows = triples(100)
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", max_len=60)
    padded = Preprocessor(max_len=60)({name: [row[name] for row in rows] for name in rows[0]})["input_ids"]
    assert [row[row != 1].tolist() for row in padded] == read_split(tmp_path / "out")["input_ids"].to_pylist()
