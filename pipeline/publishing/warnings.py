"""What is suspicious in a dataset, but does not stop it from being published."""

from collections.abc import Iterable

from pipeline.format.manifest import Manifest
from transforms.errors import listing
from transforms.rows.alignment import ALIGNED_CORRELATION, length_correlation
from transforms.rows.statistics import OTHER, Alignment


def misalignment_warnings(alignments: Iterable[tuple[str, Alignment]]) -> list[str]:
    """`alignments` is by input name."""
    warnings = []
    for name, pairs in alignments:
        if suspects := _misaligned(pairs):
            warnings.append(
                f"{name} looks misaligned. The lengths of translations and their sources usually correlate at 0.8 "
                f"or more, but not here ({listing(suspects)})."
            )
    return warnings


def _misaligned(pairs: Alignment) -> list[str]:
    suspects = []
    for pair, systems in sorted(pairs.items()):
        for system, sums in sorted(systems.items()):
            correlation = length_correlation(sums)
            if correlation is not None and correlation < ALIGNED_CORRELATION:
                known = [part for part in (pair, system) if part and part != OTHER]
                suspects.append(f"{' '.join(known) or 'all rows'}: {correlation:.2f}")
    return suspects


def severity_warnings(manifest: Manifest) -> list[str]:
    totals = manifest["stats"].get("totals", {})
    if others := totals.get("spans", 0) - totals.get("labelling_spans", 0):
        return [f"{others:,} of {totals['spans']:,} spans are not minor, major or critical, and so label no token."]
    return []


def empty_split_warnings(manifest: Manifest) -> list[str]:
    shares = manifest["recipe"]["split"]
    empty = [name for name, split in manifest["splits"].items() if not split["rows"] and shares.get(name) != 0]
    if not empty or not manifest["counts"]["written"]:
        return []
    why = ""
    if shares and all(one.get("split") for one in manifest["inputs"]):
        why = " Every input names its own split, so --split had no rows to divide."
    elif shares.keys() & set(empty):
        why = f" There are too few different values of {manifest['recipe']['split_by'] or 'the source'} to divide."
    return [f"no row is in the split {' or '.join(empty)}.{why}"]
