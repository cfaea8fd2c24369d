"""Systems, and references, whose text is mostly no translation."""

from collections.abc import Callable, Iterator, Sequence

from pipeline.publishing.groups import Group, by, group_name, sums_of
from pipeline.publishing.warnings.suspicion import Suspicion, file_of, rows_of
from transforms.rows.groups import Sums

# The rows that it takes to tell: of a system, and of one file of a system that is otherwise sound.
OF_A_SYSTEM, OF_A_FILE = 5, 20


def empty_outputs(groups: Sequence[Group]) -> Iterator[Suspicion]:
    return _mostly(groups, lambda sums: sums.empty, "empty")


def copies_of_sources(groups: Sequence[Group]) -> Iterator[Suspicion]:
    return _mostly(groups, lambda sums: sums.src_copies, "a copy of the source")


def copies_of_references(groups: Sequence[Group]) -> Iterator[Suspicion]:
    return _mostly(groups, lambda sums: sums.ref_copies, "a copy of the reference")


def untranslated_references(groups: Sequence[Group]) -> Iterator[Suspicion]:
    """All of a pair's systems share them."""
    suspects = [group for group in groups if 2 * group.sums.untranslated > group.sums.seen]
    for (file, pair), own in by(suspects, lambda group: (file_of(group, "ref"), group.lp)).items():
        sums = sums_of(own)
        if sums.seen >= OF_A_FILE:
            whose = f"of {pair} in {file}" if group_name(pair) else f"in {file}"
            figures = f"{sums.untranslated:,.0f} of {sums.seen:,.0f} rows"
            yield Suspicion(own, f"the references {whose} are mostly a copy of the source: {figures}.")


def _mostly(groups: Sequence[Group], count: Callable[[Sums], float], what: str) -> Iterator[Suspicion]:
    def is_most(sums: Sums) -> bool:
        return 2 * count(sums) > sums.seen

    for own in by(groups, lambda group: (group.lp, group.system)).values():
        suspects = [group for group in own if is_most(group.sums)]
        if suspects and not is_most(sums_of(own)):
            suspects = [group for group in suspects if group.sums.seen >= OF_A_FILE]
        if suspects and (sums := sums_of(suspects)).seen >= OF_A_SYSTEM:
            figures = f"{count(sums):,.0f} of {sums.seen:,.0f} rows"
            yield Suspicion(suspects, f"{rows_of(own[0].name, suspects)} is mostly {what}: {figures}.")
