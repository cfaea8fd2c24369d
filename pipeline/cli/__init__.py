"""The `tercet` command."""

import argparse
import gc
import importlib
import signal
import sys
import threading
from collections.abc import Sequence
from typing import Any, NoReturn

import pipeline
from pipeline.display import say, visible

COMMANDS = {
    "build": "turn translation-evaluation data into a dataset of token ids",
    "inspect": "show a dataset's summary, one of its rows, or its rejects",
    "verify": "check a dataset's files against its manifest",
    "export": "write a dataset's texts as COMET's CSV or MetricX's JSON Lines",
}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        name = words[0] if words and words[0] in COMMANDS else _overview().parse_args(words[:1]).command
        return _run_command(name, words[1:])
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        print("tercet: interrupted.", file=sys.stderr)
        return INTERRUPTED


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tercet", description="Exact token-id datasets for learned translation metrics.")
    parser.add_argument("--version", action="version", version=f"tercet {pipeline.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, about in COMMANDS.items():
        commands.add_parser(name, help=about)
    return parser


def _run_command(name: str, words: list[str]) -> int:
    from transforms.errors import TercetError

    command = importlib.import_module(f"pipeline.cli.{name}")
    parser = _Parser(f"tercet {name}", description=command.__doc__, allow_abbrev=False)
    command.add_arguments(parser)
    cut = words.index("--") if name == "build" and "--" in words else len(words)
    arguments = parser.parse_intermixed_args(words[:cut])
    if words[cut + 1 :]:
        arguments.beam_options = words[cut + 1 :]
    try:
        command.run(arguments)
    except BrokenPipeError:  # Whatever read our output has seen enough.
        return 0
    except (TercetError, OSError) as error:
        say(f"tercet: {visible(' '.join(str(error).splitlines()))}", sys.stderr)
        return getattr(error, "exit_status", 1)
    return 0


class _StoreOnce(argparse.Action):
    """By itself, argparse keeps an option's last value and drops the others in silence."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, option: str | None = None) -> None:
        earlier = getattr(namespace, self.dest, None)
        if option and earlier not in (None, value):
            parser.error(f"{option} takes one value, but is given both {earlier!r} and {value!r}")
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for name in (None, "store"):
            self.register("action", name, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"tercet: {message}. See `{self.prog} --help`.\n")


def _interrupt_again(unraisable: Any) -> None:
    """Python drops a Ctrl-C that lands in a destructor, and the build would go on to publish."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(unraisable)


def run() -> NoReturn:
    """The process's entry point."""
    # Importing Beam makes a great many objects that stay. Scanning them, and freeing them at exit, is wasted time.
    gc.set_threshold(200_000, 50, 50)
    sys.unraisablehook = _interrupt_again
    status = main()
    gc.freeze()
    sys.exit(status)
