"""One mask file -> its voxels, and what its format says about their axes."""

import re
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from torchfair._errors import listed
from torchfair._segmentation.files.pictures import Picture, UnclearMaskError, picture_mask
from torchfair._segmentation.options import SegmentationSettings

_PICTURE_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF")
_PLAIN_MODES = ("1", "L", "I", "I;16", "I;16B", "I;16L", "F")
_ORIENTATION, _PHOTOMETRIC, _DESCRIPTION = 274, 262, 270  # TIFF and EXIF tags
_WHITE_IS_ZERO = 0
_LARGEST_ROUNDING = 0.25


class StoredMask(NamedTuple):
    values: Any  # (*spatial) or (C, *spatial): an array, or a tensor that was passed beside a file
    spatial_dims: int | None = None  # None where the format does not say
    affine: np.ndarray | None = None  # from a NIfTI voxel to the scanner's space
    is_picture: bool = False
    exif_orientation: int = 1
    palette: Mapping[int, int] = {}  # the class that each colour stands for


Reader = Callable[[Path, str, SegmentationSettings], StoredMask]


def read_mask(path: Path, side: str, settings: SegmentationSettings) -> StoredMask:
    """`side` is "preds" or "target"."""
    read = _READERS[extension(path)]
    try:
        mask = read(path, side, settings)
        if mask.values.dtype.kind not in "biuf":
            raise UnclearMaskError(f"holds values of the type {mask.values.dtype}. Save real numbers or booleans.")
    except UnclearMaskError as error:
        raise ValueError(f"The {side} file {path} {error}") from None
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each decoder has errors of its own for a damaged file
        raise ValueError(
            f"The {side} file {path} cannot be read: it is damaged, or not what its extension says. "
            f"Copy or save it again. ({type(error).__name__}: {error})"
        ) from error
    return mask


def extension(path: Path) -> str:
    for ending in _READERS:
        if path.name.lower().endswith(ending):
            return ending
    raise ValueError(f"{path} is not a kind of mask file that can be read. Convert it to one of {', '.join(_READERS)}.")


def _from_io_extra(module: str, package: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'Reading {path} needs {package}, from the io extra. In torchfair\'s folder, run: pip install ".[io]"'
        ) from error


def _read_numpy(path: Path, side: str, settings: SegmentationSettings) -> StoredMask:
    with path.open("rb") as file:
        try:
            stored = np.load(file, allow_pickle=False)
            if isinstance(stored, np.ndarray):
                return StoredMask(stored)
            if len(stored.files) == 1:
                return StoredMask(stored[stored.files[0]])
        except ValueError as error:
            if "pickle" not in str(error):
                raise
            raise UnclearMaskError(
                "is damaged, or holds Python objects, which are never unpickled. Save a plain array with numpy.save."
            ) from None
    raise UnclearMaskError(
        f"holds {len(stored.files)} arrays ({listed(stored.files)}), so which is the mask is unclear. "
        "Save the mask alone, or pass the arrays themselves: numpy.load(path)[name]."
    )


def _read_nifti(path: Path, side: str, settings: SegmentationSettings) -> StoredMask:
    nibabel = _from_io_extra("nibabel", "nibabel", path)
    data = path.read_bytes()
    # nibabel stops reading before gzip's checksum, so it would return the voxels of a damaged file.
    if extension(path) == ".nii.gz":
        data = _from_io_extra("zlib_ng.gzip_ng", "zlib-ng", path).decompress(data)  # three times quicker than gzip
    version = nibabel.Nifti2Image if nibabel.Nifti2Header.may_contain_header(data) else nibabel.Nifti1Image
    image = version.from_bytes(data)
    values = np.asarray(image.dataobj)
    if (image.dataobj.slope, image.dataobj.inter) != (1, 0):
        values = _without_scaling_error(values, image.dataobj.slope)
    channels = [size for size in values.shape[3:] if size > 1]
    if len(channels) > 1:
        raise UnclearMaskError(f"has the shape {values.shape}. Save (X, Y, Z), or (X, Y, Z, C) with channels last.")
    values = values.reshape((*(*values.shape, 1, 1)[:3], *channels))
    placed = image.header["sform_code"] or image.header["qform_code"]
    return StoredMask(np.moveaxis(values, 3, 0) if channels else values, 3, image.affine if placed else None)


def _without_scaling_error(values: np.ndarray, slope: float) -> np.ndarray:
    """Labels that were stretched over an integer type come back as 0.99998, up to half a step from what was saved."""
    whole = values.round()
    return whole if np.abs(values - whole).max() <= min(0.75 * abs(slope) + 1e-5, _LARGEST_ROUNDING) else values


def _read_picture(path: Path, side: str, settings: SegmentationSettings) -> StoredMask:
    pillow = _from_io_extra("PIL.Image", "Pillow", path)
    # Given a path, Pillow maps a TIFF into memory, and scrambles one that is tagged with a quarter turn.
    with path.open("rb") as file, pillow.open(file, formats=_PICTURE_FORMATS) as image:
        _require_readable(image, settings)
        tags = dict(getattr(image, "tag_v2", {}))
        orientation = tags.get(_ORIENTATION) or image.getexif().get(_ORIENTATION) or 1
        lossy = image.format in ("JPEG", "MPO") or "jpeg" in str(image.info.get("compression"))
        pages, luma = _upright_pages(image), None
        if lossy:
            again = pillow.open(file, formats=_PICTURE_FORMATS)
            again.draft("L", None)  # the luma as stored, before a blurred hue is mixed in and clipped
            luma = [page.convert("L") for page in _upright_pages(again)]
    if len({(page.size, page.mode) for page in pages}) > 1:
        raise UnclearMaskError("has pages of different sizes or types. Save it without its thumbnails or pyramid.")
    mode = pages[0].mode
    picture = Picture(
        values=np.stack([np.asarray(page) for page in pages]) if mode in (*_PLAIN_MODES, "P") else None,
        rgba=None if mode in _PLAIN_MODES else np.stack([np.asarray(page.convert("RGBA")) for page in pages]),
        luma=None if luma is None else np.stack(luma),
        inverted=mode in ("1", "L") and tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO,
        lone_colour=not any((pages[0].getpalette() or [])[3:]),
    )
    values, palette = picture_mask(picture, side, settings)
    values = values if len(pages) > 1 else values[0]
    return StoredMask(values, values.ndim, is_picture=True, exif_orientation=orientation, palette=palette)


def _upright_pages(image: Any) -> list[Any]:
    from PIL.ImageOps import exif_transpose

    pages = []
    for page in range(image.n_frames if image.format == "TIFF" else 1):
        image.seek(page)
        pages.append(exif_transpose(image))
    return pages


def _require_readable(image: Any, settings: SegmentationSettings) -> None:
    """Refuse what Pillow would decode into something else than was saved."""
    if image.mode not in _PLAIN_MODES and ";16" in str(image.tile):
        raise UnclearMaskError("has 16-bit colour, of which only 8 bits can be read. Save it with one channel.")
    if image.format in ("PNG", "GIF") and image.n_frames > 1:
        raise UnclearMaskError("is an animation. Save a volume as a multi-page TIFF, NIfTI or .npy file.")
    if image.format == "TIFF" and settings.spatial_dims is None:
        channels = re.search(r'(?:^channels=|SizeC=")(\d+)', str(image.tag_v2.get(_DESCRIPTION)), re.MULTILINE)
        if channels and int(channels[1]) > len(image.getbands()):
            raise UnclearMaskError(
                f"has {channels[1]} channels among its pages, which would be pooled. If each page is a channel, pass "
                "spatial_dims=2 and num_classes. Otherwise save a label map."
            )


_READERS: dict[str, Reader] = {
    **dict.fromkeys((".npy", ".npz"), _read_numpy),
    **dict.fromkeys((".nii", ".nii.gz"), _read_nifti),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif"), _read_picture),
}
