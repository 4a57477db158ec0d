"""A segmentation model's `preds` and `target`, as a batch or a list of masks or files, read into columns."""

from collections.abc import Generator, Mapping, Sequence, Set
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
from torchfair._tasks.segmentation.columns import OVERLAP, ranges_of
from torchfair._tasks.segmentation.files.lists import file_pairs, is_path, is_stored
from torchfair._tasks.segmentation.masks.checks import require_valid_samples
from torchfair._tasks.segmentation.masks.counting import count_overlaps, whole_mask_columns
from torchfair._tasks.segmentation.masks.pairs import MaskPair, batch_pair, list_pairs
from torchfair._tasks.segmentation.masks.readings import chosen_reading
from torchfair._tasks.segmentation.masks.shapes import MaskForm, in_one_order, mask_form
from torchfair._tasks.segmentation.masks.spacing import given_spacing, spacing_column
from torchfair._tasks.segmentation.measures.whole_masks import COLUMNS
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
    _require_a_mask_a_sample(preds, target, size)
    spacing = None
    if SPACING in data:
        spacing = given_spacing(data[SPACING], len(target), isinstance(preds, Tensor))
    # Closed at once after an error, so that no reading thread or progress bar outlives it.
    with closing(_pairs(preds, target, settings)) as pairs:
        batches: list[Batch] = []
        for pair in pairs:
            own = None
            if spacing is not None:
                own, spacing = spacing[: len(pair.target)], spacing[len(pair.target) :]
            try:
                batches.append(_of_all_layers(pair, own, of_whole_masks))
                require_same_form(list(batches[0].columns), batches[0].info.width, batches[-1])
            except ValueError as error:
                raise ValueError(f"{pair.place}{error}") from None
    batch = join_batches(batches)
    builder.columns.update(batch.columns or {OVERLAP: torch.zeros(0, dtype=torch.int64)})
    builder.flags += batch.info.flags
    return batch.info.width


def _of_all_layers(pair: MaskPair, spacing: Tensor | None, of_whole_masks: Sequence[str]) -> Batch:
    batch = _counted(pair, spacing, of_whole_masks)
    for labels, preds, target in pair.layers:
        layer = _counted(pair._replace(preds=preds, target=target), spacing, of_whole_masks).columns
        batch = batch.with_columns(overlap=batch.columns[OVERLAP].contiguous())  # its readings may share memory
        batch.columns[OVERLAP][:, :, labels] = layer[OVERLAP][:, :, labels]
        positions = [k for k, label in enumerate(scored_classes(batch.info.width, pair.settings)) if label in labels]
        for name in layer.keys() & set(COLUMNS):
            batch.columns[name][:, :, positions] = layer[name][:, :, positions]
    return batch


def _counted(pair: MaskPair, given: Tensor | None, of_whole_masks: Sequence[str]) -> Batch:
    form = _form(pair)
    spacing, flags = spacing_column(form, given)
    columns = count_overlaps(form, pair.settings)
    if pair.from_files:
        _require_a_readable_file(columns, form, pair.settings)
    if spacing is not None:
        columns[SPACING] = spacing
    if of_whole_masks:
        columns |= whole_mask_columns(form, pair.settings, of_whole_masks, spacing)
    return Batch(columns, BatchInfo(form.width, flags=flags))


def _require_a_readable_file(columns: Mapping[str, Tensor], form: MaskForm, settings: SegmentationSettings) -> None:
    """The checks that one pair can fail alone, while the names of its files are known."""
    host = HostBatch.of(Batch(columns)).columns
    require_valid_samples(ranges_of(host), form.width, settings)
    if settings.score_type == "auto" and not form.preds.is_floating_point():
        chosen_reading(ranges_of(host), host[OVERLAP], settings)


def _form(pair: MaskPair) -> MaskForm:
    target = pair.target
    if target.device != pair.preds.device:
        target = move(target, pair.preds.device)
    form = in_one_order(mask_form(pair.preds, target, pair.settings))
    spatial_axes = form.target.ndim - 2
    if spatial_axes <= pair.spacing.shape[1] and not np.isnan(pair.spacing).all():
        form = form._replace(spacing=pair.spacing[:, :spatial_axes])
    return form


def _is_batch(masks: Any) -> bool:
    return isinstance(masks, Tensor) or (isinstance(masks, np.ndarray) and masks.dtype.kind in "biuf")


def _require_a_mask_a_sample(preds: Any, target: Any, size: int | None) -> None:
    for name, masks in (("preds", preds), ("target", target)):
        if is_path(masks) or isinstance(masks, dict | Set) or not hasattr(masks, "__len__"):
            raise TypeError(
                f"{name} must be a batch of masks, or a list of masks or of paths in the order of groups, but it is a "
                f"{type(masks).__name__}. A folder, or a template with {{case}}, needs a table as groups."
            )
    if size is None:
        size = len(target)
    if _is_deep_supervision(preds, target, size):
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


def _is_deep_supervision(preds: Any, target: Any, size: int) -> bool:
    """Whether each item of a list is itself a batch of (size, channels, *spatial)."""

    def holds_batches(masks: Any) -> bool:
        is_list = isinstance(masks, list | tuple) and len(masks) > 0
        return is_list and all(_is_batch(item) and item.ndim > 3 and len(item) == size for item in masks)

    if not holds_batches(preds):
        return False
    if len(preds) != size:
        return True
    shrinks = size > 1 and all(smaller.shape[-1] < larger.shape[-1] for larger, smaller in pairwise(preds))
    return shrinks and (_is_batch(target) or holds_batches(target))


def _pairs(preds: Any, target: Any, settings: SegmentationSettings) -> Generator[MaskPair, None, None]:
    if not len(preds):
        return
    if _is_batch(preds) and _is_batch(target):
        yield batch_pair(preds, target, settings)
    elif any(not _is_batch(masks) and any(map(is_stored, masks)) for masks in (preds, target)):
        yield from file_pairs(list(preds), list(target), settings)
    else:
        yield from list_pairs(preds, target, settings)
