"""A segmentation model's `preds` and `target`, as a batch or a list of masks or files, read into columns."""

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import closing
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import SPACING, Batch, BatchInfo, join_batches, require_same_form
from torchfair._data.builder import BatchBuilder
from torchfair._data.device import move
from torchfair._data.host import HostBatch
from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.columns import LESIONS, MEASURED, OVERLAP, RANGES, ROLES, Ranges
from torchfair._tasks.segmentation.files.formats import is_path
from torchfair._tasks.segmentation.files.loading import file_pairs, is_stored
from torchfair._tasks.segmentation.masks.checks import require_valid_samples
from torchfair._tasks.segmentation.masks.counting import count_overlaps
from torchfair._tasks.segmentation.masks.pairs import MaskPair, batch_pair, list_pairs
from torchfair._tasks.segmentation.masks.readings import chosen_reading
from torchfair._tasks.segmentation.masks.shapes import in_memory_order, mask_form
from torchfair._tasks.segmentation.masks.spacing import given_spacing, spacing_column
from torchfair._tasks.segmentation.measures.whole_masks import measure_whole_masks
from torchfair._tasks.segmentation.options import SegmentationSettings


def add_masks(
    builder: BatchBuilder,
    data: Mapping[str, Any],
    settings: SegmentationSettings,
    of_whole_masks: Sequence[str],
    size: int | None,
) -> int:
    """Add the counts, the spacing and the measures of whole masks. Return the number of classes: 0 for binary masks."""
    preds, target = data.get("preds"), data.get("target")
    if preds is None or target is None:
        raise TypeError("Pass masks as (preds, target, groups), or scores computed elsewhere as dice=..., groups=....")
    size = _sample_count(preds, target, size)
    spacing = None
    if SPACING in data:
        spacing = given_spacing(data[SPACING], size, isinstance(preds, Tensor))
    if not size:
        batch = Batch({OVERLAP: torch.zeros(0, dtype=torch.int64)})
    elif _is_batch(preds) and _is_batch(target):
        batch = _counted(batch_pair(preds, target, settings), spacing, of_whole_masks)
    elif any(not _is_batch(masks) and any(map(is_stored, masks)) for masks in (preds, target)):
        # Closed at once after an error, so that no reading thread or progress bar outlives it.
        with closing(file_pairs(list(preds), list(target), settings)) as pairs:
            batch = _all_counted(pairs, spacing, of_whole_masks)
    else:
        batch = _all_counted(list_pairs(preds, target, settings), spacing, of_whole_masks)
    builder.columns.update(batch.columns)
    builder.flags += batch.info.flags
    return batch.info.width


def _all_counted(pairs: Iterable[MaskPair], spacing: Tensor | None, of_whole_masks: Sequence[str]) -> Batch:
    batches: list[Batch] = []
    for pair in pairs:
        own = None
        if spacing is not None:
            own, spacing = spacing[: len(pair.target)], spacing[len(pair.target) :]
        try:
            batches.append(_counted(pair, own, of_whole_masks))
            require_same_form(list(batches[0].columns), batches[0].info.width, batches[-1])
        except ValueError as error:
            raise ValueError(f"{pair.place}{error}") from None
    return join_batches(batches)


def _counted(pair: MaskPair, given: Tensor | None, of_whole_masks: Sequence[str]) -> Batch:
    preds, target, settings = pair.preds, pair.target, pair.settings
    if target.device != preds.device:
        target = move(target, preds.device)
    form = mask_form(preds, target, settings)
    spacing, flags = spacing_column(form.target.shape[2:], pair.spacing, given)
    form = in_memory_order(form)
    columns = count_overlaps(form, settings)
    if pair.from_files:  # what one pair can fail alone, while the names of its files are known
        host = HostBatch.of(Batch(columns)).columns
        require_valid_samples(Ranges(*host[RANGES].T), form.width, settings)
        if settings.score_type == "auto" and not preds.is_floating_point():
            chosen_reading(Ranges(*host[RANGES].T), host[OVERLAP], settings)
    if spacing is not None:
        columns[SPACING] = spacing
    if of_whole_masks:
        columns |= measure_whole_masks(form, settings, of_whole_masks, spacing)
    for labels, preds, target in pair.layers:
        layer = _counted(pair._replace(preds=preds, target=target, layers=()), given, of_whole_masks).columns
        columns[OVERLAP] = columns[OVERLAP].contiguous()  # its readings may share memory
        columns[OVERLAP][:, :, labels] = layer[OVERLAP][:, :, labels]
        positions = [k for k, label in enumerate(scored_classes(form.width, settings)) if label in labels]
        for name in layer.keys() & {MEASURED, LESIONS}:
            columns[name][:, :, positions] = layer[name][:, :, positions]
    return ROLES.declared(Batch(columns, BatchInfo(form.width, flags=flags | pair.flags)))


def _is_batch(masks: Any) -> bool:
    return isinstance(masks, Tensor) or (isinstance(masks, np.ndarray) and masks.dtype.kind in "biuf")


def _sample_count(preds: Any, target: Any, size: int | None) -> int:
    """`size` is that of the groups, if there are any."""
    for name, masks in (("preds", preds), ("target", target)):
        if not _is_batch(masks) and (is_path(masks) or isinstance(masks, dict | Set) or not hasattr(masks, "__len__")):
            raise TypeError(
                f"{name} must be a batch of masks, or a list of masks or of paths in the order of groups, but it is a "
                f"{type(masks).__name__}. A folder, or a template with {{case}}, needs a table as groups."
            )
    if size is None:
        size = len(target)
    if _holds_batches(preds, size) and _is_deep_supervision(preds, target, size):
        raise ValueError(
            f"preds is a list of {len(preds)} whole batches, as deep supervision gives. Pass the one at full size, "
            "preds[0], with its target. A list must hold one mask for each sample."
        )
    for name, masks in (("preds", preds), ("target", target)):
        if len(masks) != size:
            raise ValueError(
                f"{name} has {len(masks)} masks along its first axis, but there are {size} samples. "
                "A single mask needs a batch axis: mask[None]."
            )
    return size


def _holds_batches(masks: Any, size: int) -> bool:
    """Whether it is a list of which each item could be a batch of (size, channels, *spatial)."""
    is_list = isinstance(masks, list | tuple) and len(masks) > 0
    return is_list and all(_is_batch(item) and item.ndim > 3 and len(item) == size for item in masks)


def _is_deep_supervision(preds: Any, target: Any, size: int) -> bool:
    shrinks = size > 1 and all(smaller.shape[-1] < larger.shape[-1] for larger, smaller in pairwise(preds))
    return len(preds) != size or (shrinks and (_is_batch(target) or _holds_batches(target, size)))
