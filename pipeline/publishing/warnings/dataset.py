"""Warnings about a dataset as a whole."""

import math

from pipeline.display import percent
from pipeline.format.manifest import Manifest

# A split is far from its share if it is off by half of that share, or by this part of all the rows.
FAR_GAP = 0.1
CHANCE_ERRORS = 3  # The standard errors by which a share of rows that are placed one by one may be off.


def severity_warnings(manifest: Manifest) -> list[str]:
    totals = manifest["stats"].get("totals", {})
    if others := totals.get("spans", 0) - totals.get("labelling_spans", 0):
        return [f"{others:,} of {totals['spans']:,} spans are not minor, major or critical, and so label no token."]
    return []


def split_warnings(manifest: Manifest) -> list[str]:
    """Of splits that are empty, or far from their shares."""
    if not manifest["counts"]["written"]:
        return []
    shares, split_by = manifest["recipe"]["split"], manifest["recipe"]["split_by"]
    divided = _divided_rows(manifest)
    total = sum(divided.values())
    actual = ", ".join(f"{name} {percent(divided[name], total)} for {100 * share:g}%" for name, share in shares.items())
    key = split_by or "the source"
    if empty := [name for name, split in manifest["splits"].items() if not split["rows"] and shares.get(name) != 0]:
        why = ""
        if shares and not total:
            why = " Every input names its own split, so --split had no rows to divide."
        elif shares.keys() & set(empty):
            why = f" There are too few different values of {key} to divide: --split gave {actual}."
        return [f"no row is in the split {' or '.join(empty)}.{why}"]
    if total and any(_is_far(divided[name], total, share, bool(split_by)) for name, share in shares.items()):
        return [
            f"the splits are far from their shares: --split gave {actual}. Rows with one value of {key} stay "
            "together, and there are too few values, or some have too many of the rows."
        ]
    return []


def _divided_rows(manifest: Manifest) -> dict[str, int]:
    """The rows that `--split` put in each split, without those of inputs that name their own."""
    rows = {name: manifest["splits"][name]["rows"] for name in manifest["recipe"]["split"]}
    for one in manifest["inputs"]:
        if (split := one.get("split")) and split in rows:
            rows[split] -= one["counts"]["written"]
    return rows


def _is_far(rows: int, total: int, share: float, is_by_column: bool) -> bool:
    """Chance excuses a small dataset, but not one whose rows the user has tied together by a column."""
    chance = 0 if is_by_column else CHANCE_ERRORS * math.sqrt(share * max(0, 1 - share) / total)
    return abs(rows / total - share) > max(min(share / 2, FAR_GAP), chance)
