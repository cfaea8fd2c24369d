"""`form="comet"`: a batch as `prepare_sample` of a model of unbabel-comet gives it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.reading.loader.batches import Batch
from pipeline.reading.loader.formats import FormatColumns
from pipeline.reading.loader.padding import RowShape, tensor_maker
from transforms.errors import ConfigError
from transforms.recipe import ALL
from transforms.rows.token_labels import HYP_OFFSETS, LABEL_IDS, OUTSIDE
from transforms.rows.token_types import TOKEN_TYPE_IDS

COMET = "comet"
MT_OFFSETS = "mt_offsets"
NO_LABEL = -1
# By layout, the input formats from which COMET's scores can be had.
SERVED = {"separate": ("src-ref", "src"), "comet": (ALL, "src", "ref")}
PASS_ORDER = ("_src", "_ref", "")  # By suffix. COMET's last pass is `src-ref`.


class UnifiedPass(dict[str, Any]):
    """One pass of a unified model. Only the model knows whether it marks errors, and it shows that by asking."""

    def __missing__(self, key: str) -> Any:
        if key in (LABEL_IDS, MT_OFFSETS):
            raise ConfigError("a COMET model that marks error spans needs a dataset that was built with --offsets.")
        raise KeyError(key)


@dataclass(frozen=True)
class CometForm:
    is_unified: bool
    tensor: Callable[[np.ndarray], Any]

    def inputs(self, formats: Sequence[FormatColumns], rows: np.ndarray, multiple: int) -> Any:
        """What `predict_step` takes: a dict for a regression model, and a tuple of passes for a unified one."""
        if not self.is_unified:
            return self._regression_inputs(formats[0].pad(rows, multiple))
        ordered = sorted(formats, key=lambda columns: PASS_ORDER.index(columns.suffix))
        return tuple(self._unified_pass(columns, rows, multiple) for columns in ordered)

    def _regression_inputs(self, batch: Batch) -> Batch:
        names = [name for name in batch if name not in (LABEL_IDS, HYP_OFFSETS)]
        return {name.replace("hyp_", "mt_"): self.tensor(batch[name]) for name in names}

    def _unified_pass(self, columns: FormatColumns, rows: np.ndarray, multiple: int) -> UnifiedPass:
        batch = columns.pad(rows, multiple)
        ids, mask = batch["input_ids"], batch["attention_mask"].astype(bool)
        inputs = UnifiedPass(input_ids=self.tensor(ids), attention_mask=self.tensor(mask))
        if TOKEN_TYPE_IDS in batch:  # COMET pads them with 1.
            inputs[TOKEN_TYPE_IDS] = self.tensor(np.where(mask, batch[TOKEN_TYPE_IDS], 1).astype(np.int32))
        if HYP_OFFSETS in batch:
            (hyp_lengths,) = (column.lengths[rows] for column in columns.tokens if column.name == HYP_OFFSETS)
            offsets = zip(batch[HYP_OFFSETS], hyp_lengths, strict=True)
            inputs[MT_OFFSETS] = [list(map(tuple, pairs[:length].tolist())) for pairs, length in offsets]
            # COMET finds the translation by its labels, so it needs some even to predict.
            in_hyp = np.arange(ids.shape[1]) < hyp_lengths[:, None]
            inputs[LABEL_IDS] = self.tensor(np.where(in_hyp, 0, NO_LABEL))
        if LABEL_IDS in batch:
            inputs[LABEL_IDS] = self.tensor(np.where(batch[LABEL_IDS] == OUTSIDE, NO_LABEL, batch[LABEL_IDS]))
        return inputs


def choose_form(form: str | None, shape: RowShape) -> CometForm | None:
    """Raises `ConfigError` unless rows of this shape can serve the form."""
    if form is None:
        return None
    if form != COMET:
        raise ConfigError(f"form is {COMET!r} or None, not {form!r}.")
    if shape.layout not in SERVED:
        raise ConfigError(
            f"form={COMET!r} cannot use layout {shape.layout}. Build with --layout separate for COMET's regression "
            "models, or with --layout comet for its unified models and xCOMET."
        )
    if shape.input_format not in SERVED[shape.layout]:
        raise ConfigError(
            f"form={COMET!r} cannot use layout {shape.layout} with input format {shape.input_format}, because no COMET "
            f"model scores from such rows alone. Build with --input-format {' or '.join(SERVED[shape.layout])}."
        )
    if shape.stored_width:
        raise ConfigError(
            f"form={COMET!r} cannot use rows made with Ludwig metadata. Build with the model's tokenizer."
        )
    return CometForm(is_unified=shape.layout == COMET, tensor=tensor_maker("torch"))
