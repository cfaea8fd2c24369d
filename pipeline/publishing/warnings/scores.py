"""Pairs, systems and files whose scores are on another scale than the rest."""

from collections.abc import Callable, Hashable, Iterator, Sequence

from pipeline.publishing.groups import Group, by, group_name, sums_of
from pipeline.publishing.warnings.suspicion import Suspicion, rows_of
from transforms.rows.scales import IN_A_MIXTURE, IN_A_SYSTEM, Scored, on_other_scales, unlike_scores


def other_scales(groups: Sequence[Group]) -> Iterator[Suspicion]:
    scored = [group for group in groups if group.sums.scored]
    # The smallest parts come first, so that one system's scale is not blamed on its pair or its file.
    sound = _alike(scored, lambda group: group)
    sound = _alike(sound, lambda group: (group.lp, group.system))
    sound = _alike(sound, lambda group: group.input["name"])
    sound = _alike(sound, lambda group: group.lp, may_be_systems=False)
    if len(sound) == len(scored):
        return
    rest, is_sound = sums_of(sound), set(sound)
    for pair, own in by(scored, lambda group: group.lp).items():
        suspects = [group for group in own if group not in is_sound]
        systems = by(suspects, lambda group: group.name)
        is_whole_pair = len(suspects) == len(own) and len(systems) > 1
        for name, part in ({group_name(pair): suspects} if is_whole_pair else systems).items():
            yield Suspicion(part, unlike_scores(rows_of(name, part), sums_of(part), rest))


def _alike(groups: list[Group], key: Callable[[Group], Hashable], may_be_systems: bool = True) -> list[Group]:
    """Those that are on the scale of the rest, when all with one key are taken together."""
    parts, scored = list(by(groups, key).values()), []
    for part in parts:
        is_system = may_be_systems and part[0].system and all(group.name == part[0].name for group in part[1:])
        scored.append(Scored(sums_of(part), IN_A_SYSTEM if is_system else IN_A_MIXTURE))
    unlike = {group for place in on_other_scales(scored)[0] for group in parts[place]}
    return [group for group in groups if group not in unlike] or groups
