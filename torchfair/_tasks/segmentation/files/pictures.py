"""Picture files and Pillow images, decoded into upright pages of pixels."""

import io
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from torchfair._tasks.segmentation.files.colours import as_stored, palette_mask, pixel_mask, visible
from torchfair._tasks.segmentation.files.stored import (
    DEFLATE_LIMIT,
    StoredMask,
    UnclearMaskError,
    from_io_extra,
    require_plausible_size,
)
from torchfair._tasks.segmentation.options import SegmentationSettings

_PICTURE_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF")
_PLAIN_MODES = ("1", "L", "I", "I;16", "I;16B", "I;16L", "F")
_ORIENTATION, _PHOTOMETRIC, _DESCRIPTION = 274, 262, 270  # TIFF and EXIF tags
_WHITE_IS_ZERO = 0


def read_picture(path: Path, argument: str, settings: SegmentationSettings) -> StoredMask:
    pillow, stored = from_io_extra("PIL.Image", "Pillow", path), path.stat().st_size
    try:
        # Given a path, Pillow maps a TIFF into memory, and scrambles one that is tagged with a quarter turn.
        with path.open("rb") as file, pillow.open(file, formats=_PICTURE_FORMATS) as image:
            luma = None
            if _is_lossy(image):
                luma = pillow.open(io.BytesIO(path.read_bytes()), formats=_PICTURE_FORMATS)
                luma.draft("L", None)  # as stored, before a blurred hue is mixed in and clipped
            return from_pillow(image, argument, settings, stored, luma)
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning) as error:
        raise UnclearMaskError(f"declares a size that is too large to unpack unasked. {error}") from None


def from_pillow(
    image: Any, argument: str, settings: SegmentationSettings, stored: float = math.inf, luma: Any = None
) -> StoredMask:
    """`stored` is the size of its file, and `luma` the same JPEG opened as grey."""
    _require_readable(image, settings)
    tags = getattr(image, "tag_v2", {})
    orientation = tags.get(_ORIENTATION)  # which Pillow removes as it loads a TIFF
    pages = _upright_pages(image, stored)
    orientation, mode = orientation or image.getexif().get(_ORIENTATION) or 1, pages[0].mode
    if len({(page.size, page.mode) for page in pages}) > 1:
        raise UnclearMaskError("has pages of different sizes or types. Save it without its thumbnails or pyramid.")
    if _is_lossy(image):
        luma = _stacked(pages if luma is None else _upright_pages(luma, stored), "L")
    palette: dict[int, int] = {}
    if mode == "P":
        is_lone_colour = not any((pages[0].getpalette() or [])[3:])
        values, palette = palette_mask(np.stack(pages), _stacked(pages, "RGBA"), is_lone_colour, argument, settings)
    elif mode in _PLAIN_MODES:
        greys = np.stack(pages)
        if mode in ("1", "L") and tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO:
            greys = as_stored(greys)
        values = pixel_mask(greys[..., None], luma, argument, settings)
    else:
        values = pixel_mask(visible(_stacked(pages, "RGBA")), luma, argument, settings)
    if len(pages) == 1:
        values = values[0]
    return StoredMask(values, values.ndim, rows_first=True, exif_orientation=orientation, palette=palette)


def _stacked(pages: list[Any], mode: str) -> np.ndarray:
    return np.stack([page.convert(mode) for page in pages])


def _is_lossy(image: Any) -> bool:
    return image.format in ("JPEG", "MPO") or "jpeg" in str(image.info.get("compression"))


def _upright_pages(image: Any, stored: float) -> list[Any]:
    from PIL.ImageOps import exif_transpose

    pages, count = [], image.n_frames if image.format == "TIFF" else 1
    for page in range(count):
        if count > 1:
            image.seek(page)
        require_plausible_size((count, image.height, image.width), 1, stored, 8 * DEFLATE_LIMIT)  # a bit a pixel
        pages.append(exif_transpose(image))
    return pages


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
