"""The entry file of the Dataflow Flex Template. metadata.json describes its parameters.

The launcher passes each as --name=value, among Beam's options. It starts the job only once this process has ended.
"""

import argparse
import shlex
import sys

from pipeline import cli

PASSED_ON = ("recipe", "out", "date")


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in (*PASSED_ON, "inputs", "build_options"):
        parser.add_argument(f"--{name}", default="")
    given, beam_options = parser.parse_known_args(words)
    named = [f"--{name}={getattr(given, name)}" for name in PASSED_ON if getattr(given, name)]
    own = [*shlex.split(given.inputs), *shlex.split(given.build_options), *named]
    return cli.main(["build", *own, "--", *beam_options, "--no_wait_until_finish"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
