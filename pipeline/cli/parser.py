"""The parser of a subcommand's arguments."""

import argparse
from typing import Any, NoReturn


class _StoreOnce(argparse.Action):
    """By itself, argparse keeps an option's last value and drops the others in silence."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, option: str | None = None) -> None:
        earlier = getattr(namespace, self.dest, None)
        if option and earlier not in (None, value):
            parser.error(f"{option} takes one value, but is given both {earlier!r} and {value!r}")
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for name in (None, "store"):
            self.register("action", name, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"tercet: {message}. See `{self.prog} --help`.\n")
