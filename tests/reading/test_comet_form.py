"""`form="comet"`, as far as it can be tested without COMET. See tests/metrics for the rest."""

import pickle

import pytest

from pipeline import Collator, build, open_dataset
from tests.support import triples, write_parquet
from transforms import ConfigError

pytestmark = pytest.mark.usefixtures("without_beam")


def split_of(tmp_path, **options):
    rows = [row | {"spans": [{"start": 0, "end": 3, "severity": "minor"}]} for row in triples(6)]
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", quiet=True, **options)
    return open_dataset(tmp_path / "out")["train"]


@pytest.mark.parametrize(
    ("form", "options", "message"),
    [
        ("bleurt", {"layout": "comet"}, "form is 'comet' or None, not 'bleurt'"),
        ("comet", {"layout": "unite", "input_format": "all"}, "cannot use layout unite"),
        ("comet", {"layout": "comet"}, "input format src-ref.*--input-format all"),
        ("comet", {"layout": "comet", "input_format": "mixed"}, "input format mixed"),
        ("comet", {"layout": "separate", "input_format": "ref"}, "input format ref.*--input-format src-ref"),
    ],
)
def test_a_form_that_cannot_be_served_is_refused_at_once(tmp_path, form, options, message):
    split = split_of(tmp_path, **options)
    with pytest.raises(ConfigError, match=message):
        split.batches(2, form=form)
    with pytest.raises(ConfigError, match=message):
        Collator(tmp_path / "out", form=form)


@pytest.mark.slow
@pytest.mark.parametrize("key", ["label_ids", "mt_offsets"])
def test_a_model_that_asks_for_offsets_is_told_the_option(tmp_path, key):
    (only_pass,) = next(split_of(tmp_path, layout="comet", input_format="src").batches(2, form="comet"))["inputs"]
    with pytest.raises(ConfigError, match="built with --offsets"):
        only_pass[key]


@pytest.mark.slow
@pytest.mark.parametrize("labels", [True, False, "tokens"])
def test_the_collator_gives_the_inputs_of_batches(tmp_path, labels):
    def listed(batch):
        return [{name: part if name == "mt_offsets" else part.tolist() for name, part in one.items()} for one in batch]

    split = split_of(tmp_path, layout="comet", input_format="all", offsets=True, token_labels=True)
    expected = listed(next(split.batches(6, form="comet"))["inputs"])
    assert {label for row in expected[0]["label_ids"] for label in row} == {-1, 0, 1}
    collator = pickle.loads(pickle.dumps(Collator(split, form="comet", labels=labels)))
    for rows in (list(split), split.__getitems__(range(6))):
        assert listed(collator(rows)["inputs"]) == expected
