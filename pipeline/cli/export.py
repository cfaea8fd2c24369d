"""Write a dataset's texts as COMET's CSV or MetricX's JSON Lines, or a model's scores by segment or by system."""

import argparse
import sys

from pipeline.display import visible
from pipeline.reading.export import TARGETS, export, left_out_marks, open_one_split
from pipeline.reading.scores.export import KINDS
from transforms.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="OUT", help="the dataset's folder or URL")
    parser.add_argument(
        "--to", required=True, choices=[*TARGETS, *KINDS], help="the tool that will read the texts, or a kind of scores"
    )
    parser.add_argument(
        "--out", "-o", required=True, metavar="PATH", help="the file or URL to write; for mt-metrics-eval, a folder"
    )
    parser.add_argument("--split", metavar="NAME", help="the split to export, if there are several")
    parser.add_argument("--scores", metavar="FILE", help="a score for each row of the split: .npy, or a number a line")
    parser.add_argument("--name", metavar="NAME", help="the metric's name, for mt-metrics-eval")
    parser.add_argument("--lower-is-better", action="store_true", help="the scores count errors, as MetricX's do")


def run(arguments: argparse.Namespace) -> None:
    if arguments.to in KINDS:
        _export_scores(arguments)
    else:
        _export_texts(arguments)


def _export_scores(arguments: argparse.Namespace) -> None:
    if not arguments.scores:
        raise ConfigError(f"--to {arguments.to} needs a model's scores. Give them with --scores FILE.")
    split = open_one_split(arguments.dataset, arguments.split)
    files = split.export_scores(
        arguments.scores, arguments.to, arguments.out, name=arguments.name, lower_is_better=arguments.lower_is_better
    )
    lines = [f"Wrote {len(table):,} rows to {path}." for path, table in files.tables.items()]
    lines += [f"note: {note}" for note in files.notes]
    print("\n".join(map(visible, lines)), file=sys.stderr)


def _export_texts(arguments: argparse.Namespace) -> None:
    if arguments.scores or arguments.name or arguments.lower_is_better:
        raise ConfigError(
            f"--to {arguments.to} writes texts. --scores, --name and --lower-is-better go with --to {'|'.join(KINDS)}."
        )
    rows = export(arguments.dataset, arguments.to, arguments.out, arguments.split)
    print(f"Wrote {rows:,} rows to {arguments.out}.", file=sys.stderr)
    if left_out := left_out_marks(arguments.dataset):
        print(
            f"note: left out, since {arguments.to}'s files have no place for them: {', '.join(left_out)}.",
            file=sys.stderr,
        )
