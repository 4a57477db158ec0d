"""Masks in memory, as pairs of tensors that can each be counted in one go."""

from collections.abc import Iterator, Sequence
from itertools import count, groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchfair._data.builder import as_array
from torchfair._tasks.segmentation.masks.grids import affines_of, is_default, oriented, spacing_of
from torchfair._tasks.segmentation.masks.voxels import voxels_per_pass
from torchfair._tasks.segmentation.options import SegmentationSettings

_SIGNED = {torch.uint16: torch.int32, torch.uint32: torch.int64, torch.uint64: torch.int64}


class Layer(NamedTuple):
    """Label maps of some classes. Classes that overlap cannot all be in one."""

    labels: list[int]
    preds: Tensor
    target: Tensor


class MaskPair(NamedTuple):
    """Masks with a batch axis, on one grid."""

    place: str  # where they came from, to begin an error with
    preds: Tensor
    target: Tensor
    settings: SegmentationSettings
    spacing: np.ndarray | None = None  # (B, 3) the size of a voxel along the first spatial axes, or NaN
    from_files: bool = False
    layers: Sequence[Layer] = ()  # of the classes that `preds` and `target` have no room for
    flags: frozenset[str] = frozenset()


def as_mask(data: Any, name: str) -> Tensor:
    if isinstance(data, list | tuple):
        data = np.asarray(data)
    mask = as_array(data, name)
    if not isinstance(mask, Tensor) or mask.is_complex():
        raise TypeError(f"The masks in {name} must hold real numbers or booleans.")
    if mask.dtype in _SIGNED:
        return mask.to(_SIGNED[mask.dtype])
    return mask


def batch_pair(preds: Any, target: Any, settings: SegmentationSettings) -> MaskPair:
    return _placed(MaskPair("", as_mask(preds, "preds"), as_mask(target, "target"), settings), preds, target)


def list_pairs(preds: Any, target: Any, settings: SegmentationSettings) -> Iterator[MaskPair]:
    """Neighbours of one form are stacked, as far as one pass takes them, so that they share its fixed cost."""

    def single(index: int, guess: Any, truth: Any) -> MaskPair:
        place = f"Mask {index}, with a batch axis put before it: "
        pair = MaskPair(place, as_mask(guess, "preds")[None], as_mask(truth, "target")[None], settings)
        return _placed(pair, guess, truth)

    for _, alike in groupby(map(single, count(), preds, target), _form):
        run = list(alike)
        largest = max(run[0].preds.numel(), run[0].target.numel(), 1)
        step = max(1, voxels_per_pass(run[0].preds) // largest)
        for start in range(0, len(run), step):
            yield _stacked(run[start : start + step])


def _placed(pair: MaskPair, preds: Any, target: Any) -> MaskPair:
    """With the orientation and spacing that its masks declare, if they were given as MetaTensors."""
    affines, grids = affines_of(preds, pair.preds.shape[0]), affines_of(target, pair.target.shape[0])
    if affines is None and grids is None:
        return pair
    if affines is not None and grids is not None:
        try:
            pair = pair._replace(preds=oriented(pair.preds, affines, pair.target, grids))
        except ValueError as error:
            raise ValueError(f"{pair.place}{error}") from None
    spacing = np.full((len(pair.target), 3), np.nan)
    for known in (affines, grids):  # the target's comes last, and so counts
        if known is not None:
            placed = [not is_default(affine) for affine in known]
            spacing[placed] = spacing_of(known[placed])
    return pair._replace(spacing=spacing)


def _form(pair: MaskPair) -> list[Any]:
    return [pair.spacing is None, *((mask.shape, mask.dtype, mask.device) for mask in (pair.preds, pair.target))]


def _stacked(pairs: list[MaskPair]) -> MaskPair:
    if len(pairs) == 1:
        return pairs[0]
    spacings = [pair.spacing for pair in pairs if pair.spacing is not None]
    return pairs[0]._replace(
        preds=torch.cat([pair.preds for pair in pairs]),
        target=torch.cat([pair.target for pair in pairs]),
        spacing=np.concatenate(spacings) if spacings else None,
    )
