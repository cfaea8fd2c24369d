"""The two ways in which a build's elements move between workers."""

from collections.abc import Iterable
from typing import TypeVar

import apache_beam as beam

from pipeline.planning.plan import Plan
from transforms.beam import runs_in_process

T = TypeVar("T")


@beam.typehints.with_input_types(Plan)
@beam.typehints.with_output_types(Plan)
class Spread(beam.PTransform):
    """From a whole plan to a share for each task. In one process it stays whole, for the thread pool to share out."""

    def expand(self, plan: beam.PCollection) -> beam.PCollection:
        if runs_in_process(plan.pipeline):
            return plan
        # Not a Reshuffle, which Dask ignores. A runner may repeat a step and mix the results, so keys never vary.
        return plan | beam.FlatMap(_numbered_shares) | beam.GroupByKey() | beam.FlatMap(_shares)


@beam.typehints.with_input_types(T)
@beam.typehints.with_output_types(Iterable[T])  # type: ignore[valid-type]
class Gather(beam.PTransform):
    """All the elements as one. `are_one` says that there is only one already, which spares a shuffle."""

    def __init__(self, are_one: bool) -> None:
        super().__init__()
        self._are_one = are_one

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        if self._are_one:
            return elements | beam.Map(_alone)
        return elements | beam.CombineGlobally(beam.combiners.ToListCombineFn()).without_defaults()


def _numbered_shares(plan: Plan) -> Iterable[tuple[int, Plan]]:
    return enumerate(plan.shares())


def _shares(group: tuple[int, Iterable[Plan]]) -> Iterable[Plan]:
    return group[1]


def _alone(element: T) -> list[T]:
    return [element]
