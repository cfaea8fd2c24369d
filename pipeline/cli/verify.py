"""Check a dataset's files against the checksums and counts in its manifest."""

import argparse
import sys

from pipeline.reading.verify import verify


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the dataset's folder or URL")


def run(arguments: argparse.Namespace) -> None:
    files, rows = verify(arguments.out)
    print(f"{arguments.out} is whole: {files:,} files and {rows:,} rows match its manifest.", file=sys.stderr)
