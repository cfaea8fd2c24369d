"""`--dry-run`: how each input would be read, with its first rows."""

import contextlib
from typing import Any

import numpy as np

from pipeline.config import tokenizer as tokenizers
from pipeline.config.options import Config
from pipeline.format.workspace import Workspace
from pipeline.planning.header import make_header
from pipeline.planning.plan import make_plan
from pipeline.planning.survey import Surveyed
from pipeline.storage import absolute
from transforms.arrays.texts import plain
from transforms.prepare import check_records
from transforms.recipe import Recipe
from transforms.rows.columns import as_text, column_types

FIRST_ROWS = 3


def preview(config: Config) -> dict[str, Any]:
    """Makes every check that a build makes before it reads rows."""
    if config.settings.out:
        Workspace(absolute(config.settings.out)).check_is_ours()
    header = make_header(config.recipe, config.settings, tokenizers.find_for(config.recipe), config.request)
    plan = make_plan(config, {})
    return {
        "dry_run": True,
        "inputs": [one.describe() | {"rows": _first_rows(one, config.recipe)} for one in plan.inputs],
        "columns": column_types(plan.schema),
        "splits": plan.splits,
        "skipped": plan.skipped,
        "notes": [*header["notes"], *plan.notes],
    }


def _first_rows(one: Surveyed, recipe: Recipe) -> list[dict[str, Any]]:
    """Each row's fields as text, and under `rejected` what is wrong with it, if anything."""
    with contextlib.closing(one.read(one.survey.parts[0], recipe)) as batches:
        records = next((records for records, _ in batches if len(records.batch)), None)
    if records is None:
        return []
    head = records.batch[:FIRST_ROWS]
    fields = {name: as_text(plain(head[position])).to_pylist() for name, position in one.columns.fields.items()}
    rows = [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]
    rejected, (reasons, _, messages) = check_records(records, one.columns, recipe).verdicts.rejects()
    for place in np.flatnonzero(rejected < len(rows)):
        rows[rejected[place]]["rejected"] = f"{reasons[place]}: {messages[place]}"
    return rows
