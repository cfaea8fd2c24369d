"""A callable that prepares a few triples at a time, in place of modelscope's UniTE preprocessor."""

import dataclasses
import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from transforms.arrays.ragged import Ragged
from transforms.arrays.texts import plain
from transforms.encoders.base import Encoder
from transforms.errors import ConfigError
from transforms.fields import ALIASES, SCORES, fold
from transforms.layouts import LAYOUTS
from transforms.prepare import Preparer
from transforms.recipe import MIXED, Recipe
from transforms.rows.placeholders import check_placeholders
from transforms.rows.python_values import column_of, printable_column
from transforms.rows.token_labels import HYP_OFFSETS, OUTSIDE
from transforms.rows.token_types import TOKEN_TYPE_IDS, token_type_ids
from transforms.rows.validate import check


class Preprocessor:
    """Gives the ids of a build with the same options, as padded matrices, and never drops a row.

    `pad_token_id` replaces the tokenizer's own. `eos_token_id` replaces the marker that opens the second and third
    segments, as it does upstream. Other keywords are those of a build: `truncation`, `engine`, `feature`, `level`,
    `special_tokens`, `offsets`, `token_labels`, `prompt`, `system_prompt`, `answer`.
    """

    def __init__(
        self,
        tokenizer: str | os.PathLike[str] | Encoder | None = None,
        max_len: int | None = None,
        pad_token_id: int | None = None,
        eos_token_id: int | None = None,
        input_format: str | None = None,
        mode: str = "inference",
        *,
        layout: str = "unite",
        truncation: str | None = None,
        engine: str | None = None,
        feature: str | None = None,
        level: str | None = None,
        special_tokens: str | None = None,
        offsets: bool = False,
        token_labels: bool = False,
        prompt: str | None = None,
        system_prompt: str | None = None,
        answer: str | None = None,
    ) -> None:
        options = {
            "tokenizer": tokenizer.name if isinstance(tokenizer, Encoder) else tokenizer,
            "max_len": max_len,
            "input_format": _format_name(input_format),
            "mode": mode,
            "layout": layout,
            "truncation": truncation,
            "engine": engine,
            "feature": feature,
            "level": level,
            "special_tokens": special_tokens,
            "offsets": offsets,
            "token_labels": token_labels,
            "prompt": prompt,
            "system_prompt": system_prompt,
            "answer": answer,
        }
        self.recipe = Recipe.of(options)
        if isinstance(tokenizer, Encoder):
            if special_tokens and (special_tokens == "ids") != tokenizer.reads_special_tokens:
                raise ConfigError(f"give special_tokens={special_tokens!r} to load_encoder, which made this encoder.")
            self.encoder = tokenizer
        else:
            found = self.recipe.find_tokenizer()
            if found.note:
                warnings.warn(found.note, stacklevel=2)
            self.encoder = found.load()
        self.pad_token_id = self.encoder.pad_id if pad_token_id is None else pad_token_id
        self.eos_token_id = eos_token_id
        self._preparers: dict[str, Preparer] = {}
        self.change_input_format(self.recipe.input_format)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_preparers": {}}

    @property
    def input_format(self) -> str:
        return self.recipe.input_format

    def change_input_format(self, input_format: str) -> None:
        recipe = dataclasses.replace(self.recipe, input_format=_format_name(input_format))
        self._preparer(recipe)
        self.recipe = recipe

    def __call__(self, example: Mapping[str, Any]) -> dict[str, Any]:
        """`example` holds one value or a list for each field."""
        recipe = self.recipe
        values = _field_lists(example, recipe)
        fields, damage = {}, dict[int, Any]()
        for name, column in values.items():
            array, wrong = column_of(column, name)
            fields[name] = plain(array)
            damage = wrong | damage
        checked = check(fields, recipe, damage, allow_blank=True)
        check_placeholders(checked, _named_columns(example, recipe, checked.verdicts.rows), recipe.wording)
        preparer = self._preparer(recipe)
        _, groups = preparer.encode(checked)
        if checked.verdicts.faults:
            rows, (reasons, _, messages) = checked.verdicts.rejects()
            raise ValueError(f"row {rows[0]} is rejected as {reasons[0]}: {messages[0]}")
        result: dict[str, Any] = {}
        separator = LAYOUTS[recipe.layout].token_type_separator(self.encoder.token_type_separator)
        for suffix, own_groups in preparer.by_suffix(groups).items():
            for name, ids in preparer.ids(own_groups).items():
                result[name + suffix] = padded = self._padded(ids)
                if separator is not None:
                    first = preparer.first_segment_lengths(own_groups)
                    result[TOKEN_TYPE_IDS + suffix] = token_type_ids(first, ids.lengths, padded.shape[1])
            for name, tokens in preparer.token_columns(checked, own_groups).items():
                result[name + suffix] = _padded_offsets(tokens) if name == HYP_OFFSETS else _matrix(tokens, OUTSIDE)
        if recipe.prompt:
            (ids,) = preparer.ids(groups).values()
            result["attention_mask"] = _matrix(Ragged(np.ones_like(ids.values), ids.offsets), 0, recipe.pads_on_left)
        for name in recipe.labels:
            result[name] = checked.scores[name].tolist() if name in SCORES else values[name]
        if recipe.input_format == MIXED:
            result["input_format"] = preparer.input_formats(groups).to_pylist()
        return result

    def _preparer(self, recipe: Recipe) -> Preparer:
        if recipe.input_format not in self._preparers:
            self._preparers[recipe.input_format] = Preparer(recipe, self.encoder, later_opening=self.eos_token_id)
        return self._preparers[recipe.input_format]

    def _padded(self, ids: Ragged) -> np.ndarray:
        # A prompt comes with a mask, so any id will do for padding.
        if self.pad_token_id is None and not self.recipe.prompt and len(set(ids.lengths.tolist())) > 1:
            raise ValueError(f"{self.encoder.name} has no padding token. Give one as pad_token_id.")
        return _matrix(ids, self.pad_token_id or 0, self.recipe.pads_on_left)


def _matrix(rows: Ragged, padding: int, on_left: bool = False) -> np.ndarray:
    matrix = np.empty((len(rows), rows.lengths.max(initial=0)), np.int32)
    rows = Ragged(rows.values.astype(np.int32, copy=False), rows.offsets)
    return rows.pad_into(matrix, padding, on_left).astype(np.int64)


def _padded_offsets(positions: Ragged) -> np.ndarray:
    matrix = _matrix(positions, 0)
    return matrix.reshape(len(matrix), matrix.shape[1] // 2, 2)


def _format_name(input_format: Any) -> Any:
    """modelscope gives its formats as members of an enum."""
    return getattr(input_format, "value", input_format)


def _field_lists(example: Mapping[str, Any], recipe: Recipe) -> dict[str, list[Any]]:
    """The fields that the recipe uses, as new lists of one length."""
    lists = {name: _as_list(example[name]) for name in (*recipe.texts, *recipe.labels) if name in example}
    rows = len(lists.get("hyp", ()))
    if recipe.prompt:
        required = (*recipe.texts, *recipe.labels)
    else:
        required = recipe.required if "src" in lists or "ref" in lists else ("hyp", recipe.texts[1])
    for name in required:
        if name not in lists:
            error = KeyError if name == "score" else ValueError
            raise error(f"{name!r} is missing: expected {rows or 'some'} values, one for each hyp, and got 0")
    if recipe.token_labels:
        lists["spans"] = _span_lists(example)
    for name, column in lists.items():
        if len(column) != rows:
            raise ValueError(f"{name!r} has {len(column)} values, but 'hyp' has {rows}")
    return lists


def _named_columns(example: Mapping[str, Any], recipe: Recipe, rows: int) -> dict[str, Any]:
    """What a prompt names besides the texts, as `plain` arrays."""
    columns = {}
    for name in recipe.wording.columns:
        values = next((_as_list(example[key]) for key in example if fold(str(key)) == name), [])
        if len(values) != rows:
            raise ValueError(f"the prompt names {{{name}}}, which has {len(values)} values, but 'hyp' has {rows}")
        columns[name] = plain(printable_column(values))
    return columns


def _span_lists(example: Mapping[str, Any]) -> list[Any]:
    """The spans of each translation. Beside a single translation, a list is that one's spans."""
    given = [name for name in ("spans", *ALIASES["spans"]) if name in example]
    if not given:
        raise ValueError("'spans' is missing: token_labels needs a list of error spans for each hyp")
    spans = example[given[0]]
    if isinstance(example["hyp"], str):
        return [spans if spans is None or isinstance(spans, str) else _as_list(spans)]
    return _as_list(spans)


def _as_list(value: Any) -> list[Any]:
    if not isinstance(value, str | list):
        if hasattr(value, "to_pylist"):
            value = value.to_pylist()
        elif hasattr(value, "tolist"):
            value = value.tolist()
    return list(value) if isinstance(value, list | tuple) else [value]
