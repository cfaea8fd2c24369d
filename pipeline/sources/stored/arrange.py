"""Applies the rules of every layout to the files that one input has reached."""

from collections import defaultdict
from collections.abc import Iterable

from pipeline.sources.finder import Finder
from pipeline.sources.stored.found import Found, SideFiles
from pipeline.sources.stored.hive import is_empty_part, partition_split
from pipeline.sources.stored.hub import arrange_hub
from pipeline.sources.stored.lakes import arrange_lakes
from pipeline.sources.stored.saved import arrange_saved
from pipeline.sources.stored.splits import in_split_order
from transforms.errors import listing


def arranged(files: list[Found], finder: Finder, notes: list[str]) -> list[Found]:
    """The files in the order to read them, each with its split, or the reason to leave it out."""
    side = SideFiles(files, finder)
    files = arrange_saved(files, side)
    arrange_lakes(files, finder)
    tables = [one for one in files if not one.aligned and one.left_out is None]
    cards = arrange_hub([one for one in tables if one.file_type and not one.is_saved], side, notes)
    for one in files:
        if one.file.entry.url in cards:  # It has been read, though not for rows.
            one.left_out = ""
    for one in tables:
        if is_empty_part(one, side):
            one.left_out = ""
        elif one.file_type:
            one.split = partition_split(one) or one.split
    notes += _left_out_notes(files)
    return in_split_order(files)


def _left_out_notes(files: Iterable[Found]) -> list[str]:
    names = defaultdict(list)
    for one in files:
        if one.left_out:
            names[one.left_out].append(one.file.name)
    return [f"Not read, as {why}: {listing(own)}." for why, own in names.items()]
