"""What stops a build from being published."""

from collections.abc import Sequence

from pipeline.config.options import Settings
from pipeline.format.manifest import InputEntry, Manifest, RatingsEntry
from pipeline.publishing.blame import blamed_files
from transforms.errors import listing
from transforms.rows.statistics import Counts

DEFAULT_REJECT_RATE, SPARED_REJECTS = 0.1, 10
MOST_NAMED, MOST_CAUSES = 5, 2


def failures(manifest: Manifest, previous: Manifest | None, settings: Settings) -> list[str]:
    """Every gate that the build fails, in words; empty if it may be published."""
    counts, totals = manifest["counts"], manifest["stats"].get("totals", {})
    written = counts["written"]
    found = _of_ratings(manifest["ratings"], settings.max_reject_rate) if "ratings" in manifest else []
    rejecting = _over_reject_rate(manifest, settings.max_reject_rate)
    if not written:
        cause = "" if rejecting else _main_causes(manifest["inputs"])
        if skipped := [one["name"] for one in manifest["skipped"]]:
            cause += f", after skipping {listing(skipped)}"
        found.append(f"no valid row was found among the {counts['read']:,} read{cause}")
    elif written < settings.min_rows:
        found.append(f"{written:,} rows are valid, fewer than --min-rows {settings.min_rows}")
    found += rejecting + _of_special_tokens(manifest)
    if written:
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
    return _first_few(found, "ratings") + ratings["failures"]


def _too_many_rejects(rejected: int, read: int, subject: str, given: float | None) -> str | None:
    limit, spared = (DEFAULT_REJECT_RATE, SPARED_REJECTS) if given is None else (given, 0)
    if rejected <= spared or rejected / read <= limit:
        return None
    share = f"{100 * rejected / read:.3g}%"
    return f"{rejected:,} of {read:,} {subject} were rejected ({share}), over --max-reject-rate {limit:g}"


def _over_reject_rate(manifest: Manifest, given: float | None) -> list[str]:
    def excess(name: str, counts: Counts) -> str | None:
        # Rows that nobody rated are not looked at, so they must not thin out the rejects among the rest.
        return _too_many_rejects(counts["rejected"], counts["read"] - counts["unrated"], f"rows of {name}", given)

    inputs = manifest["inputs"]
    # Systems that share a bad source or reference are told of together.
    by_blame: dict[str, list[tuple[InputEntry, str]]] = {}
    for one in inputs:
        if told := excess(one["name"], one["counts"]):
            by_blame.setdefault(max(blamed_files([one]), key=lambda file: file.rows).name, []).append((one, told))
    found = []
    for (first, told), *others in by_blame.values():
        if others:
            told += f", as were too many of {listing([one['name'] for one, _ in others], 1)}"
        found.append(f"{told}{_main_causes([first])}")
    of_build = excess("the build", manifest["counts"]) if len(inputs) > 1 else None
    if not of_build:
        return _first_few(found, "rows")
    return [*_first_few(found, "rows"), of_build] if found else [f"{of_build}{_main_causes(inputs)}"]


def _first_few(of_files: list[str], what: str) -> list[str]:
    if len(of_files) <= MOST_NAMED:
        return of_files
    return [*of_files[:MOST_NAMED], f"too many {what} of {len(of_files) - MOST_NAMED:,} more files were rejected"]


def _main_causes(inputs: Sequence[InputEntry]) -> str:
    causes = sorted((cause for file in blamed_files(inputs) for cause in file.causes), key=lambda cause: -cause.rows)
    told = [
        f"{one.rows:,} as {one.example['reason']}, first at {one.place}: {one.example['message']}" for one in causes
    ]
    if len(told) > MOST_CAUSES:
        told[MOST_CAUSES:] = [f"{sum(one.rows for one in causes[MOST_CAUSES:]):,} for other causes"]
    return f" ({'; '.join(told)})" if told else ""
