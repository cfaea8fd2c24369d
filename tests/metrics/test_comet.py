"""Beside the real unbabel-comet: its models give from our batches what they give from texts."""

import csv
import functools
import runpy
import sys

import pytest

from pipeline import Collator, build, open_dataset
from tests.support import BERT, ROOT, only_lowest, triples, write_parquet

pytestmark = [only_lowest, pytest.mark.usefixtures("without_beam")]

SPANS = [{"start": 2, "end": 9, "severity": "major"}]
ROWS = triples(12)
for place, long_texts in {0: ["hyp"], 3: ["src"], 6: ["ref"], 9: ["hyp", "src", "ref"]}.items():
    ROWS[place] |= {text: (ROWS[place][text] + " ") * 50 for text in long_texts}
ROWS[1] |= {"hyp": " 雨が  ﬁel 🌧 ｒａｉｎ\u00a0½ ", "src": "rain "}
ROWS[2] |= {"hyp": ""}
ROWS[4] |= {"hyp": "Regen " * 250, "src": "rain " * 259}  # One id too long for its pass.

SEPARATE, UNIFIED = {"layout": "separate"}, {"layout": "comet", "input_format": "all"}
# The model, the texts that COMET is given beside the translation, and the options of the build.
CASES = {
    "regression": ("RegressionMetric", ("src", "ref"), SEPARATE),
    "referenceless": ("ReferencelessRegression", ("src",), SEPARATE | {"input_format": "src"}),
    "unified": ("UnifiedMetric", ("src", "ref"), UNIFIED),
    "unified-src": ("UnifiedMetric", ("src",), UNIFIED | {"input_format": "src"}),
    "unified-ref": ("UnifiedMetric", ("ref",), UNIFIED | {"input_format": "ref"}),
    "xcomet": ("XCOMETMetric", ("src", "ref"), UNIFIED | {"offsets": True}),
    "xcomet-src": ("XCOMETMetric", ("src",), UNIFIED | {"input_format": "src", "offsets": True}),
}


@pytest.fixture(scope="module")
def model_of(tmp_path_factory):
    from tests.metrics.tiny_comet import save_encoder, tiny_model

    encoder = save_encoder(tmp_path_factory.mktemp("encoder"))
    return functools.cache(lambda kind: tiny_model(kind, encoder))


def split_of(tmp_path, rows, **options):
    build(write_parquet(tmp_path / "in.parquet", rows), tmp_path / "out", quiet=True, **options)
    return open_dataset(tmp_path / "out")["train"]


def samples_of(rows, texts):
    return [{"mt": row["hyp"]} | {text: row[text] for text in texts} for row in rows]


def comparable(inputs):
    if isinstance(inputs, tuple):
        return tuple(map(comparable, inputs))
    return {name: part if isinstance(part, list) else (part.dtype, part.tolist()) for name, part in inputs.items()}


@pytest.mark.parametrize(("kind", "texts", "options"), CASES.values(), ids=CASES)
def test_inputs_scores_and_spans_are_comets_own(tmp_path, model_of, kind, texts, options):
    import torch
    from comet.models.utils import flatten_metadata

    model, samples, split = model_of(kind).eval(), samples_of(ROWS, texts), split_of(tmp_path, ROWS, **options)
    assert 3 <= sum(split["truncated"]) < len(ROWS)
    predictions = []
    for batch in split.batches(4, form="comet"):
        prepared = model.prepare_sample([samples[index] for index in batch["index"]], stage="predict")
        assert comparable(batch["inputs"]) == comparable(prepared)
        with torch.inference_mode():
            predictions.append(model.predict_step(batch["inputs"]))

    # The same batches, since padding changes the last digits of a score.
    expected = model.predict(samples, batch_size=4, gpus=0, progress_bar=False, length_batching=False)
    assert torch.cat([one.scores for one in predictions]).tolist() == expected.scores
    assert len(set(expected.scores)) > len(ROWS) / 2
    if "metadata" in expected:
        assert flatten_metadata([one.metadata for one in predictions]) == expected.metadata
    if kind == "XCOMETMetric":
        assert sum(map(len, expected.metadata.error_spans)) > 5


@pytest.mark.parametrize("case", ["regression", "xcomet"])
def test_context_that_is_joined_with_a_special_token(tmp_path, model_of, case):
    kind, texts, options = CASES[case]
    rows = [row | {text: f"Rain. </s> {row[text]}" for text in ("hyp", *texts)} for row in triples(4)]
    batch = next(split_of(tmp_path, rows, special_tokens="ids", **options).batches(4, form="comet"))
    assert comparable(batch["inputs"]) == comparable(model_of(kind).prepare_sample(samples_of(rows, texts), "predict"))


def test_a_unified_model_on_bert_gets_its_token_types(tmp_path):
    from tests.metrics.tiny_comet import save_encoder, tiny_model

    model = tiny_model("UnifiedMetric", save_encoder(tmp_path / "encoder", BERT), "BERT")
    split = split_of(tmp_path, ROWS, tokenizer=BERT, max_len=model.encoder.max_positions, **UNIFIED)
    expected = model.prepare_sample(samples_of(ROWS, ("src", "ref")), "predict")
    assert "token_type_ids" in expected[0]
    assert comparable(next(split.batches(len(ROWS), form="comet"))["inputs"]) == comparable(expected)


@pytest.mark.parametrize("case", ["regression", "referenceless", "unified", "xcomet"])
def test_a_training_step(tmp_path, monkeypatch, model_of, case):
    import torch
    from comet.models.utils import Target

    monkeypatch.setattr(torch.Tensor, "cuda", lambda tensor: tensor)  # COMET moves token labels to a GPU.
    kind, _, options = CASES[case]
    rows = [row | {"spans": SPANS} for row in triples(4)]
    model, split = model_of(kind).eval(), split_of(tmp_path, rows, mode="train", token_labels=True, **options)
    monkeypatch.setattr(model, "log", lambda *_, **__: None)  # It needs a running Trainer.
    batch = next(iter(torch.utils.data.DataLoader(split, batch_size=4, collate_fn=Collator(split, form="comet"))))
    target = Target(score=batch["labels"])
    if case == "xcomet":
        labels = batch["inputs"][0]["label_ids"]
        target["mt_length"] = (labels != -1).sum(dim=1)
        target["labels"] = labels[:, : target.mt_length.max()]
        expected = model.encoder.prepare_sample([row["hyp"] for row in rows], True, [SPANS] * 4)
        assert target.labels.tolist() == expected["label_ids"].tolist()

    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    loss = model.training_step((batch["inputs"], target), 0)
    loss.backward()
    optimizer.step()
    assert model.training_step((batch["inputs"], target), 1) < loss


@pytest.mark.parametrize(("case", "words"), [("regression", []), ("xcomet", []), ("unified-src", ["--no-references"])])
def test_the_example_ranks_systems_as_comet_does(tmp_path, monkeypatch, model_of, case, words):
    from tests.metrics.tiny_comet import save_checkpoint

    kind, texts, _ = CASES[case]
    rows = triples(15, systems=3)
    systems = {f"system{place}": rows[place::3] for place in range(3)}
    files = {"sources/en-de.txt": ("src", rows[::3]), "references/en-de.refA.txt": ("ref", rows[::3])}
    files |= {f"system-outputs/en-de/{name}.txt": ("hyp", own) for name, own in systems.items()}
    for name, (text, own) in files.items():
        path = tmp_path / "txt" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(row[text] + "\n" for row in own))

    model, ranking = model_of(kind), tmp_path / "ranking.tsv"
    words = [tmp_path / "txt", save_checkpoint(model, tmp_path / "model"), "-o", ranking, *words]
    monkeypatch.setattr(sys, "argv", ["score_with_comet.py", *map(str, words)])
    runpy.run_path(str(ROOT / "examples/score_with_comet.py"), run_name="__main__")

    expected = {
        name: model.predict(samples_of(own, texts), gpus=0, progress_bar=False).system_score
        for name, own in systems.items()
    }
    found = {
        row["system"]: float(row["score"]) for row in csv.DictReader(ranking.read_text().splitlines(), delimiter="\t")
    }
    assert found == pytest.approx(expected, abs=1e-6)
    assert list(found) == sorted(expected, key=expected.get, reverse=True)
