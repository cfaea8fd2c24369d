"""Warnings about the rows of particular language pairs, systems and files."""

from collections.abc import Sequence

from pipeline.publishing.groups import Group
from pipeline.publishing.warnings.misalignment import misaligned
from pipeline.publishing.warnings.outputs import copies_of_references, copies_of_sources, empty_outputs
from pipeline.publishing.warnings.scores import other_scales
from transforms.errors import listing
from transforms.rows.scales import OTHER_SCALE

MOST_OF_A_KIND = 10
# By the label that their groups get.
CHECKS = {
    "empty": empty_outputs,
    "copies source": copies_of_sources,
    "copies reference": copies_of_references,
    OTHER_SCALE: other_scales,
    "misaligned": misaligned,
}


def warn_of_groups(groups: Sequence[Group]) -> list[str]:
    """The warnings. It also labels the groups that they are about."""
    warnings = []
    for label, check in CHECKS.items():
        found = list(check(groups))
        for suspicion in found:
            for group in suspicion.groups:
                group.warned.append(label)
        warnings += [suspicion.message for suspicion in found[:MOST_OF_A_KIND]]
        if others := [suspicion.groups[0] for suspicion in found[MOST_OF_A_KIND:]]:
            names = listing([group.name or group.input["name"] for group in others], MOST_OF_A_KIND)
            warnings.append(f"{len(others):,} more warnings of this kind ({label}) are about {names}.")
    return warnings
