"""Turn translation-evaluation data into a dataset of token ids."""

import argparse
import dataclasses
import json
import sys

from pipeline.builder import build
from pipeline.cli.summary_lines import describe_summary, warning_lines
from pipeline.config.options import Settings
from pipeline.display import say, visible
from pipeline.publishing.summary import Summary
from pipeline.sources.options import Input
from transforms.errors import GateError
from transforms.options import boolean, flag_name
from transforms.recipe import Recipe

GROUPS = {"input": Input, "rows": Recipe, "output": Settings}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "tercet build [INPUT ...] -o OUT [options] [-- BEAM_OPTIONS]"
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help="a file, folder, glob or URL (gs://, s3://); {name} in a glob becomes a column",
    )
    parser.add_argument("--recipe", metavar="FILE", help="a TOML file of options and inputs, which options override")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON on standard output")
    parser.add_argument("--quiet", "-q", action="store_true", help="print only warnings and errors")
    for title, declared in GROUPS.items():
        group = parser.add_argument_group(title)
        for field in dataclasses.fields(declared):
            names, about = [flag_name(field.name), *["-o"] * (field.name == "out")], field.metadata
            text = about["help"] + (f" (default: {field.default})" if isinstance(field.default, str) else "")
            if about["parse"] is boolean:
                group.add_argument(*names, action=argparse.BooleanOptionalAction, help=text)
            elif about["repeat"] and about["metavar"].endswith("..."):
                group.add_argument(*names, action="extend", nargs="+", metavar=about["metavar"][:-3], help=text)
            elif about["metavar"]:
                group.add_argument(
                    *names, action="append" if about["repeat"] else "store", metavar=about["metavar"], help=text
                )


def run(arguments: argparse.Namespace) -> None:
    options = dict(vars(arguments))
    as_json, inputs = options.pop("json"), options.pop("inputs")
    try:
        summary = build(inputs or None, **options)
    except GateError as error:
        if as_json and error.summary:
            say(json.dumps(error.summary), sys.stdout)
        raise
    if as_json:
        say(json.dumps(summary), sys.stdout)
        _warn(summary)
    elif summary.get("dry_run"):
        say(describe_summary(summary), sys.stdout)
    elif arguments.quiet:
        _warn(summary)
    else:
        say(describe_summary(summary), sys.stderr)


def _warn(summary: Summary) -> None:
    for line in warning_lines(summary):
        say(visible(line), sys.stderr)
