"""Warnings about the rows of particular language pairs, systems and files."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

from pipeline.publishing.groups import Group
from pipeline.publishing.warnings.misalignment import misaligned
from pipeline.publishing.warnings.outputs import (
    copies_of_references,
    copies_of_sources,
    empty_outputs,
    untranslated_references,
)
from pipeline.publishing.warnings.scores import constant_scores, other_scales, outlying_scores
from pipeline.publishing.warnings.suspicion import Suspicion
from transforms.errors import listing
from transforms.rows.outliers import distribution_of
from transforms.rows.scales import OTHER_SCALE

MOST_OF_A_KIND = 10
Check = Callable[[Sequence[Group]], Iterator[Suspicion]]
# By the label that their groups get.
OF_TEXTS: dict[str, Check] = {
    "empty": empty_outputs,
    "copies source": copies_of_sources,
    "copies reference": copies_of_references,
    "untranslated reference": untranslated_references,
    "misaligned": misaligned,
}


def warn_of_groups(groups: Sequence[Group], labels: Mapping[str, int] | None) -> list[str]:
    """The warnings. It also labels the groups that they are about.

    `labels` are the `scores` of `Stats`. None spares a column of scores that is only carried along.
    """
    checks = dict(OF_TEXTS)
    if labels:
        outliers = functools.partial(outlying_scores, scores=distribution_of(labels))
        checks |= {OTHER_SCALE: other_scales, "outliers": outliers, "one score": constant_scores}
    warnings = []
    for label, check in checks.items():
        found = list(check(groups))
        for suspicion in found:
            for group in suspicion.groups:
                group.warned.append(label)
        warnings += [suspicion.message for suspicion in found[:MOST_OF_A_KIND]]
        if others := [suspicion.groups[0] for suspicion in found[MOST_OF_A_KIND:]]:
            names = listing([group.name or group.input["name"] for group in others], MOST_OF_A_KIND)
            warnings.append(f"{len(others):,} more warnings of this kind ({label}) are about {names}.")
    return warnings
