"""Pairs, systems and files whose scores are on another scale than the rest, far from it, or all the same."""

from collections.abc import Callable, Hashable, Iterator, Sequence

from pipeline.publishing.groups import Group, by, group_name, sums_of
from pipeline.publishing.warnings.suspicion import Suspicion, rows_of
from transforms.errors import listing
from transforms.rows.outliers import Distribution
from transforms.rows.scales import (
    IN_A_MIXTURE,
    IN_A_SYSTEM,
    OTHER_SCALE,
    Scored,
    on_other_scales,
    score_text,
    unlike_scores,
)

ENOUGH_USUAL = 30  # Among fewer scores, gaps are common.
ALL_THE_SAME = 100  # The scores from which that is no chance.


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


def constant_scores(groups: Sequence[Group]) -> Iterator[Suspicion]:
    """One system can deserve the same score throughout, so each file's pairs are judged whole."""
    for (_, pair), own in by(groups, lambda group: (group.input["name"], group.lp)).items():
        sums = sums_of(own)
        if sums.scored >= ALL_THE_SAME and sums.least == sums.most:
            name = own[0].name if len(own) == 1 else group_name(pair)
            yield Suspicion(own, f"all {sums.scored:,.0f} scores of {rows_of(name, own)} are {score_text(sums.least)}.")


def outlying_scores(groups: Sequence[Group], scores: Distribution) -> Iterator[Suspicion]:
    """Those of a group that is on another scale need no second warning."""
    far = [group for group in groups if group.sums.scored and not scores.holds(group.sums.least, group.sums.most)]
    own = [group for group in far if OTHER_SCALE not in group.warned]
    if not own or sum(scores.usual.values()) < ENOUGH_USUAL:
        return
    sums = sums_of(own)
    extremes = " and ".join(score_text(score) for score in (sums.least, sums.most) if not scores.holds(score, score))
    count = scores.below + scores.above
    subject = "some scores lie" if len(own) < len(far) else "1 score lies" if count == 1 else f"{count:,} scores lie"
    names = listing(list(dict.fromkeys(group.name for group in own if group.name)))
    yield Suspicion(own, f"{subject} far from the rest, out to {extremes}. Look at {rows_of(names, own)}.")


def _alike(groups: list[Group], key: Callable[[Group], Hashable], may_be_systems: bool = True) -> list[Group]:
    """Those that are on the scale of the rest, when all with one key are taken together."""
    parts, scored = list(by(groups, key).values()), []
    for part in parts:
        is_system = may_be_systems and part[0].system and all(group.name == part[0].name for group in part[1:])
        scored.append(Scored(sums_of(part), IN_A_SYSTEM if is_system else IN_A_MIXTURE))
    unlike = {group for place in on_other_scales(scored)[0] for group in parts[place]}
    return [group for group in groups if group not in unlike] or groups
