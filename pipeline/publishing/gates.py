"""What stops a build from being published, and what only deserves a warning."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pipeline.config.options import Settings
from transforms.errors import listing
from transforms.rows.alignment import ALIGNED_CORRELATION, length_correlation
from transforms.rows.statistics import OTHER

DEFAULT_REJECT_RATE, SPARED_REJECTS = 0.1, 10


def failures(manifest: Mapping[str, Any], previous: Mapping[str, Any] | None, settings: Settings) -> list[str]:
    counts, totals = manifest["counts"], manifest["stats"].get("totals", {})
    found = []
    if not counts["written"]:
        found.append(
            f"no valid row was found among the {counts['read']:,} read{_causes(manifest['reasons'], manifest)}"
        )
    elif counts["written"] < settings.min_rows:
        found.append(f"{counts['written']:,} rows were written, fewer than --min-rows {settings.min_rows}")
    elif rejected := list(_over_reject_rate(manifest, settings.max_reject_rate)):
        found += rejected[:5] + [f"too many rows of {len(rejected) - 5:,} more files were rejected"] * (
            len(rejected) > 5
        )
    rates = [
        ("rows were truncated", counts["truncated"], counts["written"], "truncated", settings.max_truncated_rate),
        ("ids are unknown", totals.get("unknown", 0), totals.get("tokens", 0), "unknown", settings.max_unknown_rate),
    ]
    for what, part, whole, name, limit in rates:
        if limit is not None and whole and part / whole > limit:
            found.append(f"{part:,} of {whole:,} {what} ({100 * part / whole:.3g}%), over --max-{name}-rate {limit:g}")
    if previous and counts["written"]:
        found += _shrinking(manifest, previous, settings.max_shrink)
    return found


def _shrinking(manifest: Mapping[str, Any], previous: Mapping[str, Any], limit: float) -> list[str]:
    """A scheduled build that finds far fewer rows than last time has more likely lost inputs than been meant to."""
    before, now = previous["counts"]["written"], manifest["counts"]["written"]
    if previous.get("request") != manifest["request"] or (before - now) / before <= limit:
        return []
    rows = {one["name"]: one["counts"]["written"] for one in manifest["inputs"]}
    losses = {one["name"]: one["counts"]["written"] - rows.get(one["name"], 0) for one in previous["inputs"]}
    shrunk = [name for name in sorted(losses, key=losses.__getitem__, reverse=True) if losses[name] > 0]
    return [
        f"{now:,} rows would replace the {before:,} that the same inputs and options gave before, which is more than "
        f"--max-shrink {limit:g} allows (rows are missing from {listing(shrunk)}; --max-shrink 1 accepts that)"
    ]


def _over_reject_rate(manifest: Mapping[str, Any], given: float | None) -> Iterator[str]:
    limit = DEFAULT_REJECT_RATE if given is None else given
    whole = [{**manifest, "name": "the build"}] * (len(manifest["inputs"]) > 1)
    for one in [*whole, *manifest["inputs"]]:
        read, rejected = one["counts"]["read"], one["counts"]["rejected"]
        if rejected > (SPARED_REJECTS if given is None else 0) and rejected / read > limit:
            yield (
                f"{rejected:,} of {read:,} rows of {one['name']} were rejected ({100 * rejected / read:.3g}%), "
                f"over --max-reject-rate {limit:g}{_causes(one['reasons'], manifest)}"
            )


def _causes(reasons: Mapping[str, int], manifest: Mapping[str, Any]) -> str:
    if not reasons:
        return ""
    main = max(reasons, key=reasons.__getitem__)
    return f", {reasons[main]:,} of them as {main} ({manifest['examples'][main][0]['message']})"


def misalignment_warnings(alignments: Iterable[tuple[str, Mapping[str, Any]]]) -> list[str]:
    """`alignments` holds each input's name, and its sums by language pair and system."""
    warnings = []
    for name, pairs in alignments:
        suspects = [
            f"{' '.join(part for part in (pair, system) if part and part != OTHER) or 'all rows'}: {correlation:.2f}"
            for pair, systems in sorted(pairs.items())
            for system, sums in sorted(systems.items())
            if (correlation := length_correlation(sums)) is not None and correlation < ALIGNED_CORRELATION
        ]
        if suspects:
            warnings.append(
                f"{name} looks misaligned. The lengths of translations and their sources usually correlate at 0.8 "
                f"or more, but not here ({listing(suspects)})."
            )
    return warnings


def empty_split_warnings(manifest: Mapping[str, Any]) -> list[str]:
    shares, filled = manifest["recipe"]["split"], bool(manifest["counts"]["written"])
    empty = [
        name for name, split in manifest["splits"].items() if filled and not split["rows"] and shares.get(name) != 0
    ]
    if not empty:
        return []
    why = ""
    if shares and all(one.get("split") for one in manifest["inputs"]):
        why = " Every input names its own split, so --split had no rows to divide."
    elif shares.keys() & set(empty):
        why = f" There are too few different values of {manifest['recipe']['split_by'] or 'the source'} to divide."
    return [f"no row is in the split {' or '.join(empty)}.{why}"]
