"""Chooses a Beam runner and runs a build's graph on it."""

import logging
from dataclasses import dataclass
from typing import Any

from pipeline.options import Config

# DirectRunner would first download Prism, and FnApiRunner's other modes listen on every interface.
LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"


@dataclass(frozen=True)
class Runner:
    options: tuple[str, ...] = ()
    in_process: bool = True  # If not, tasks are spread over workers, who are sent the tokenizer's files.
    detached: bool = False  # Whether to return once the job is submitted.

    def run(self, transform: Any) -> dict[str, Any]:
        """Run or submit the graph. Returns what the summary should say about the job."""
        import apache_beam as beam
        from apache_beam.options.pipeline_options import PipelineOptions

        with beam.Pipeline(LOCAL_RUNNER, PipelineOptions(list(self.options))) as pipeline:
            pipeline | "tercet" >> transform
        return {}


def choose_runner(config: Config) -> Runner:
    """Raises `ConfigError` for a choice that cannot work."""
    return Runner(config.beam_options)


def import_beam() -> None:
    """Import Beam without its warning about BigQuery clients, which also sets up the root logger."""
    root, silencer = logging.getLogger(), logging.NullHandler()
    root.addHandler(silencer)
    try:
        import apache_beam  # noqa: F401
    finally:
        root.removeHandler(silencer)
