"""A segmentation model's `preds` and `target`, as a batch or a list of differently sized masks, read into columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfair._inputs.columns import TableBuilder, as_array
from torchfair._inputs.mask_forms import mask_form
from torchfair._inputs.overlaps import count_overlaps
from torchfair._inputs.settings import SegmentationSettings
from torchfair._inputs.table import Facts, Table, join_tables
from torchfair._kernels import move

_SIGNED = {torch.uint16: torch.int32, torch.uint32: torch.int64, torch.uint64: torch.int64}


def add_masks(builder: TableBuilder, preds: Any, target: Any, settings: SegmentationSettings, size: int | None) -> int:
    """Add the columns of `count_overlaps`, and return the number of classes (0 for binary masks)."""
    if preds is None or target is None:
        raise TypeError("Pass masks as (preds, target, groups), or scores computed elsewhere as dice=..., groups=....")
    tables = []
    for place, guess, truth in _batches(preds, target, size):
        try:
            guess, truth = _as_mask(guess, "preds"), _as_mask(truth, "target")
            form = mask_form(guess, truth if truth.device == guess.device else move(truth, guess.device), settings)
        except ValueError as error:
            raise ValueError(f"{place}{error}") from None
        tables.append(Table(count_overlaps(form, settings), Facts(form.classes)))
    table = join_tables(tables)
    builder.columns.update(table.columns or {"overlap": torch.zeros(0, 1, 3, dtype=torch.int64)})
    return table.facts.width


def _is_batch(masks: Any) -> bool:
    return isinstance(masks, Tensor) or (isinstance(masks, np.ndarray) and masks.dtype.kind in "biuf")


def _batches(preds: Any, target: Any, size: int | None) -> Iterator[tuple[str, Any, Any]]:
    """(where it is, for an error; preds; target), each with a batch axis."""
    for name, masks in (("preds", preds), ("target", target)):
        if isinstance(masks, str | dict) or not hasattr(masks, "__len__"):
            raise TypeError(f"{name} must be a batch of masks or a list of masks, but it is a {type(masks).__name__}.")
        size = len(masks) if size is None else size
        if len(masks) != size:
            raise ValueError(
                f"{name} has {len(masks)} masks along its first axis, but there are {size} samples. "
                "A single mask needs a batch axis: mask[None]."
            )
    if _is_batch(preds) and _is_batch(target):
        yield "", preds, target
        return
    for index, (guess, truth) in enumerate(zip(preds, target, strict=True)):
        yield f"Mask {index}, as a batch of one: ", _as_mask(guess, "preds")[None], _as_mask(truth, "target")[None]


def _as_mask(data: Any, name: str) -> Tensor:
    mask = as_array(np.asarray(data) if isinstance(data, list | tuple) else data, name)
    if not isinstance(mask, Tensor) or mask.is_complex():
        raise TypeError(f"The masks in {name} must hold real numbers or booleans.")
    return mask.to(_SIGNED.get(mask.dtype, mask.dtype))
