"""The `tercet` command. Each subcommand is a module with `add_arguments` and `run`, listed in `entry.COMMANDS`."""

from pipeline.cli.entry import main, run

__all__ = ["main", "run"]
