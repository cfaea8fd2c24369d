"""How a repository on the Hugging Face hub tells its files' splits: by its card, or else by their names."""

import glob
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from pipeline.sources.compression import COMPRESSED_SUFFIX
from pipeline.sources.source import File
from pipeline.sources.stored.found import Found, SideFiles
from pipeline.storage.urls import hub_root
from transforms.errors import ConfigError, InputError, listing
from transforms.rows.splits import DEFAULT_SPLIT

CARD, CARD_BYTES = "README.md", 1 << 24
FRONT_MATTER = re.compile(r"\s*---\s*\n(.*?)\n---", re.DOTALL)
SHARD = re.compile(r"(?P<split>\w+(\.\w+)*)-(?P<index>\d{5})-of-(?P<total>\d{5})(?!\d).*")
# The words by which `datasets` tells a split, and what may stand around them.
KEYWORDS = {"train": "train|training", "validation": "validation|valid|dev|val", "test": "test|testing|eval|evaluation"}
SPLIT_WORDS = {split: re.compile(rf"(^|[-._ 0-9/])({words})($|[-._ 0-9/])") for split, words in KEYWORDS.items()}
USUAL_SPLITS = tuple(KEYWORDS)
SAVED_SHARD = re.compile(r"data-\d{5}-of-\d{5}\.arrow")


class Listed(NamedTuple):
    """Files that a card puts in a split."""

    config: str
    is_default: bool
    split: str | None  # None leaves it to their names.
    path: str
    pattern: re.Pattern[str]


def split_in_name(name: str) -> str | None:
    """Where it has the words of several, that is the later split, so that no test rows pass for training rows."""
    return next((split for split, words in reversed(SPLIT_WORDS.items()) if words.search(name)), None)


def arrange_hub(files: list[Found], side: SideFiles, notes: list[str]) -> set[str]:
    """`files` are data files, and not of `save_to_disk`. Gives the URLs of the cards that it has followed."""
    by_root, by_folder = defaultdict(list), defaultdict(list)
    for one in files:
        if root := hub_root(one.folder) or _folder_with_card(one, side):
            by_root[root].append(one)
    followed, without_configs = set(), []
    for root, own in by_root.items():
        card = side.get(root, CARD)
        if card and (entries := _read_card(card)):
            _follow_card(card, entries, own, notes)
            followed.add(card.entry.url)
        elif hub_root(root):  # Elsewhere, a file called `test` may be any kind of test.
            without_configs.append(root)
    for one in files:
        if one.left_out is None and SHARD.fullmatch(one.base_name):
            by_folder[one.folder].append(one)
    for own in by_folder.values():
        _name_shards(own)
    for root in without_configs:
        for _, own_path in itertools.groupby(by_root[root], lambda one: one.path):
            _follow_names(root, list(own_path))
    return followed


def _follow_names(root: str, files: list[Found]) -> None:
    """The first of these that tells any file's split decides: numbered shards, folders' names, files' names."""
    places = [one.file.entry.url.removeprefix(root).rpartition("/") for one in files]
    by_shards = [one.split for one in files]
    by_folders = [split_in_name(folders) for folders, _, _ in places]
    by_names = [split_in_name(name) for _, _, name in places]
    deciding = next(filter(any, (by_shards, by_folders, by_names)), None)
    for at, one in enumerate(files):
        one.split = by_shards[at] or by_folders[at] or by_names[at]
        if deciding and not deciding[at] and one.is_in_folder:  # It is often the same rows in another form.
            one.left_out = "`datasets` finds them in no split (name them to read them)"
    tables: dict[str, Found] = {}
    for one in (one for one in files if one.is_in_folder and one.left_out is None):
        other = tables.setdefault(COMPRESSED_SUFFIX.sub("", one.file.name).rpartition(".")[0], one)
        if other is not one:
            raise ConfigError(f"{other.file.name} and {one.file.name} may be the same rows. Name the files to read.")


def _folder_with_card(one: Found, side: SideFiles) -> str | None:
    return next((folder for folder in one.folders() if f"{folder}/{CARD}" in side.listed), None)


def _follow_card(card: File, entries: list[Listed], files: list[Found], notes: list[str]) -> None:
    root = card.entry.url.removesuffix(CARD)
    # As with `load_dataset`, the repository as a whole stands for its default configuration.
    entries.sort(key=lambda entry: not entry.is_default)
    configs, used = dict[str, None](), set[Listed]()
    for one in files:
        path = one.file.entry.url.removeprefix(root)
        fitting = [entry for entry in entries if entry.pattern.fullmatch(path)]
        entry = fitting[0] if fitting else None
        used.update(fitting)
        if one.is_in_folder and root.rstrip("/") in one.folders():
            if not entry:
                one.left_out = f"the configurations in {CARD} do not list them"
            elif entries[0].is_default and not entry.is_default:
                one.left_out = f"they are not in the default configuration of {CARD} (name them to read them)"
            else:
                configs[entry.config] = None
        if entry:
            one.split = entry.split or split_in_name(path)
    filled = {(entry.config, entry.split) for entry in used}
    for entry in (entry for entry in entries if entry.config in configs and entry not in used):
        if not glob.has_magic(entry.path) or (entry.config, entry.split) not in filled:
            raise InputError(
                f"{card.name} lists {entry.path} for the split {entry.split!r}, but it is missing or of a type that "
                "a folder does not bring in. Name the files to read."
            )
    if len(configs) > 1:
        notes.append(f"{files[0].path} has several configurations, and all are read: {listing(list(configs))}.")


def _read_card(card: File) -> list[Listed]:
    with card.open() as stored:
        found = FRONT_MATTER.match(stored.read(min(card.entry.size, CARD_BYTES)).decode("utf-8-sig", "replace"))
    if not found or "configs:" not in found[1]:
        return []
    import yaml

    try:
        configs = yaml.load(found[1], yaml.BaseLoader).get("configs") or []  # Text stays text, as a name `no` must.
        return [entry for config in configs if isinstance(config, dict) for entry in _listed(config)]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise InputError(f"the configs in {card.name} cannot be read ({' '.join(str(error).split())}).") from None


def _listed(config: dict[str, Any]) -> Iterator[Listed]:
    from fsspec.utils import glob_translate  # What `datasets` matches these with.

    name = config["config_name"]
    is_default = name == "default" or config.get("default", "").lower() == "true"
    folder = config.get("data_dir", "")
    given = config.get("data_files") or {"split": None, "path": "**"}
    for item in _as_list(given):
        split, paths = (item["split"], item["path"]) if isinstance(item, dict) else (DEFAULT_SPLIT, item)
        for path in _as_list(paths):
            pattern = posixpath.normpath(posixpath.join(folder, path))
            yield Listed(name, is_default, split, pattern, re.compile(glob_translate(pattern)))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _name_shards(files: list[Found]) -> None:
    """Beam and others number their output alike, so the name before the numbers is not always a split's."""
    by_name = defaultdict(list)
    for one in files:
        found = SHARD.fullmatch(one.base_name)
        assert found
        by_name[found["split"]].append((one, int(found["index"]), int(found["total"])))
    has_split_word = any(words.match(name) for name in by_name for words in SPLIT_WORDS.values())
    is_data_folder = files[0].folder.endswith("/data") and len(by_name) > 1
    are_splits = has_split_word or is_data_folder or hub_root(files[0].folder) or any(one.split for one in files)
    for name, shards in by_name.items():
        own, indexes, totals = zip(*shards, strict=True)
        # A `save_to_disk` that was interrupted leaves some of its shards, and no state.
        if (are_splits or SAVED_SHARD.fullmatch(own[0].base_name)) and all(one.is_in_folder for one in own):
            _require_one_set(name, own, indexes, set(totals))
        if are_splits:
            for one in own:
                one.split = one.split or name


def _require_one_set(name: str, files: tuple[Found, ...], indexes: tuple[int, ...], totals: set[int]) -> None:
    names = dict.fromkeys(one.base_name for one in files)  # Two paths may reach one file.
    shown = files[0].file.name.removesuffix(files[0].base_name) + name
    advice = "To read only some of them, name those with a glob."
    if len(totals) > 1 or len(names) > len(set(indexes)):
        raise InputError(f"{shown}-* are the shards of more than one upload: {listing(list(names))}. {advice}")
    (total,) = totals
    if len(names) < total:
        raise InputError(f"{shown}-* has only {len(names):,} of its {total:,} shards. Fetch the rest. {advice}")
