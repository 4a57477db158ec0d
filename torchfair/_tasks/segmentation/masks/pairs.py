"""Masks in memory, as pairs of tensors that can each be counted in one go."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import count, groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfair._data.builder import as_array
from torchfair._tasks.segmentation.masks.grids import affines_of, is_default, oriented, spacing_of
from torchfair._tasks.segmentation.masks.voxels import voxels_per_pass

_SIGNED = {torch.uint16: torch.int32, torch.uint32: torch.int64, torch.uint64: torch.int64}


class MaskPair(NamedTuple):
    """Masks with a batch axis, on one grid."""

    preds: Tensor
    target: Tensor
    start: int = 0  # the position of its first sample
    place: str = ""  # where they came from, to begin an error with
    spacing: np.ndarray = np.full((1, 3), np.nan)  # (B, 3) the size of a voxel along the first spatial axes, if known
    spatial_dims: int | None = None  # where a format says so
    from_files: bool = False
    flags: frozenset[str] = frozenset()
    adds_labels: Sequence[int] = ()  # where it only adds classes that overlap others to the case before it


@contextmanager
def errors_from(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}{error}") from None


def is_batch(masks: Any) -> bool:
    return isinstance(masks, Tensor) or (isinstance(masks, np.ndarray) and masks.dtype.kind in "biuf")


def as_mask(data: Any, name: str) -> Tensor:
    if isinstance(data, list | tuple):
        data = np.asarray(data)
    mask = as_array(data, name)
    if not isinstance(mask, Tensor) or mask.is_complex():
        raise TypeError(f"The masks in {name} must hold real numbers or booleans.")
    if mask.dtype in _SIGNED:
        return mask.to(_SIGNED[mask.dtype])
    return mask


def tensor_pairs(preds: Any, target: Any) -> Generator[MaskPair, None, None]:
    """In lists, neighbours of one form are stacked as far as one pass takes them, so that they share its fixed cost."""
    if is_batch(preds) and is_batch(target):
        yield _placed(MaskPair(as_mask(preds, "preds"), as_mask(target, "target")), preds, target)
        return
    for _, alike in groupby(map(_single, preds, target, count()), _form):
        run = list(alike)
        largest = max(run[0].preds.numel(), run[0].target.numel(), 1)
        step = max(1, voxels_per_pass(run[0].preds) // largest)
        for start in range(0, len(run), step):
            yield _stacked(run[start : start + step])


def _single(preds: Any, target: Any, index: int) -> MaskPair:
    place = f"Mask {index}, with a batch axis put before it: "
    return _placed(
        MaskPair(as_mask(preds, "preds")[None], as_mask(target, "target")[None], index, place), preds, target
    )


def _placed(pair: MaskPair, preds: Any, target: Any) -> MaskPair:
    """With the orientation and spacing that its masks declare, if they were given as MetaTensors."""
    affines, grids = affines_of(preds, len(pair.preds)), affines_of(target, len(pair.target))
    if affines is None and grids is None:
        return pair
    if affines is not None and grids is not None:
        with errors_from(pair.place):
            pair = pair._replace(preds=oriented(pair.preds, affines, pair.target, grids))
    spacing = np.full((len(pair.target), 3), np.nan)
    for known in (affines, grids):  # the target's comes last, and so counts
        if known is not None:
            placed = [not is_default(affine) for affine in known]
            spacing[placed] = spacing_of(known[placed])
    return pair._replace(spacing=spacing)


def _form(pair: MaskPair) -> list[Any]:
    return [(mask.shape, mask.dtype, mask.device) for mask in (pair.preds, pair.target)]


def _stacked(pairs: list[MaskPair]) -> MaskPair:
    if len(pairs) == 1:
        return pairs[0]
    return pairs[0]._replace(
        preds=torch.cat([pair.preds for pair in pairs]),
        target=torch.cat([pair.target for pair in pairs]),
        spacing=np.concatenate([pair.spacing for pair in pairs]),
    )
