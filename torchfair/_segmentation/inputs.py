"""A segmentation model's `preds` and `target`, as a batch or a list of masks or files, read into columns."""

from collections.abc import Generator, Set
from contextlib import closing
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfair._segmentation.files.lists import Pair, file_pairs, is_path, require_valid_values
from torchfair._segmentation.options import SegmentationSettings
from torchfair._segmentation.overlap import count_overlaps
from torchfair._segmentation.shapes import mask_form
from torchfair._table.builder import TableBuilder, as_array
from torchfair._table.device import move
from torchfair._table.table import Table, TableInfo, join_tables, require_same_form

_SIGNED = {torch.uint16: torch.int32, torch.uint32: torch.int64, torch.uint64: torch.int64}


def add_masks(builder: TableBuilder, preds: Any, target: Any, settings: SegmentationSettings, size: int | None) -> int:
    """Add the columns of `count_overlaps`, and return the number of classes (0 for binary masks)."""
    if preds is None or target is None:
        raise TypeError("Pass masks as (preds, target, groups), or scores computed elsewhere as dice=..., groups=....")
    # Closed at once after an error, so that no reading thread or progress bar outlives it.
    with closing(_pairs(preds, target, settings, size)) as pairs:
        tables: list[Table] = []
        for pair in pairs:
            try:
                tables.append(_count(pair))
                require_same_form(list(tables[0].columns), tables[0].info.width, tables[-1])
            except ValueError as error:
                raise ValueError(f"{pair.place}{error}") from None
    table = join_tables(tables)
    builder.columns.update(table.columns or {"overlap": torch.zeros(0, 1, 3, dtype=torch.int64)})
    return table.info.width


def _count(pair: Pair) -> Table:
    guess, truth = _as_mask(pair.preds, "preds"), _as_mask(pair.target, "target")
    form = mask_form(guess, truth if truth.device == guess.device else move(truth, guess.device), pair.settings)
    columns = count_overlaps(form, pair.settings)
    if pair.from_files:
        require_valid_values(columns["wrong"], form.classes, pair.settings)
    return Table(columns, TableInfo(form.classes))


def _is_batch(masks: Any) -> bool:
    return isinstance(masks, Tensor) or (isinstance(masks, np.ndarray) and masks.dtype.kind in "biuf")


def _pairs(preds: Any, target: Any, settings: SegmentationSettings, size: int | None) -> Generator[Pair, None, None]:
    for name, masks in (("preds", preds), ("target", target)):
        if is_path(masks) or isinstance(masks, dict | Set) or not hasattr(masks, "__len__"):
            raise TypeError(
                f"{name} must be a batch of masks, or a list of masks or of paths in the order of groups, "
                f"but it is a {type(masks).__name__}."
            )
        size = len(masks) if size is None else size
        if len(masks) != size:
            raise ValueError(
                f"{name} has {len(masks)} masks along its first axis, but there are {size} samples. "
                "A single mask needs a batch axis: mask[None]."
            )
    if _is_batch(preds) and _is_batch(target):
        yield Pair("", preds, target, settings)
    elif any(not _is_batch(masks) and any(map(is_path, masks)) for masks in (preds, target)):
        yield from file_pairs(list(preds), list(target), settings, _as_mask)
    else:
        for index, (guess, truth) in enumerate(zip(preds, target, strict=True)):
            place = f"Mask {index}, as a batch of one: "
            yield Pair(place, _as_mask(guess, "preds")[None], _as_mask(truth, "target")[None], settings)


def _as_mask(data: Any, name: str) -> Tensor:
    mask = as_array(np.asarray(data) if isinstance(data, list | tuple) else data, name)
    if not isinstance(mask, Tensor) or mask.is_complex():
        raise TypeError(f"The masks in {name} must hold real numbers or booleans.")
    return mask.to(_SIGNED.get(mask.dtype, mask.dtype))
