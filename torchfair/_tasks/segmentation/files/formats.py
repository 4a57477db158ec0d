"""One mask file -> its voxels, and what its format says about their axes."""

import io
import math
import re
import zipfile
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from torchfair._errors import listed
from torchfair._tasks.segmentation.files.pictures import Picture, UnclearMaskError, picture_mask
from torchfair._tasks.segmentation.grids import spacing_of
from torchfair._tasks.segmentation.options import SegmentationSettings

_PICTURE_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF")
_PLAIN_MODES = ("1", "L", "I", "I;16", "I;16B", "I;16L", "F")
_ORIENTATION, _PHOTOMETRIC, _DESCRIPTION = 274, 262, 270  # TIFF and EXIF tags
_WHITE_IS_ZERO = 0
_LARGEST_ROUNDING = 0.25
_NIFTI_HEADER = 540  # bytes, of NIfTI-2
_PART = 2**18  # bytes
_MILLIMETRES = {"meter": 1000, "micron": 0.001}
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])

_HARMLESS_SIZE = 2**24  # bytes
_DEFLATE_LIMIT = 1032  # gzip, zip and PNG cannot compress by more than this
_LARGEST_PACKED = 2**30  # voxels, or four times as many bytes, in a file of under a hundredth of its size


class StoredMask(NamedTuple):
    values: Any  # (*spatial) or (C, *spatial): an array or a tensor
    spatial_dims: int | None = None  # None where the format does not say
    affine: np.ndarray | None = None  # from a voxel to the scanner's space, as NIfTI defines it
    spacing: np.ndarray | None = None  # the size of a voxel along three axes, in a format for scans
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


def read_image(image: Any, index: int, side: str, settings: SegmentationSettings) -> StoredMask:
    """A Pillow image, read as its file would be."""
    try:
        _require_readable(image, settings)
        return _from_pages(image, _upright_pages(image, math.inf), None, side, settings)
    except UnclearMaskError as error:
        raise ValueError(f"Image {index} of {side} {error}") from None


def is_mask_file(path: Path) -> bool:
    return path.name.lower().endswith(tuple(_READERS))


def extension(path: Path) -> str:
    for ending in _READERS:
        if path.name.lower().endswith(ending):
            return ending
    raise ValueError(f"{path} is not a kind of mask file that can be read. Convert it to one of {', '.join(_READERS)}.")


def stem(path: Path) -> str:
    return path.name[: -len(extension(path))]


def _require_plausible_size(shape: tuple[int, ...], itemsize: float, stored: float, compression: float) -> None:
    """Refuse a header that declares more than `stored` bytes can hold, before any memory is set aside for it."""
    voxels = math.prod(int(length) for length in shape)
    declared = voxels * itemsize
    size = (
        f"declares the shape {tuple(map(int, shape))}, a size of {declared / 1e9:.3g} GB, in a file of {stored} bytes"
    )
    if declared > max(stored * compression, _HARMLESS_SIZE):
        raise UnclearMaskError(f"{size}, which cannot hold that much. It is damaged: copy or save it again.")
    if max(voxels, declared / 4) > _LARGEST_PACKED and declared > 100 * stored:
        raise UnclearMaskError(f"{size}, which is too large to unpack unasked. Load it yourself and pass the array.")


def _from_io_extra(module: str, package: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'Reading {path} needs {package}, from the io extra. In torchfair\'s folder, run: pip install ".[io]"'
        ) from error


def _read_numpy(path: Path, side: str, settings: SegmentationSettings) -> StoredMask:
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
                return StoredMask(_read_array(member, stored, _DEFLATE_LIMIT))


def _read_array(file: IO[bytes], stored: int, compression: int) -> np.ndarray:
    read_header = np.lib.format.read_array_header_2_0
    if np.lib.format.read_magic(file) == (1, 0):
        read_header = np.lib.format.read_array_header_1_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise UnclearMaskError("holds Python objects, which are never unpickled. Save a plain array with numpy.save.")
    _require_plausible_size(shape, dtype.itemsize, stored, compression)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _read_nifti(path: Path, side: str, settings: SegmentationSettings) -> StoredMask:
    nibabel = _from_io_extra("nibabel", "nibabel", path)
    opener, compression = open, 1
    if extension(path) == ".nii.gz":
        opener = _from_io_extra("zlib_ng.gzip_ng", "zlib-ng", path).open  # three times quicker than gzip
        compression = _DEFLATE_LIMIT
    with opener(path, "rb") as file:
        start = file.read(_NIFTI_HEADER)
        kind = nibabel.Nifti1Header
        if nibabel.Nifti2Header.may_contain_header(start):
            kind = nibabel.Nifti2Header
        header = kind(start[: kind.sizeof_hdr])
        shape, dtype = header.get_data_shape(), header.get_data_dtype()
        _require_plausible_size(shape, dtype.itemsize, path.stat().st_size, compression)
        file.seek(max(header.get_data_offset(), header.single_vox_offset))
        values = np.empty(shape[::-1], dtype)
        _read_into(values, file)
        file.read(_HARMLESS_SIZE // 256)  # gzip compares its checksum only at the end
    values = _scaled(values.T, *header.get_slope_inter())

    channels = [size for size in values.shape[3:] if size > 1]
    if len(channels) > 1:
        raise UnclearMaskError(f"has the shape {values.shape}. Save (X, Y, Z), or (X, Y, Z, C) with channels last.")
    values = values.reshape((*(*values.shape, 1, 1)[:3], *channels), order="F")
    if channels:
        values = np.moveaxis(values, 3, 0)
    affine = header.get_best_affine()
    unit = nibabel.nifti1.unit_codes.label.get(int(header["xyzt_units"]) % 8)
    mask = StoredMask(values, 3, spacing=_agreed_spacing(header, affine) * _MILLIMETRES.get(unit, 1))
    if header["sform_code"] or header["qform_code"]:
        return mask._replace(affine=affine)
    return mask


def _agreed_spacing(header: Any, affine: np.ndarray) -> np.ndarray:
    """A header holds it twice, and one of the two is often left at its default of 1. NaN if they truly differ."""
    of_affine = spacing_of(affine)
    zooms = of_affine.copy()
    given = header.get_zooms()[:3]
    zooms[: len(given)] = given
    if np.allclose(zooms, of_affine, rtol=1e-3) or (zooms == 1).all():
        return of_affine
    if (of_affine == 1).all():
        return zooms
    return np.full(3, np.nan)


def _read_into(values: np.ndarray, file: Any) -> None:
    """A part at a time, because gzip unpacks into a buffer of its own, which should stay in the cache."""
    content = values.reshape(-1).view(np.uint8).data
    for start in range(0, len(content), _PART):
        part = content[start : start + _PART]
        if file.readinto(part) < len(part):
            raise EOFError("it ends before its last voxel")


def _scaled(values: np.ndarray, slope: float | None, intercept: float | None) -> np.ndarray:
    """Labels that were stretched over an integer type come back as 0.99998, up to half a step from what was saved."""
    if slope is None or (slope, intercept) == (1, 0):
        return values
    values = values * np.float64(slope) + intercept
    whole = values.round()
    if np.abs(values - whole).max() <= min(0.75 * abs(slope) + 1e-5, _LARGEST_ROUNDING):
        return whole
    return values


def _read_itk(path: Path, side: str, settings: SegmentationSettings) -> StoredMask:
    itk = _from_io_extra("SimpleITK", "SimpleITK", path)
    reader = itk.ImageFileReader()
    reader.SetImageIO({".nrrd": "NrrdImageIO", ".mha": "MetaImageIO"}[extension(path)])
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    size, channels = reader.GetSize(), reader.GetNumberOfComponents()
    if len(size) > 3:
        raise UnclearMaskError(f"has the size {size}. Save (X, Y, Z), with any channels as a vector in each voxel.")
    itemsize = itk.Image([1, 1], reader.GetPixelID(), channels).GetSizeOfPixelComponent()
    _require_plausible_size((*size, channels), itemsize, path.stat().st_size, _DEFLATE_LIMIT)
    values = itk.GetArrayFromImage(reader.Execute()).T  # SimpleITK's arrays are (Z, Y, X, C)
    axes, affine = len(size), np.eye(4)
    if axes == 2:
        values = values[..., None]
    affine[:axes, :axes] = np.reshape(reader.GetDirection(), (axes, axes)) * reader.GetSpacing()
    affine[:axes, 3] = reader.GetOrigin()
    return StoredMask(values, 3, _LPS_TO_RAS @ affine, spacing_of(affine))


def _read_picture(path: Path, side: str, settings: SegmentationSettings) -> StoredMask:
    pillow, stored = _from_io_extra("PIL.Image", "Pillow", path), path.stat().st_size
    try:
        # Given a path, Pillow maps a TIFF into memory, and scrambles one that is tagged with a quarter turn.
        with path.open("rb") as file, pillow.open(file, formats=_PICTURE_FORMATS) as image:
            _require_readable(image, settings)
            luma = None
            if _is_lossy(image):
                again = pillow.open(io.BytesIO(path.read_bytes()), formats=_PICTURE_FORMATS)
                again.draft("L", None)  # the luma as stored, before a blurred hue is mixed in and clipped
                luma = _upright_pages(again, stored)
            return _from_pages(image, _upright_pages(image, stored), luma, side, settings)
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning) as error:
        raise UnclearMaskError(f"declares a size that is too large to unpack unasked. {error}") from None


def _is_lossy(image: Any) -> bool:
    return image.format in ("JPEG", "MPO") or "jpeg" in str(image.info.get("compression"))


class _Pages(NamedTuple):
    images: list[Any]  # turned upright
    orientation: int  # the EXIF tag that they had


def _upright_pages(image: Any, stored: float) -> _Pages:
    from PIL.ImageOps import exif_transpose

    count = 1
    if image.format == "TIFF":
        count = image.n_frames
    orientation = getattr(image, "tag_v2", {}).get(_ORIENTATION)  # which Pillow removes as it loads a TIFF
    pages = []
    for page in range(count):
        if count > 1:
            image.seek(page)
        _require_plausible_size((count, image.height, image.width), 1, stored, 8 * _DEFLATE_LIMIT)  # a bit a pixel
        pages.append(exif_transpose(image))
    return _Pages(pages, orientation or image.getexif().get(_ORIENTATION) or 1)


def _from_pages(
    image: Any, upright: _Pages, luma: _Pages | None, side: str, settings: SegmentationSettings
) -> StoredMask:
    pages, mode = upright.images, upright.images[0].mode
    if len({(page.size, page.mode) for page in pages}) > 1:
        raise UnclearMaskError("has pages of different sizes or types. Save it without its thumbnails or pyramid.")
    picture = Picture(
        inverted=mode in ("1", "L") and getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO,
        lone_colour=not any((pages[0].getpalette() or [])[3:]),
    )
    if mode in (*_PLAIN_MODES, "P"):
        picture = picture._replace(values=np.stack(pages))
    if mode not in _PLAIN_MODES:
        picture = picture._replace(rgba=np.stack([page.convert("RGBA") for page in pages]))
    if _is_lossy(image):
        picture = picture._replace(luma=np.stack([page.convert("L") for page in (luma or upright).images]))
    values, palette = picture_mask(picture, side, settings)
    if len(pages) == 1:
        values = values[0]
    return StoredMask(values, values.ndim, is_picture=True, exif_orientation=upright.orientation, palette=palette)


def _require_readable(image: Any, settings: SegmentationSettings) -> None:
    """Refuse what Pillow would decode into something else than was saved."""
    if image.mode not in _PLAIN_MODES and ";16" in str(getattr(image, "tile", "")):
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
    **dict.fromkeys((".nrrd", ".mha"), _read_itk),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif"), _read_picture),
}
