"""A stored prediction and its target, brought onto one grid and one scale."""

from itertools import product

import numpy as np

from torchfair._segmentation.files.formats import StoredMask
from torchfair._segmentation.files.pictures import VISIBLE, is_binary
from torchfair._segmentation.options import SegmentationSettings

_GRID_TOLERANCE = 0.2  # voxels: above the rounding of a header, below the half voxel of a resampling mistake
_MOST_LABELS = 200  # an 8-bit volume with more values is no atlas
_WHITE = 255


def paired(preds: StoredMask, target: StoredMask, settings: SegmentationSettings) -> tuple[StoredMask, StoredMask]:
    if preds.affine is not None and target.affine is not None:
        preds = preds._replace(values=_on_grid(preds.values, preds.affine, target.values.shape[-3:], target.affine))
    _require_same_conventions(preds, target)
    preds, target = (_without_trailing_axis(mask, settings) for mask in (preds, target))
    if None not in (preds.spatial_dims, target.spatial_dims) and settings.spatial_dims is None:
        sizes = [tuple(mask.values.shape[-(mask.spatial_dims or 0) :]) for mask in (preds, target)]
        if sizes[0] != sizes[1]:
            raise ValueError(
                f"preds has the size {sizes[0]} and target {sizes[1]}. Check the order of the two lists, or resize "
                "preds with nearest-neighbour interpolation. If a TIFF's pages are channels, pass spatial_dims=2."
            )
    return preds, target


def _on_grid(values: np.ndarray, affine: np.ndarray, size: tuple[int, ...], grid: np.ndarray) -> np.ndarray:
    """`values`, flipped and transposed so that each voxel lies where the grid's voxel of the same index does."""
    if not all(np.isfinite(matrix).all() and np.linalg.det(matrix) for matrix in (affine, grid)):
        raise ValueError("An affine is singular or not finite. Save each mask with the affine of its scan.")
    to_own = np.linalg.solve(affine, grid)  # a voxel of the grid -> the same place among `values`
    own_size = np.array(values.shape[-3:])
    axes = np.abs(to_own[:3, :3]).argmax(0)
    signs = np.sign(to_own[axes, range(3)])
    corners = np.array(list(product(*((0, length - 1) for length in size))))
    expected = np.where(signs > 0, corners, own_size[axes] - 1 - corners)
    found = (corners @ to_own[:3, :3].T + to_own[:3, 3])[:, axes]
    if len(set(axes)) < 3 or tuple(own_size[axes]) != size or np.abs(found - expected).max() > _GRID_TOLERANCE:
        raise ValueError(
            f"They are on different grids: preds has {_described(values.shape[-3:], affine)}, and target has "
            f"{_described(size, grid)}. Check the order of the two lists. Save a prediction with the affine of its "
            "scan, or resample it: nibabel.processing.resample_from_to(preds, target, order=0)."
        )
    channels = values.ndim - 3
    turned = values.transpose(*range(channels), *(axes + channels))
    return np.flip(turned, tuple(np.flatnonzero(signs < 0) + channels))


def _described(size: tuple[int, ...], affine: np.ndarray) -> str:
    return f"the shape {size} and the affine {(affine[:3].round(3) + 0).tolist()}"


def _require_same_conventions(preds: StoredMask, target: StoredMask) -> None:
    if preds.exif_orientation != target.exif_orientation:
        # A quarter turn of an oblong picture fits in one way only. Any other turn fits both applied and ignored.
        for mask in (preds, target):
            height, width = mask.values.shape[-2:] if mask.is_picture else (0, 0)
            if mask.exif_orientation in (2, 3, 4) or (mask.exif_orientation > 4 and height == width):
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


def _without_trailing_axis(mask: StoredMask, settings: SegmentationSettings) -> StoredMask:
    if mask.values.ndim <= max(2, settings.spatial_dims or 0) or mask.values.shape[-1] != 1 or mask.is_picture:
        return mask
    return mask._replace(values=mask.values[..., 0], spatial_dims=mask.spatial_dims and mask.spatial_dims - 1)


def on_scale(mask: StoredMask, side: str, settings: SegmentationSettings) -> StoredMask:
    """A file's 8-bit or 16-bit probabilities as fractions. Refuses shades that would be misread as class numbers."""
    values = mask.values
    if values.dtype.kind == "b" or not values.size:
        return mask
    if side == "preds" and values.dtype.kind == "u" and (mask.is_picture or values.itemsize == 1):
        if settings.score_type == "probability" and is_binary(settings) and (mask.is_picture or values.max() > 1):
            return mask._replace(values=values / np.float32(np.iinfo(values.dtype).max))
        crowded = is_binary(settings) and values.itemsize == 1 and values.max() > _MOST_LABELS
        if crowded and len(np.unique(values)) > _MOST_LABELS:
            raise ValueError("preds looks like probabilities from 0 to 255. If so, pass score_type='probability'.")
    is_void = side == "target" and settings.ignore_index == _WHITE
    wants_a_class = 0 < (settings.label or 0) < VISIBLE and not is_void
    if wants_a_class and values.max() == _WHITE and values[values != 0].min() >= VISIBLE:
        raise ValueError(
            f"{side} holds shades such as 0 and 255, so nothing equals label={settings.label}. Leave label out for a "
            "binary mask, or set it to the shade. If 255 is a void label, pass ignore_index=255."
        )
    return mask


def require_channels_first(target: StoredMask) -> None:
    """Refuse a one-hot array with channels last, whose channels would be pooled as slices of a volume."""
    values = target.values
    short_last = target.spatial_dims is None and values.ndim > 2 and 1 < values.shape[-1] < min(values.shape[:-1])
    # One row rules out nearly every volume at little cost.
    if short_last and all((np.count_nonzero(part, axis=-1) == 1).all() for part in (values[0], values)):
        raise ValueError(
            f"target has the shape {values.shape} and is one-hot along its last axis. "
            "Save it with channels first, or save argmax(-1). Then pass num_classes."
        )
