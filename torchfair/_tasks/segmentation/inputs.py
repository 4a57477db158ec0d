"""A segmentation model's `preds` and `target`, as a batch or a list of masks or files, read into columns."""

from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import closing
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from torchfair._data.batch import Batch, BatchInfo, join_batches, require_same_form
from torchfair._data.builder import BatchBuilder
from torchfair._data.device import move
from torchfair._data.host import HostBatch
from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.columns import LESIONS, MEASURED, OVERLAP, RANGES, ROLES, SPACING, Fields, Ranges
from torchfair._tasks.segmentation.files.formats import is_path
from torchfair._tasks.segmentation.files.loading import file_pairs, is_stored
from torchfair._tasks.segmentation.masks.checks import require_valid_samples
from torchfair._tasks.segmentation.masks.counting import mask_columns
from torchfair._tasks.segmentation.masks.pairs import MaskPair, errors_from, is_batch, tensor_pairs
from torchfair._tasks.segmentation.masks.readings import chosen_reading
from torchfair._tasks.segmentation.masks.shapes import MaskForm, with_form
from torchfair._tasks.segmentation.masks.spacing import given_spacing, spacing_column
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
        builder.columns[OVERLAP] = torch.zeros(0, dtype=torch.int64)
        return 0
    pairs = tensor_pairs(preds, target)
    if any(not is_batch(masks) and any(map(is_stored, masks)) for masks in (preds, target)):
        pairs = file_pairs(list(preds), list(target), settings)
    with closing(pairs):  # so that no reading thread or progress bar outlives an error
        batch = _all_counted(pairs, spacing, settings, of_whole_masks)
    builder.columns.update(batch.columns)
    builder.flags += batch.info.flags
    return batch.info.width


def _all_counted(
    pairs: Iterable[MaskPair], spacing: Tensor | None, settings: SegmentationSettings, measures: Sequence[str]
) -> Batch:
    batches: list[Batch] = []
    for pair in pairs:
        with errors_from(pair.place):
            batch = _counted(pair, spacing, settings, measures)
            if batches:
                require_same_form(list(batches[0].columns), batches[0].info.width, batch)
        if pair.adds_labels:
            batch = _with_classes_of(batch, pair.adds_labels, batches.pop(), settings)
        batches.append(batch)
    return join_batches(batches)


def _counted(pair: MaskPair, given: Tensor | None, settings: SegmentationSettings, measures: Sequence[str]) -> Batch:
    """`given` is the spacing of all the pairs."""
    target = move(pair.target, pair.preds.device)
    preds, target, form = with_form(pair.preds, target, settings, settings.spatial_dims or pair.spatial_dims)
    if given is not None:
        given = given[pair.start : pair.start + len(target)]
    spacing, flags = spacing_column(target.shape[2:], pair.spacing, given)
    columns = mask_columns(preds, target, form, measures, spacing)
    if pair.from_files:
        _check_at_once(columns, form, has_fractions=preds.is_floating_point())
    if spacing is not None:
        columns[SPACING] = spacing
    return ROLES.declared(Batch(columns, BatchInfo(form.width, flags=flags | pair.flags)))


def _check_at_once(columns: Fields, form: MaskForm, has_fractions: bool) -> None:
    """What one pair can fail alone, while the names of its files are known."""
    host = HostBatch.of(Batch({name: columns[name] for name in (RANGES, OVERLAP)})).columns
    ranges = Ranges(*host[RANGES].T)
    require_valid_samples(ranges, form.width, form.settings)
    if form.settings.score_type == "auto" and not has_fractions:
        chosen_reading(ranges, host[OVERLAP], form.settings)


def _with_classes_of(layer: Batch, labels: Sequence[int], case: Batch, settings: SegmentationSettings) -> Batch:
    scored = [k for k, label in enumerate(scored_classes(case.info.width, settings)) if label in labels]
    columns = dict(case.columns)
    for name, classes in ((OVERLAP, labels), (MEASURED, scored), (LESIONS, scored)):
        if name in columns:
            columns[name] = columns[name].contiguous()  # its readings may share memory
            columns[name][:, :, classes] = layer.columns[name][:, :, classes]
    return Batch(columns, case.info)


def _sample_count(preds: Any, target: Any, size: int | None) -> int:
    """`size` is that of the groups, if there are any."""
    for name, masks in (("preds", preds), ("target", target)):
        if not is_batch(masks) and (is_path(masks) or isinstance(masks, dict | Set) or not hasattr(masks, "__len__")):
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
    return is_list and all(is_batch(item) and item.ndim > 3 and len(item) == size for item in masks)


def _is_deep_supervision(preds: Any, target: Any, size: int) -> bool:
    shrinks = size > 1 and all(smaller.shape[-1] < larger.shape[-1] for larger, smaller in pairwise(preds))
    return len(preds) != size or (shrinks and (is_batch(target) or _holds_batches(target, size)))
