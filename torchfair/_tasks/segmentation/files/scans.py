"""NIfTI, NRRD and MetaImage files, and the images of their libraries. Voxels come as ([C,] X, Y, Z)."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from torchfair._data.device import IN_CACHE
from torchfair._tasks.segmentation.files.stored import (
    DEFLATE_LIMIT,
    Geometry,
    StoredMask,
    UnclearMaskError,
    from_io_extra,
    require_plausible_size,
)
from torchfair._tasks.segmentation.masks.grids import is_default, spacing_of

_NIFTI_HEADER = 540  # bytes, of NIfTI-2
_LONGEST_TEXT_HEADER = 2**20
_LARGEST_ROUNDING = 0.25
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_NIFTI_UNITS = {1: 1e3, 2: 1.0, 3: 1e-3}  # millimetres, by code
_PREFIXES = {"": 1e3, "c": 10.0, "centi": 10.0, "m": 1.0, "milli": 1.0, "n": 1e-6, "nano": 1e-6}  # in millimetres
_PREFIXES |= dict.fromkeys(("u", "\u00b5", "\u03bc", "micro"), 1e-3)
_METRES = ("m", "meter", "meters", "metre", "metres")
_UNITS = {prefix + metre: size for prefix, size in _PREFIXES.items() for metre in _METRES}
_UNITS |= {"micron": 1e-3, "microns": 1e-3}
_NO_UNITS = {"", "px", "pixel", "pixels", "voxel", "voxels"}


def read_nifti(path: Path) -> StoredMask:
    nibabel = from_io_extra("nibabel", "nibabel", path)
    opener: Any = open
    compression = 1
    if path.suffix.lower() == ".gz":
        opener = from_io_extra("zlib_ng.gzip_ng", "zlib-ng", path).open  # three times quicker than gzip
        compression = DEFLATE_LIMIT
    with opener(path, "rb") as file:
        kind = nibabel.Nifti1Header
        if nibabel.Nifti2Header.may_contain_header(file.read(_NIFTI_HEADER)):
            kind = nibabel.Nifti2Header
        file.seek(0)
        header = kind.from_fileobj(file)
        shape, dtype = header.get_data_shape(), header.get_data_dtype()
        require_plausible_size(shape, dtype.itemsize, path.stat().st_size, compression)
        # In parts that stay in the cache. nibabel fills two whole buffers, which doubles the time of an evaluation.
        voxels = np.empty(math.prod(shape), dtype)
        file.seek(max(header.get_data_offset(), header.single_vox_offset))
        if sum(map(file.readinto, np.array_split(voxels, voxels.nbytes // IN_CACHE + 1))) < voxels.nbytes:
            raise EOFError("It ends before its last voxel.")
        file.read(2**16)  # gzip compares its checksum only at the end
    slope, intercept = header.get_slope_inter()
    values = nibabel.volumeutils.apply_read_scaling(voxels.reshape(shape, order="F"), slope, intercept)
    return _nifti_mask(_unstretched(values, slope or 1), header, header.get_best_affine())


def from_nibabel(image: Any) -> StoredMask:
    values = _unstretched(np.asarray(image.dataobj), getattr(image.dataobj, "slope", 1))
    return _nifti_mask(values, image.header, image.affine)


def _nifti_mask(values: np.ndarray, header: Any, affine: np.ndarray | None) -> StoredMask:
    channels = [size for size in values.shape[3:] if size > 1]
    if len(channels) > 1:
        raise UnclearMaskError(f"has the shape {values.shape}. Save (X, Y, Z), or (X, Y, Z, C) with channels last.")
    values = values.reshape((*(*values.shape, 1, 1)[:3], *channels), order="F")
    if channels:
        values = np.moveaxis(values, 3, 0)
    return StoredMask(values, 3, _nifti_geometry(header, affine))


def _unstretched(values: np.ndarray, slope: float) -> np.ndarray:
    """Labels that were stretched over an integer type come back as 0.99998, up to half a step from what was saved."""
    if slope == 1:
        return values
    whole = values.round()
    if np.abs(values - whole).max() <= min(0.75 * abs(slope) + 1e-5, _LARGEST_ROUNDING):
        return whole
    return values


def _nifti_geometry(header: Any, affine: np.ndarray | None) -> Geometry:
    if affine is None:
        return Geometry({}, None)
    if not hasattr(header, "get_sform"):  # such as FreeSurfer's
        return Geometry.of(affine)
    forms = {"sform": header.get_sform, "qform": header.get_qform}
    affines = {name: read() for name, read in forms.items() if header[f"{name}_code"]}
    spacing = _agreed_spacing(spacing_of(affine), header.get_zooms()[:3])
    return Geometry(affines, spacing, _NIFTI_UNITS.get(int(header["xyzt_units"]) % 8))


def _agreed_spacing(of_affine: np.ndarray, pixdim: tuple[float, ...]) -> np.ndarray | None:
    """A header holds it twice, and one of the two is often left at its default of 1."""
    zooms = np.append(pixdim, of_affine[len(pixdim) :])
    if np.allclose(zooms, of_affine, rtol=1e-3) or (zooms == 1).all():
        return of_affine
    if (of_affine == 1).all():
        return zooms
    return None


def from_torchio(image: Any) -> StoredMask:
    values = image.data.squeeze(0)
    if is_default(image.affine) and image.path is None:
        return StoredMask(values, 3, Geometry({}, None))
    return StoredMask(values, 3, Geometry.of(image.affine))


def read_itk(path: Path) -> StoredMask:
    itk = from_io_extra("SimpleITK", "SimpleITK", path)
    reader = itk.ImageFileReader()
    reader.SetImageIO({".nrrd": "NrrdImageIO", ".mha": "MetaImageIO"}[path.suffix.lower()])
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    fields = _text_header(path)
    segments = _segments(fields)
    size, channels = reader.GetSize(), reader.GetNumberOfComponents()
    layers = channels * int(np.prod(size[3:]))
    if segments and layers > 1:
        raise UnclearMaskError(
            f"keeps its segments in {layers} layers, as 3D Slicer does where they overlap. Export each segment to a "
            "file of its own, and pass a template with {class}."
        )
    itemsize = itk.Image([1, 1], reader.GetPixelID(), channels).GetSizeOfPixelComponent()
    require_plausible_size((*size, channels), itemsize, path.stat().st_size, DEFLATE_LIMIT)
    mask = from_itk(reader.Execute())
    assert mask.geometry is not None
    return mask._replace(geometry=_as_declared(mask.geometry, fields), segments=segments)


def from_itk(image: Any) -> StoredMask:
    from SimpleITK import GetArrayFromImage

    axes, affine = image.GetDimension(), np.eye(4)
    if axes > 3:
        raise UnclearMaskError(
            f"has the size {image.GetSize()}. Save (X, Y, Z), with any channels as a vector a voxel."
        )
    affine[:axes, :axes] = np.reshape(image.GetDirection(), (axes, axes)) * image.GetSpacing()
    affine[:axes, 3] = image.GetOrigin()
    values = GetArrayFromImage(image).T  # SimpleITK's arrays are (Z, Y, X, C)
    if axes == 2:
        values = values[..., None]
    return StoredMask(values, 3, Geometry.of(_LPS_TO_RAS @ affine), from_itk=True)


def _text_header(path: Path) -> dict[str, str]:
    """SimpleITK drops a header's units, and fills in a geometry where it has none."""
    with path.open("rb") as file:
        header = re.split(rb"\n\r?\n|\nElementDataFile", file.read(_LONGEST_TEXT_HEADER), maxsplit=1)[0]
    return dict(re.findall(r"^(\w[\w ]*?)(?::=|: | *= *)(.*?)\s*$", header.decode(errors="replace"), re.MULTILINE))


def _segments(fields: dict[str, str]) -> dict[str, int]:
    """Of a `.seg.nrrd` file. One that 3D Slicer wrote before 4.11 has no labels, and a layer for each segment."""
    keys = [key.removesuffix("_Name") for key in fields if re.fullmatch(r"Segment\d+_Name", key)]
    segments = {fields[f"{key}_Name"].casefold(): int(fields.get(f"{key}_LabelValue", 1)) for key in keys}
    if len(segments) < len(keys):
        raise UnclearMaskError("has two segments of one name. Merge them, or rename one.")
    return segments


def _as_declared(geometry: Geometry, fields: dict[str, str]) -> Geometry:
    units = set(re.findall(r'"(.*?)"', fields.get("space units", fields.get("units", "")).lower()))
    if units and units <= _NO_UNITS - {""}:
        return Geometry({}, None)
    geometry = geometry._replace(millimetres=_millimetres(units - _NO_UNITS))
    if fields.keys() & {"space directions", "TransformMatrix", "Orientation", "Rotation"}:
        return geometry
    if fields.keys() & {"spacings", "ElementSpacing", "ElementSize"}:
        return geometry._replace(affines={})
    return Geometry({}, None)


def _millimetres(units: set[str]) -> float | None:
    if not units:
        return None
    sizes = set(map(_UNITS.get, units))
    if None in sizes or len(sizes) > 1:
        raise UnclearMaskError(f"has the units {sorted(units)}. Save it with one of m, cm, mm, um, nm for all axes.")
    return sizes.pop()
