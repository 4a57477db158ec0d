"""A stored prediction and its target, brought onto one grid."""

import numpy as np
import torch
from torch import Tensor

from torchfair._tasks.segmentation.files.formats import StoredMask
from torchfair._tasks.segmentation.grids import on_grid
from torchfair._tasks.segmentation.options import SegmentationSettings


def paired(preds: StoredMask, target: StoredMask, settings: SegmentationSettings) -> tuple[StoredMask, StoredMask]:
    """Both hold tensors."""
    if preds.affine is not None and target.affine is not None:
        preds = preds._replace(values=on_grid(preds.values, preds.affine, target.values, target.affine))
    _require_same_conventions(preds, target)
    preds, target = (_without_trailing_axis(mask, settings) for mask in (preds, target))
    if None not in (preds.spatial_dims, target.spatial_dims) and settings.spatial_dims is None:
        sizes = [tuple(mask.values.shape[-(mask.spatial_dims or 0) :]) for mask in (preds, target)]
        if sizes[0] != sizes[1]:
            raise ValueError(
                f"preds has the size {sizes[0]} and target {sizes[1]}. Check the order of the two lists, or resize "
                "preds with nearest-neighbour interpolation. If a TIFF's pages are channels, pass spatial_dims=2."
            )
    if (preds.spacing is None) != (target.spacing is None):
        _require_same_axis_order(preds.values, target.values, preds.spatial_dims or target.spatial_dims or 3)
    return preds, target


def _require_same_axis_order(preds: Tensor, target: Tensor, axes: int) -> None:
    """Beside a scan's (X, Y, Z), an array may be (Z, Y, X). Where both orders fit, only the overlap can tell."""
    size = target.shape[-axes:]
    if len(size) < 2 or not size.numel() or not preds.shape[-axes:] == size == size[::-1]:
        return
    guess, truth = _rough_labels(preds.cpu(), axes), _rough_labels(target.cpu(), axes)
    as_given, reversed_order = _agreement(guess, truth), _agreement(guess.T, truth)
    if reversed_order > 0.5 and 1 - reversed_order < 0.7 * (1 - as_given):
        raise ValueError(
            f"They overlap far better with the axes of one reversed ({reversed_order:.2f}, against {as_given:.2f}). A "
            "scan is read as (X, Y, Z), while the arrays of SimpleITK and nnU-Net are (Z, Y, X). Reverse the array's "
            "spatial axes, or save it as NIfTI with the affine of its scan. To pair them as they are, pass both as "
            "arrays."
        )


def _rough_labels(mask: Tensor, axes: int) -> np.ndarray:
    mask = mask.reshape(-1, *mask.shape[-axes:])
    if len(mask) > 1:
        return mask.float().max(0).indices.numpy()
    if mask.is_floating_point():
        return (mask[0] >= 0.5).numpy()
    return mask[0].to(torch.bool).numpy()


def _agreement(guess: np.ndarray, truth: np.ndarray) -> float:
    """The Dice of the two foregrounds."""
    sizes = int(np.count_nonzero(guess) + np.count_nonzero(truth))
    return 2 * int(np.count_nonzero(np.logical_and(guess, truth))) / max(sizes, 1)


def _require_same_conventions(preds: StoredMask, target: StoredMask) -> None:
    if preds.exif_orientation != target.exif_orientation and any(map(_fits_either_way, (preds, target))):
        raise ValueError(
            f"Their EXIF orientations are {preds.exif_orientation} and {target.exif_orientation}, and some "
            "programs apply that tag while others ignore it. Save both the same way up, without the tag."
        )
    for colour in preds.palette.keys() & target.palette.keys():
        if preds.palette[colour] != target.palette[colour]:
            raise ValueError(
                f"Their palettes disagree: #{colour:06x} is class {preds.palette[colour]} in preds and "
                f"{target.palette[colour]} in target. Save both with one palette, or as greyscale class numbers."
            )


def _fits_either_way(mask: StoredMask) -> bool:
    """A quarter turn of an oblong picture fits in one way only. Any other turn fits both applied and ignored."""
    if mask.exif_orientation > 4:
        return bool(mask.values.shape[-2] == mask.values.shape[-1])
    return mask.exif_orientation > 1


def _without_trailing_axis(mask: StoredMask, settings: SegmentationSettings) -> StoredMask:
    if mask.values.ndim <= max(2, settings.spatial_dims or 0) or mask.values.shape[-1] != 1 or mask.is_picture:
        return mask
    return mask._replace(values=mask.values[..., 0], spatial_dims=mask.spatial_dims and mask.spatial_dims - 1)
