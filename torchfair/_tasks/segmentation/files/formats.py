"""One mask file, or one image of another library -> its voxels, and what its format says about them."""

import sys
import zipfile
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np

from torchfair._errors import listed
from torchfair._tasks.segmentation.files.pictures import from_pillow, read_picture
from torchfair._tasks.segmentation.files.scans import from_itk, from_nibabel, from_torchio, read_itk, read_nifti
from torchfair._tasks.segmentation.files.stored import (
    DEFLATE_LIMIT,
    Geometry,
    StoredMask,
    UnclearMaskError,
    require_plausible_size,
)
from torchfair._tasks.segmentation.masks.grids import affines_of, is_default, spacing_of
from torchfair._tasks.segmentation.masks.pairs import as_mask
from torchfair._tasks.segmentation.options import SegmentationSettings

_NUMPY, _NIFTI, _ITK = (".npy", ".npz"), (".nii", ".nii.gz"), (".nrrd", ".mha")
_EXTENSIONS = (*_NUMPY, *_NIFTI, *_ITK, ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif")
_IMAGE_CLASSES = {
    "PIL.Image": "Image",
    "nibabel.spatialimages": "SpatialImage",
    "torchio": "Image",
    "SimpleITK": "Image",
}
_NNUNET_ARRAYS = ("probabilities", "softmax")


def is_path(item: Any) -> bool:
    return isinstance(item, (str, PathLike))


def is_mask_file(path: Path | str) -> bool:
    return str(path).lower().endswith(_EXTENSIONS)


def extension(path: Path | str) -> str:
    name = str(path).lower()
    for ending in _EXTENSIONS:
        if name.endswith(ending):
            return ending
    raise ValueError(f"{path} is not a kind of mask file that can be read. Convert it to {', '.join(_EXTENSIONS)}.")


def stem(path: Path) -> str:
    return path.name[: -len(extension(path))]


def library_of(item: Any) -> str | None:
    """The module of an image's class; None for anything else. Nobody holds an image without having imported it."""
    for module, name in _IMAGE_CLASSES.items():
        if isinstance(item, getattr(sys.modules.get(module), name, ())):
            return module
    return None


def paths_of(masks: Any) -> list[Path] | None:
    """Of a list in which each mask is a file, or an image that was opened from one."""
    is_list = isinstance(masks, (list, tuple)) or getattr(masks, "ndim", None) == 1 or hasattr(masks, "to_list")
    if not is_list:
        return None
    paths = list(takewhile(lambda path: is_path(path) and is_mask_file(path), map(_file_of, masks)))
    return list(map(Path, paths)) if 0 < len(paths) == len(masks) else None


def _file_of(item: Any) -> Any:
    library = library_of(item)
    if library == "PIL.Image":
        return getattr(item, "filename", None)
    if library == "torchio":
        return item.path
    if library == "nibabel.spatialimages":
        return item.get_filename()
    return item


def read_mask(item: Any, argument: str, settings: SegmentationSettings, index: int = 0) -> StoredMask:
    """A file, an image or an array, with its values as a tensor. `argument` is "preds" or "target"."""
    try:
        if is_path(item):
            mask = _read_file(Path(item).expanduser(), argument, settings)
        else:
            mask = _in_memory(item, argument, settings)
    except UnclearMaskError as error:
        subject = f"The {argument} file {item}" if is_path(item) else f"Image {index} of {argument}"
        raise ValueError(f"{subject} {error}") from None
    return mask._replace(values=as_mask(mask.values, argument))


def _in_memory(item: Any, argument: str, settings: SegmentationSettings) -> StoredMask:
    """An image is read as its file would be."""
    library = library_of(item)
    if library == "PIL.Image":
        return from_pillow(item, argument, settings)
    if library == "torchio":
        return from_torchio(item)
    if library == "SimpleITK":
        return from_itk(item)
    if library == "nibabel.spatialimages":
        return from_nibabel(item)
    affines = affines_of(item, 1)
    if affines is None or is_default(affines[0]) or item.ndim < 3:
        return StoredMask(item)
    return StoredMask(item, geometry=Geometry({"sform": affines[0]}, spacing_of(affines[0])))


def _read_file(path: Path, argument: str, settings: SegmentationSettings) -> StoredMask:
    readers = dict.fromkeys(_NUMPY, _read_numpy) | dict.fromkeys(_NIFTI, read_nifti) | dict.fromkeys(_ITK, read_itk)
    reader = readers.get(extension(path))
    try:
        mask = reader(path) if reader else read_picture(path, argument, settings)
    except (UnclearMaskError, ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each decoder has errors of its own for a damaged file
        raise ValueError(
            f"The {argument} file {path} cannot be read: it is damaged, or not what its extension says. "
            f"Copy or save it again. ({type(error).__name__}: {error})"
        ) from error
    if mask.values.dtype.kind not in "biuf":
        raise UnclearMaskError(f"holds values of the type {mask.values.dtype}. Save real numbers or booleans.")
    return mask


def _read_numpy(path: Path) -> StoredMask:
    stored = path.stat().st_size
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
        file.seek(0)
        if not is_archive:
            return StoredMask(_read_array(file, stored, 1))
        with zipfile.ZipFile(file) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            if len(names) != 1:
                raise UnclearMaskError(
                    f"holds {len(names)} arrays ({listed(names)}), so which is the mask is unclear. "
                    "Save the mask alone, or pass the arrays themselves: numpy.load(path)[name]."
                )
            with archive.open(archive.namelist()[0]) as member:
                return StoredMask(_read_array(member, stored, DEFLATE_LIMIT), rows_first=names[0] in _NNUNET_ARRAYS)


def _read_array(file: IO[bytes], stored: int, compression: int) -> np.ndarray:
    read_header = np.lib.format.read_array_header_2_0
    if np.lib.format.read_magic(file) == (1, 0):
        read_header = np.lib.format.read_array_header_1_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise UnclearMaskError("holds Python objects, which are never unpickled. Save a plain array with numpy.save.")
    require_plausible_size(shape, dtype.itemsize, stored, compression)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)
