"""Scores the systems of a WMT folder with a COMET checkpoint, and writes their ranking.

    python examples/score_with_comet.py WMT_FOLDER MODEL/checkpoints/model.ckpt -o ranking.tsv

It needs tercet's `comet` extra. `comet.download_model(NAME)` fetches a checkpoint and gives its path.
"""

import argparse
import tempfile
from typing import Any

import numpy as np
import torch
from comet import load_from_checkpoint
from comet.models import CometModel, UnifiedMetric

from pipeline import Split, build, open_dataset
from transforms import TercetError


def build_options(model: CometModel, has_references: bool) -> dict[str, Any]:
    """The options that give this model the inputs of its own `predict`."""
    options = {"tokenizer": model.hparams.pretrained_model, "max_len": model.encoder.max_positions}
    if not isinstance(model, UnifiedMetric):
        return options | {"layout": "separate", "input_format": "src-ref" if model.requires_references() else "src"}
    if model.requires_references():
        input_format = "ref"
    elif has_references and "ref" in model.hparams.input_segments:
        input_format = "all"
    else:
        input_format = "src"
    return options | {"layout": "comet", "input_format": input_format, "offsets": model.word_level}


@torch.inference_mode()
def score(model: CometModel, split: Split, batch_size: int) -> np.ndarray:
    scores = np.empty(len(split))
    for batch in split.batches(batch_size, group_by_length=True, form="comet"):
        inputs = model.transfer_batch_to_device(batch["inputs"], model.device, 0)
        scores[batch["index"]] = model.predict_step(inputs).scores.cpu().numpy()
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", help="holds sources/, references/ and system-outputs/")
    parser.add_argument("checkpoint")
    parser.add_argument("-o", "--out", default="ranking.tsv")
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--no-references", action="store_true", help="let a unified model score from sources alone")
    arguments = parser.parse_args()
    model = load_from_checkpoint(arguments.checkpoint).eval().to("cuda" if torch.cuda.is_available() else "cpu")
    options = build_options(model, has_references=not arguments.no_references)
    try:
        with tempfile.TemporaryDirectory() as dataset:
            counts = build(arguments.folder, dataset, **options)["counts"]
            split = open_dataset(dataset)["train"]
            split.export_scores(score(model, split, arguments.batch_size), "systems", arguments.out)
    except TercetError as error:
        parser.exit(error.exit_status, f"{parser.prog}: {error}\n")
    print(f"Scored {counts['written']:,} of {counts['read']:,} translations, and wrote {arguments.out}.")


if __name__ == "__main__":
    main()
