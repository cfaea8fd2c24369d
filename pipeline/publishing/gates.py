"""What stops a build from being published."""

from pipeline.config.options import Settings
from pipeline.format.manifest import Manifest, RatingsEntry
from transforms.errors import listing

DEFAULT_REJECT_RATE, SPARED_REJECTS = 0.1, 10
MOST_NAMED = 5


def failures(manifest: Manifest, previous: Manifest | None, settings: Settings) -> list[str]:
    """Why the build may not be published; empty if it may."""
    counts, totals = manifest["counts"], manifest["stats"].get("totals", {})
    written = counts["written"]
    if "ratings" in manifest and (found := _of_ratings(manifest["ratings"], settings.max_reject_rate)):
        return found  # Whatever else is wrong follows from it.
    if not written:
        reason = _main_reason(manifest["reasons"], manifest)
        return [f"no valid row was found among the {counts['read']:,} read{reason}"]
    if found := _of_special_tokens(manifest):
        return found
    if written < settings.min_rows:
        found = [f"{written:,} rows were written, fewer than --min-rows {settings.min_rows}"]
    else:
        found = _over_reject_rate(manifest, settings.max_reject_rate)
    found += _over_rate("truncated", "rows were", counts["truncated"], written, settings.max_truncated_rate)
    found += _over_rate("unknown", "ids are", totals["unknown"], totals["tokens"], settings.max_unknown_rate)
    if totals.get("spans") and not totals["labelling_spans"]:
        found.append(
            f"none of the {totals['spans']:,} spans is minor, major or critical, so no token would be labelled"
        )
    if previous:
        found += _shrinking(manifest, previous, settings.max_shrink)
    return found


def _of_special_tokens(manifest: Manifest) -> list[str]:
    """A stray `</s>` is text, but one in most rows was more likely put there as a separator."""
    names = [
        one["name"] for one in manifest["inputs"] if 2 * one.get("with_special_tokens", 0) > one["counts"]["written"]
    ]
    if not names:
        return []
    return [
        f"most rows of {listing(names)} hold a special token of the tokenizer, such as its separator: give "
        "--special-tokens ids to read it as that token, as document-level COMET does, or --special-tokens text"
    ]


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


def _of_ratings(ratings: RatingsEntry, given: float | None) -> list[str]:
    """An MQM file's rejected ratings are rejected records too, and are judged as those."""
    found = []
    for file in ratings["files"]:
        if excess := _too_many_rejects(file["rejected"], file["read"], f"ratings of {file['name']}", given):
            found.append(f"{excess} ({file['first_fault']})")
    return found[:MOST_NAMED] or ratings["failures"]


def _too_many_rejects(rejected: int, read: int, subject: str, given: float | None) -> str | None:
    limit, spared = (DEFAULT_REJECT_RATE, SPARED_REJECTS) if given is None else (given, 0)
    if rejected <= spared or rejected / read <= limit:
        return None
    share = f"{100 * rejected / read:.3g}%"
    return f"{rejected:,} of {read:,} {subject} were rejected ({share}), over --max-reject-rate {limit:g}"


def _over_reject_rate(manifest: Manifest, given: float | None) -> list[str]:
    judged = [(one["name"], one["counts"], one["reasons"]) for one in manifest["inputs"]]
    if len(judged) > 1:
        judged.insert(0, ("the build", manifest["counts"], manifest["reasons"]))
    found = []
    for name, counts, reasons in judged:
        # Rows that nobody rated are not looked at, so they must not thin out the rejects among the rest.
        judged_rows = counts["read"] - counts["unrated"]
        if excess := _too_many_rejects(counts["rejected"], judged_rows, f"rows of {name}", given):
            found.append(f"{excess}{_main_reason(reasons, manifest)}")
    if len(found) > MOST_NAMED:
        return [*found[:MOST_NAMED], f"too many rows of {len(found) - MOST_NAMED:,} more files were rejected"]
    return found


def _main_reason(reasons: dict[str, int], manifest: Manifest) -> str:
    if not reasons:
        return ""
    main = max(reasons, key=reasons.__getitem__)
    return f", {reasons[main]:,} of them as {main} ({manifest['examples'][main][0]['message']})"
