"""A dataset's rows by input, language pair and system, and the manifest's figures of pairs and systems."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pipeline.format.manifest import DatasetStats, GroupEntry, InputDescription
from transforms.rows.groups import OTHER, Sums, merged
from transforms.rows.outcome import Outcome, Slip
from transforms.rows.scales import summarize_scores
from transforms.rows.statistics import Stats

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(eq=False)
class Group:
    """One input's rows of one pair and system. A name that is not known is empty."""

    input: InputDescription
    lp: str
    system: str
    sums: Sums
    slips: list[Slip] = field(default_factory=list)
    warned: list[str] = field(default_factory=list)  # The labels of the warnings about it.

    @property
    def name(self) -> str:
        return group_name(self.lp, self.system)


def group_name(lp: str, system: str = "") -> str:
    return " ".join(part for part in (lp, system) if part and part != OTHER)


def groups_of(inputs: Iterable[tuple[InputDescription, Outcome]]) -> list[Group]:
    found = []
    for description, outcome in inputs:
        own = {
            (pair, system): Group(description, pair, system, Sums._make(sums))
            for pair, systems in outcome["groups"].items()
            for system, sums in systems.items()
        }
        for slip in outcome["slips"]:
            own[slip["lp"], slip["system"]].slips.append(slip)
        found += [own[key] for key in sorted(own)]
    return found


def by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    found: dict[Key, list[Item]] = {}
    for item in items:
        found.setdefault(key(item), []).append(item)
    return found


def sums_of(groups: Sequence[Group]) -> Sums:
    return groups[0].sums if len(groups) == 1 else merged(group.sums for group in groups)


def dataset_stats(total: Stats, groups: Sequence[Group]) -> DatasetStats:
    if not groups:
        return DatasetStats()
    whole = _entry(groups)
    stats = DatasetStats(
        totals=total["totals"], lengths=total["lengths"], scores=total["scores"], segments=total["segments"]
    )
    if "empty" in whole:
        stats["totals"]["empty_hyp"] = whole["empty"]
    if "score" in whole:
        stats["score"] = whole["score"]
    pairs = by(groups, lambda group: group.lp)
    stats["pairs"] = {pair: _entry(own) for pair, own in pairs.items()}
    if any(group.system for group in groups):
        stats["systems"] = {
            pair: {system: _entry(part) for system, part in by(own, lambda group: group.system).items()}
            for pair, own in pairs.items()
        }
    return stats


def _entry(groups: Sequence[Group]) -> GroupEntry:
    sums = sums_of(groups)
    entry = GroupEntry(
        written=int(sums.rows), truncated=int(sums.truncated), tokens=int(sums.tokens), unknown=int(sums.unknown)
    )
    if sums.seen:
        entry["empty"] = int(sums.empty)
        entry["src_copies"], entry["ref_copies"] = int(sums.src_copies), int(sums.ref_copies)
    if sums.scored:
        entry["score"] = summarize_scores(sums)
    if warned := sorted({label for group in groups for label in group.warned}):
        entry["warned"] = warned
    return entry
