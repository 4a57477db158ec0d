"""A stored prediction and its target, brought onto one grid by what their headers declare."""

import numpy as np
from torch import Tensor

from torchfair._tasks.segmentation.files.stored import Geometry, StoredMask
from torchfair._tasks.segmentation.masks.grids import turn_onto
from torchfair._tasks.segmentation.options import SegmentationSettings

AXES_ASSUMED = "axes_assumed"


def with_matching_axes(
    preds: StoredMask, target: StoredMask, settings: SegmentationSettings
) -> tuple[StoredMask, StoredMask]:
    preds = on_grid_of(target, preds)
    preds, target = (_without_trailing_axis(mask, settings) for mask in (preds, target))
    sizes_are_known = preds.spatial_dims and target.spatial_dims and not settings.spatial_dims
    if sizes_are_known and _size(preds) != _size(target):
        raise ValueError(
            f"preds has the size {_size(preds)} and target {_size(target)}. Check the order of the two lists, or "
            "resize preds with nearest-neighbour interpolation. If a TIFF's pages are channels, pass spatial_dims=2."
        )
    return preds, target


def on_grid_of(target: StoredMask, preds: StoredMask) -> StoredMask:
    """`preds`, flipped and transposed as the two headers say. Nothing is resampled."""
    _require_same_conventions(preds, target)
    if preds.geometry and target.geometry and preds.geometry.affines and target.geometry.affines:
        return preds._replace(values=_turned(preds.values, preds.geometry, target.values, target.geometry))
    return preds


def order_of_axes(scan: StoredMask, other: StoredMask) -> frozenset[str]:
    """The batch's flags. Where a mask with no header fits a scan both ways, formats must say which is meant."""
    size = _size(scan)
    if not scan.geometry or other.geometry or size != size[::-1] or other.values.ndim < len(size):
        return frozenset()
    # nibabel's arrays are column-major, and so are SimpleITK's once they are transposed.
    if not other.rows_first and other.values.stride(-len(size)) < other.values.stride(-1):
        return frozenset()
    if other.rows_first or scan.from_itk:
        raise ValueError(
            "A scan is read as (X, Y, Z), but pictures, nnU-Net's .npz files and SimpleITK's arrays hold its axes in "
            f"reverse, and the size {size} fits both ways. Save both in one format. Or pass array.T for an array that "
            "is (Z, Y, X), and numpy.asfortranarray(array) for one that is (X, Y, Z)."
        )
    return frozenset([AXES_ASSUMED])


def spacing_in_millimetres(preds: StoredMask, target: StoredMask) -> np.ndarray:
    """The target's, or else the prediction's, or NaN. A header that names no unit is taken for millimetres."""
    known = [mask.geometry for mask in (target, preds) if mask.geometry and mask.geometry.spacing is not None]
    if not known:
        return np.full(3, np.nan)
    spacing = np.asarray(known[0].spacing)
    for geometry in known:  # a copy often keeps the numbers of a header, and loses its unit
        if geometry.millimetres and np.allclose(np.sort(np.asarray(geometry.spacing)), np.sort(spacing), rtol=1e-3):
            return spacing * geometry.millimetres
    return spacing


def _size(mask: StoredMask) -> tuple[int, ...]:
    return tuple(mask.values.shape[-(mask.spatial_dims or 0) :])


def _turned(preds: Tensor, own: Geometry, target: Tensor, grid: Geometry) -> Tensor:
    affines = [(own.affines[form], grid.affines[form]) for form in own.affines if form in grid.affines]
    affines = affines or list(zip(own.affines.values(), grid.affines.values(), strict=True))
    scales = {(own.millimetres or 1) / (grid.millimetres or 1)}
    if None in (own.millimetres, grid.millimetres):
        scales.add(1)
    turns = {
        turn_onto(preds, np.diag([scale, scale, scale, 1]) @ ours, target, theirs)
        for ours, theirs in affines
        for scale in scales
    }
    fitting = [turn for turn in turns if turn is not None]
    if len(fitting) > 1:
        raise ValueError(
            "A header's qform and sform disagree, and each pairs the voxels in another way. nibabel reads the sform, "
            "and SimpleITK often the qform. Save that file with the right one in both: image.set_qform(image.affine)."
        )
    if not fitting:
        raise ValueError(
            f"They are on different grids: preds has {_described(preds, own)}, and target has "
            f"{_described(target, grid)}. Check the order of the two lists. Save a prediction with the affine of its "
            "scan, or resample it: nibabel.processing.resample_from_to(preds, target, order=0)."
        )
    return fitting[0].of(preds)


def _described(mask: Tensor, geometry: Geometry) -> str:
    affine = next(iter(geometry.affines.values()))[:3] * (geometry.millimetres or 1)
    return f"the shape {tuple(mask.shape[-3:])} and the affine {(affine.round(4) + 0).tolist()}"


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
    axes = mask.spatial_dims or mask.values.ndim - bool(mask.layers)
    if axes <= max(2, settings.spatial_dims or 0) or mask.values.shape[-1] != 1 or mask.rows_first:
        return mask
    return mask._replace(values=mask.values[..., 0], spatial_dims=mask.spatial_dims and mask.spatial_dims - 1)
