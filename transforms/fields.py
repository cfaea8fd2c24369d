"""The standard fields, and how an input's columns are matched to them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from transforms.errors import ConfigError, suggestion
from transforms.options import pairs, text

TEXTS = ("hyp", "src", "ref")
SCORES = ("score", "raw_score")
HYP_INDEX, REF_INDEX = "hyp_index", "ref_index"  # Which of a record's candidates and references a row has.
ALIASES = {
    "hyp": ("mt", "hypothesis", "translation", "prediction", "candidate", "output", "target"),
    "src": ("source", "original"),
    "ref": ("reference",),
    "score": (),  # Published files hold several scores, and a guess would train on the wrong one.
    "raw_score": (),
    "lp": (),
    "segment_id": ("seg_id", "globalsegid"),
    "system": (),
    "spans": ("annotations",),
}
# Fields that only ratings use. Otherwise such a column is carried like any other.
RATING_FIELDS = ("rater", "category", "severity", "doc")
FORMAT_TEXTS = {"src": ("hyp", "src"), "ref": ("hyp", "ref"), "src-ref": TEXTS}
MODE_LABELS = {"inference": (), "train": ("score",), "eval": ("score", "lp", "segment_id", "raw_score")}


def fold(name: str) -> str:
    """The form in which column names are compared."""
    return name.strip().casefold().replace(" ", "_").replace("-", "_")


def spellings(choice: str) -> list[str]:
    """The names that a `--column` choice stands for. With `index|segid`, files may have either."""
    return [name.strip() for name in dict.fromkeys([choice, *choice.split("|")]) if name.strip()]


def is_chosen(name: str, choice: str) -> bool:
    return fold(name) in map(fold, spellings(choice))


def told_apart(names: Sequence[str]) -> list[str]:
    """The names, with those that repeat numbered as `--column` takes them: `mt#1`, `mt#2`."""
    totals, seen = Counter(name.strip() for name in names), Counter[str]()
    distinct = []
    for name in names:
        bare = name.strip()
        seen[bare] += 1
        distinct.append(f"{bare}#{seen[bare]}" if totals[bare] > 1 else name)
    return distinct


def _as_chosen(names: Sequence[str], chosen: Mapping[str, str]) -> Sequence[str]:
    """The names, with a number on each that the user chose by its number."""
    numbered = [choice for choice in chosen.values() if "#" in choice]
    if not numbered:
        return names
    return [
        distinct if any(is_chosen(distinct, choice) for choice in numbered) else name
        for name, distinct in zip(names, told_apart(names), strict=True)
    ]


def candidates(names: Sequence[str], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """For each field, the positions of the columns that could be it. `chosen` is the user's `--column` map."""
    names = _as_chosen(names, chosen)
    folded = [fold(name) for name in names]
    taken = {fold(name) for choice in chosen.values() for name in spellings(choice)}
    found = {}
    for field, aliases in ALIASES.items():
        accepted = set(map(fold, spellings(chosen[field]))) if field in chosen else {field, *aliases} - taken
        found[field] = [position for position, name in enumerate(folded) if name in accepted]
        if field in chosen and len(found[field]) > 1:  # Only the exact spelling can tell these apart.
            found[field] = [at for at in found[field] if names[at] == chosen[field]] or found[field]
        elif len(found[field]) > 1:  # `raw_score` comes before `Raw Score`.
            found[field] = [at for at in found[field] if names[at].strip().casefold() in accepted] or found[field]
    return found


def match_columns(
    names: Sequence[str], chosen: Mapping[str, str], needed: Collection[str], used: Collection[str] = ()
) -> dict[str, int]:
    """The position of each field that the columns hold.

    A `needed` or chosen field must be there. One that is merely `used` may be absent, but not ambiguous.
    """
    matched, absent = {}, []
    for field, positions in candidates(names, chosen).items():
        required = field in needed or field in chosen
        if len(positions) == 1:
            matched[field] = positions[0]
        elif positions and (required or field in used):
            distinct = told_apart(names)
            both = " and ".join(repr(distinct[position]) for position in positions)
            raise ConfigError(f"columns {both} could each be {field!r}. Choose one with --column {field}=NAME.")
        elif required:
            absent.append(field)
    if absent:
        raise ConfigError(_absent(absent, chosen, names))
    return matched


def _absent(fields: Sequence[str], chosen: Mapping[str, str], names: Sequence[str]) -> str:
    listing = f"Its columns are: {', '.join(map(repr, told_apart(names))) or 'none'}."
    if named := [field for field in fields if field in chosen]:
        return f"there is no column {chosen[named[0]]!r}, which --column names for {named[0]!r}. {listing}"
    options = " ".join(f"--column {field}=NAME" for field in fields)
    others = [other for other in ("src", "ref") if other not in fields]
    instead = f" If it has only a {others[0]}, use --input-format {others[0]}." if len(others) == 1 else ""
    if "lp" in fields:
        instead += " For rows of one pair, give --constant lp=PAIR."
    return f"there is no column for {' or '.join(map(repr, fields))}. {listing} Choose with {options}.{instead}"


def parse_columns(value: Any) -> dict[str, str]:
    """The user's map from field to column name."""
    chosen = {fold(field): text(name) for field, name in pairs(value).items()}
    for field in chosen:
        if field not in (*ALIASES, *RATING_FIELDS):
            raise ValueError(f"{field!r} is not a field. {suggestion(field, [*ALIASES, *RATING_FIELDS])}")
    return chosen
