"""Reading inputs and writing a dataset, as steps around `PrepareTriples` in your own Beam pipeline."""

from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from pipeline.config.configure import SHARED_KEYS, configure
from pipeline.config.options import Settings, request_key
from pipeline.format.workspace import REJECTS, Workspace
from pipeline.planning.header import make_header
from pipeline.planning.plan import Piece, make_plan
from pipeline.planning.survey import blaming
from pipeline.sources.text.decimals import require_clear_scores
from pipeline.storage import absolute
from pipeline.workers.own_rows import LooseWriter, commit_loose, read_piece
from transforms.beam import VALID, PrepareTriples, batched
from transforms.fields import SCORES
from transforms.options import refuse_unknown

GATES = ("max_reject_rate", "max_truncated_rate", "max_unknown_rate", "min_rows", "max_shrink")


class ReadShards(beam.PTransform):
    """Reads what a build reads, as RecordBatches with the standard field names and `origin_*` columns.

    The options are a build's input options, with `date`. Give it the `input_format` and `mode` of the
    `PrepareTriples` that follows, and it judges columns and records as a build would.
    """

    def __init__(self, inputs: Any = None, **options: Any) -> None:
        super().__init__()
        refuse_unknown(options, [*SHARED_KEYS, "date", "input_format", "mode"])
        config = configure({"input_format": "mixed", **options, "paths": inputs, "keep_text": True, "dry_run": True})
        self._recipe, self._plan = config.recipe, make_plan(config, {})
        for one in self._plan.inputs if "mode" not in options else ():  # A later step may need the scores.
            with blaming(one.source):
                require_clear_scores(one.survey.how, SCORES)

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        pieces = [Piece(one, part) for one in self._plan.inputs for part in one.survey.parts]
        return (
            start | "Plan" >> beam.Create(pieces) | "Read" >> beam.FlatMap(read_piece, self._recipe, self._plan.schema)
        )


class WriteDataset(beam.PTransform):
    """Publishes what `prepare` gave as a dataset, with a build's manifest, gates and atomic commit.

    Its input is that transform's result, or a dict of "valid" and "rejects" PCollections. Its output is the summary.
    """

    def __init__(self, out: Any, prepare: PrepareTriples, **options: Any) -> None:
        super().__init__()
        refuse_unknown(options, ["output_type", *GATES])
        # It cannot tell whether the steps before it are the published build's, so by default any shrinking passes.
        self._settings, self._recipe = Settings(out=out, **{"max_shrink": 1, **options}), prepare.recipe
        self._workspace = Workspace(absolute(out))
        self._workspace.check_is_ours()
        request = request_key([], prepare.recipe, self._settings)
        self._header = make_header(prepare.recipe, self._settings, prepare.tokenizer, request)

    def _extract_input_pvalues(self, outputs: Any) -> tuple[Any, Mapping[str, Any]]:
        named = {name: outputs[name] for name in (VALID, REJECTS)}
        return named, named

    def expand(self, outputs: Any) -> beam.PCollection:
        shared = self._workspace, self._recipe, self._settings, self._header
        receipts = [
            elements | f"Batch {name}" >> batched() | f"Write {name}" >> beam.ParDo(_Write(name == REJECTS, *shared))
            for name, elements in outputs.items()
        ]
        # The empty receipt makes the commit run, and so the gates, even if no row arrives.
        receipts.append(outputs[VALID].pipeline | "Begin" >> beam.Create([(0, {"files": [], "inputs": {}})]))
        return (
            receipts
            | "Flatten" >> beam.Flatten()
            | "Gather receipts" >> beam.GroupByKey()
            | "Commit" >> beam.Map(lambda gathered: commit_loose(*shared, gathered[1]))
        )


class _Write(beam.DoFn):
    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def start_bundle(self) -> None:
        self._writer = LooseWriter(*self._arguments)

    def process(self, elements: Any) -> None:
        self._writer.write(elements)

    def finish_bundle(self) -> Iterator[Any]:
        yield GlobalWindows.windowed_value((0, self._writer.finish()))
