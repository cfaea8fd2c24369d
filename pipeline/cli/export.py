"""Write the texts of a dataset built with --keep-text as COMET's CSV or MetricX's JSON Lines."""

import argparse
import sys

from pipeline.reading.export import TARGETS, export, left_out_marks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="OUT", help="the dataset's folder or URL")
    parser.add_argument("--to", required=True, choices=TARGETS, help="the tool that will read the file")
    parser.add_argument("--out", "-o", required=True, metavar="FILE", help="the file or URL to write")
    parser.add_argument("--split", metavar="NAME", help="the split to export, if there are several")


def run(arguments: argparse.Namespace) -> None:
    rows = export(arguments.dataset, arguments.to, arguments.out, arguments.split)
    print(f"Wrote {rows:,} rows to {arguments.out}.", file=sys.stderr)
    if left_out := left_out_marks(arguments.dataset):
        print(
            f"note: left out, since {arguments.to}'s files have no place for them: {', '.join(left_out)}.",
            file=sys.stderr,
        )
