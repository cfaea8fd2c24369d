"""What stops a build from being published."""

from pipeline.config.options import Settings
from pipeline.format.manifest import Manifest
from transforms.errors import listing

DEFAULT_REJECT_RATE, SPARED_REJECTS = 0.1, 10
MOST_NAMED = 5


def failures(manifest: Manifest, previous: Manifest | None, settings: Settings) -> list[str]:
    """Why the build may not be published; empty if it may."""
    counts, totals = manifest["counts"], manifest["stats"].get("totals", {})
    written = counts["written"]
    if not written:
        reason = _main_reason(manifest["reasons"], manifest)
        return [f"no valid row was found among the {counts['read']:,} read{reason}"]
    if written < settings.min_rows:
        found = [f"{written:,} rows were written, fewer than --min-rows {settings.min_rows}"]
    else:
        found = _over_reject_rate(manifest, settings.max_reject_rate)
    found += _over_rate("truncated", "rows were", counts["truncated"], written, settings.max_truncated_rate)
    found += _over_rate("unknown", "ids are", totals["unknown"], totals["tokens"], settings.max_unknown_rate)
    if previous:
        found += _shrinking(manifest, previous, settings.max_shrink)
    return found


def _over_rate(name: str, subject: str, part: int, whole: int, limit: float | None) -> list[str]:
    if limit is None or not whole or part / whole <= limit:
        return []
    return [f"{part:,} of {whole:,} {subject} {name} ({100 * part / whole:.3g}%), over --max-{name}-rate {limit:g}"]


def _shrinking(manifest: Manifest, previous: Manifest, limit: float) -> list[str]:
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


def _over_reject_rate(manifest: Manifest, given: float | None) -> list[str]:
    limit, spared = (DEFAULT_REJECT_RATE, SPARED_REJECTS) if given is None else (given, 0)
    judged = [(one["name"], one["counts"], one["reasons"]) for one in manifest["inputs"]]
    if len(judged) > 1:
        judged.insert(0, ("the build", manifest["counts"], manifest["reasons"]))
    found = []
    for name, counts, reasons in judged:
        read, rejected = counts["read"], counts["rejected"]
        if rejected > spared and rejected / read > limit:
            found.append(
                f"{rejected:,} of {read:,} rows of {name} were rejected ({100 * rejected / read:.3g}%), "
                f"over --max-reject-rate {limit:g}{_main_reason(reasons, manifest)}"
            )
    if len(found) > MOST_NAMED:
        return [*found[:MOST_NAMED], f"too many rows of {len(found) - MOST_NAMED:,} more files were rejected"]
    return found


def _main_reason(reasons: dict[str, int], manifest: Manifest) -> str:
    if not reasons:
        return ""
    main = max(reasons, key=reasons.__getitem__)
    return f", {reasons[main]:,} of them as {main} ({manifest['examples'][main][0]['message']})"
