"""`PrepareTriples`: the preparation of a build, as a step in your own Beam pipeline."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, cast

import apache_beam as beam
import pyarrow as pa
from apache_beam.metrics import Metrics
from apache_beam.typehints import with_input_types
from apache_beam.typehints.typehints import is_consistent_with, normalize

from transforms.elements import prepare_elements
from transforms.encoders.loading import Tokenizer
from transforms.fields import parse_columns
from transforms.options import option_error, refuse_unknown
from transforms.prepare import preparer_for
from transforms.recipe import Recipe
from transforms.rows.statistics import LEFT_OUT, Stats

VALID, REJECTS = "valid", "rejects"
NAMESPACE = "tercet"
BATCH_ROWS = 4096
BATCHES = beam.typehints.Union[pa.RecordBatch, pa.Table]
ROWS = normalize(Mapping[Any, Any])
IN_PROCESS_RUNNERS = ("DirectRunner", "FnApiRunner", "SwitchingDirectRunner", "BundleBasedDirectRunner")


# None is admitted because Beam still calls elements optional after a `Filter` has taken the Nones out.
@with_input_types(beam.typehints.Union[BATCHES, ROWS, None])
class PrepareTriples(beam.PTransform):
    """Validates and tokenizes RecordBatches, or rows as dicts, into the outputs `.valid` and `.rejects`.

    Elements come out in the form they went in. The options are a build's, up to `split`, which adds a column of that
    name. Counters in the namespace "tercet" are `read`, `written`, `rejected`, `truncated` and `rejected_<reason>`.
    """

    def __init__(self, tokenizer: Any = None, *, column: Any = (), **options: Any) -> None:
        super().__init__()
        refuse_unknown(options, Recipe.names())
        self.recipe = Recipe(tokenizer=tokenizer, **options)
        with option_error("column"):
            self._chosen = parse_columns(column)
        self.tokenizer = self.recipe.find_tokenizer()
        preparer_for(self.recipe, self.tokenizer)  # So that what cannot work is refused before the job starts.
        if self.tokenizer.note:
            warnings.warn(self.tokenizer.note, stacklevel=2)

    def expand(self, elements: beam.PCollection) -> Any:
        tokenizer = self.tokenizer if runs_in_process(elements.pipeline) else self.tokenizer.portable()
        prepare = _PrepareFn(self.recipe, tokenizer, self._chosen)
        output_type = _output_type(elements.element_type)
        step = beam.ParDo(prepare).with_output_types(output_type).with_outputs(REJECTS, main=VALID)
        outputs = elements | "Batch" >> batched() | "Prepare" >> step
        for tag in (VALID, REJECTS):
            outputs[tag].element_type = output_type
        return outputs


def _output_type(input_type: Any) -> Any:
    """Never a union of the two forms, or Beam would refuse a next step that takes only the one that it will get."""
    takes_batches = is_consistent_with(input_type, BATCHES)
    takes_rows = is_consistent_with(input_type, ROWS)
    if takes_batches == takes_rows:
        return beam.typehints.Any
    return pa.RecordBatch if takes_batches else beam.typehints.Dict[str, beam.typehints.Any]


def runs_in_process(pipeline: beam.Pipeline) -> bool:
    return type(pipeline.runner).__name__ in IN_PROCESS_RUNNERS


def add_to_counters(counts: Mapping[str, int]) -> None:
    """A runner that has no metrics, such as Dask's, ignores them."""
    for name, count in counts.items():
        Metrics.counter(NAMESPACE, name).inc(count)


def count_rows(figures: Stats) -> None:
    counts = cast(dict[str, int], dict(figures["counts"]))
    counts = {name: number for name, number in counts.items() if number or name not in LEFT_OUT}
    add_to_counters(counts | {f"rejected_{reason}": count for reason, count in figures.get("reasons", {}).items()})


def batched() -> beam.PTransform:
    """Dict rows in lists of thousands. A RecordBatch is not held back."""

    def size(element: Any) -> int:
        return 1 if isinstance(element, Mapping) else BATCH_ROWS

    return beam.BatchElements(BATCH_ROWS, BATCH_ROWS, element_size_fn=size, record_metrics=False)


class _PrepareFn(beam.DoFn):
    def __init__(self, recipe: Recipe, tokenizer: Tokenizer, chosen: Mapping[str, str]) -> None:
        self._recipe, self._tokenizer, self._chosen = recipe, tokenizer, chosen

    def setup(self) -> None:
        self._preparer = preparer_for(self._recipe, self._tokenizer)

    def process(self, elements: Any) -> Iterator[Any]:
        for outputs in prepare_elements(elements, self._preparer, self._chosen):
            count_rows(outputs.figures)
            yield from outputs.valid
            yield from (beam.pvalue.TaggedOutput(REJECTS, rejects) for rejects in outputs.rejects)
