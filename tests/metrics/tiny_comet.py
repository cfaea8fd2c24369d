"""Models of unbabel-comet with real tokenizers and tiny random weights."""

import pytorch_lightning
import torch
import yaml
from comet import models
from transformers import AutoConfig, AutoTokenizer

from tests.support import XLMR, triples


def save_encoder(folder, name=XLMR):
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    # Large weights, so that every id has a say in the score.
    AutoConfig.from_pretrained(name, initializer_range=0.5, **sizes).save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    return folder


def tiny_model(kind, encoder, encoder_model="XLM-RoBERTa", **options):
    if kind in ("UnifiedMetric", "XCOMETMetric"):
        options["word_layer"] = 1
    torch.manual_seed(0)
    model = getattr(models, kind)(
        encoder_model=encoder_model,
        pretrained_model=str(encoder),
        load_pretrained_weights=False,
        hidden_sizes=[8],
        nr_frozen_epochs=0,
        **options,
    )
    model.eval()
    if kind == "XCOMETMetric":
        _even_out_labels(model)
    return model


@torch.no_grad()
def _even_out_labels(model):
    """Random weights favour one label for every token, which makes no spans."""
    (inputs,) = model.prepare_sample([{"mt": row["hyp"], "src": row["src"]} for row in triples(4)], stage="predict")
    model.hidden2tag.bias -= model(**inputs).logits[inputs["label_ids"] == 0].mean(dim=0)


def save_checkpoint(model, folder):
    """Laid out like a published model. Gives the path that `load_from_checkpoint` takes."""
    path = folder / "checkpoints/model.ckpt"
    path.parent.mkdir(parents=True)
    saved = {"state_dict": model.state_dict(), "hyper_parameters": dict(model.hparams)}
    torch.save(saved | {"pytorch-lightning_version": pytorch_lightning.__version__}, path)
    (folder / "hparams.yaml").write_text(yaml.safe_dump(dict(model.hparams)))
    return path
