"""Trains a small translation metric on the CPU, and compares it with one that sees only lengths.

    tercet build DATA -o OUT --mode train --split train=0.9,validation=0.1
    python examples/train_metric.py OUT --predictions scores.npy
    tercet export OUT --split validation --scores scores.npy --to systems -o systems.tsv

It needs torch and scipy. The model has no pretraining: it shows the path from a dataset to correlations.
"""

import argparse
import sys
from typing import Any

import numpy as np
import torch
from scipy.stats import kendalltau, spearmanr

from pipeline import Split, open_dataset
from transforms import ConfigError, TercetError

WIDTH, BUCKETS = 32, 1 << 14  # Ids share embeddings, which keeps the table small.
LOADING: dict[str, Any] = {"group_by_length": True, "columns": ["segment_lengths"], "tensors": "torch"}


class Metric(torch.nn.Module):
    """Embeds each id with the set of segments that it occurs in, averages each segment, and regresses on that."""

    def __init__(self, segments: int) -> None:
        super().__init__()
        self.tokens = torch.nn.Embedding(BUCKETS, WIDTH)
        self.matches = torch.nn.Embedding(1 << segments, WIDTH)
        torch.nn.init.normal_(self.tokens.weight, std=0.01)
        self.head = torch.nn.Sequential(
            torch.nn.Linear(segments * (WIDTH + 1), 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)
        )

    def forward(self, batch: dict[str, Any]) -> torch.Tensor:
        ids, lengths = batch["input_ids"], torch.tensor(batch["segment_lengths"])
        ends, places = lengths.cumsum(1)[:, :, None], torch.arange(ids.shape[1])
        inside = ((places >= ends - lengths[:, :, None]) & (places < ends)).float()  # By row, segment and place.
        occurs = inside @ (ids[:, :, None] == ids[:, None, :]).float() > 0
        matches = (occurs.long() << torch.arange(lengths.shape[1])[:, None]).sum(1)
        means = inside @ (self.tokens(ids % BUCKETS) + self.matches(matches)) / lengths.clamp(min=1)[:, :, None]
        return self.head(torch.cat([means.flatten(1), lengths.log1p() - 3], 1))[:, 0]


def train(split: Split, epochs: int) -> Metric:
    torch.manual_seed(0)
    model = Metric(len(split[0]["segment_lengths"]))
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3, fused=True)
    for epoch in range(epochs):
        error = 0.0
        for batch in split.batches(max_tokens=8192, batch_size=64, seed=0, epoch=epoch, **LOADING):
            loss = torch.nn.functional.mse_loss(model(batch), batch["labels"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            error += loss.item() * len(batch["labels"])
        print(f"epoch {epoch + 1}: mean squared error {error / len(split):.3f}", file=sys.stderr)
    return model


@torch.no_grad()
def predict(model: Metric, split: Split) -> np.ndarray:
    predictions = torch.empty(len(split))
    for batch in split.batches(max_tokens=8192, **LOADING):
        predictions[batch["index"]] = model(batch)
    return predictions.numpy()


def length_baseline(training: Split, held_out: Split) -> np.ndarray:
    """A linear fit on the segments' log lengths, and on how far each is from the first."""

    def features(split: Split) -> np.ndarray:
        logs = np.log1p(split["full_lengths"])
        return np.column_stack([np.ones(len(logs)), logs, abs(logs[:, 1:] - logs[:, :1])])

    return features(held_out) @ np.linalg.lstsq(features(training), training["score"])[0]


def print_correlations(split: Split, contenders: dict[str, np.ndarray]) -> None:
    scores = np.array(split["score"])
    pairs = np.array(split["lp"] if "lp" in split.column_names else ["all"] * len(split), str)
    print(f"{'pair':<8}{'rows':>7}", *(f"{name + ' Spearman':>17}{'Kendall':>9}" for name in contenders))
    for pair in np.unique(pairs):
        own = pairs == pair
        if np.ptp(scores[own]) == 0:
            print(f"{pair:<8}{own.sum():>7}   too few different scores to rank")
            continue
        both = ((spearmanr(one[own], scores[own]), kendalltau(one[own], scores[own])) for one in contenders.values())
        print(f"{pair:<8}{own.sum():>7}", *(f"{rho.statistic:>17.3f}{tau.statistic:>9.3f}" for rho, tau in both))


def open_splits(out: str, validation: str) -> tuple[Split, Split]:
    dataset = open_dataset(out)
    recipe = dataset.manifest["recipe"]
    if recipe["mode"] == "inference" or not (dataset.get("train") and dataset.get(validation)):
        raise ConfigError(f"this needs scored rows in two splits: --mode train --split train=0.9,{validation}=0.1")
    if recipe["layout"] == "separate" or recipe["input_format"] == "mixed":
        raise ConfigError("this model reads one column of ids in one input format. Build with the default layout.")
    return dataset["train"], dataset[validation]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", metavar="OUT", help="the dataset's folder or URL")
    parser.add_argument("--validation", default="validation", metavar="SPLIT", help="the split to report on")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--predictions", metavar="FILE.npy", help="where to save that split's, for `tercet export`")
    arguments = parser.parse_args()
    try:
        training, held_out = open_splits(arguments.out, arguments.validation)
    except TercetError as error:
        parser.exit(error.exit_status, f"{parser.prog}: {error}\n")
    predictions = predict(train(training, arguments.epochs), held_out)
    if arguments.predictions:
        np.save(arguments.predictions, predictions)
    print_correlations(held_out, {"metric": predictions, "length": length_baseline(training, held_out)})


if __name__ == "__main__":
    main()
