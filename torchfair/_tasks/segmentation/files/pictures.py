"""Picture files and Pillow images, decoded into upright pages of pixels."""

import io
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from torchfair._tasks.segmentation.files.colours import Pixels, pixel_mask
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


def read_picture(path: Path, side: str, settings: SegmentationSettings) -> StoredMask:
    pillow, stored = from_io_extra("PIL.Image", "Pillow", path), path.stat().st_size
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


def from_pillow(image: Any, side: str, settings: SegmentationSettings) -> StoredMask:
    _require_readable(image, settings)
    return _from_pages(image, _upright_pages(image, math.inf), None, side, settings)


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
        require_plausible_size((count, image.height, image.width), 1, stored, 8 * DEFLATE_LIMIT)  # a bit a pixel
        pages.append(exif_transpose(image))
    return _Pages(pages, orientation or image.getexif().get(_ORIENTATION) or 1)


def _from_pages(
    image: Any, upright: _Pages, luma: _Pages | None, side: str, settings: SegmentationSettings
) -> StoredMask:
    pages, mode = upright.images, upright.images[0].mode
    if len({(page.size, page.mode) for page in pages}) > 1:
        raise UnclearMaskError("has pages of different sizes or types. Save it without its thumbnails or pyramid.")
    pixels = Pixels(
        inverted=mode in ("1", "L") and getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO,
        lone_colour=not any((pages[0].getpalette() or [])[3:]),
    )
    if mode in (*_PLAIN_MODES, "P"):
        pixels = pixels._replace(values=np.stack(pages))
    if mode not in _PLAIN_MODES:
        pixels = pixels._replace(rgba=np.stack([page.convert("RGBA") for page in pages]))
    if _is_lossy(image):
        pixels = pixels._replace(luma=np.stack([page.convert("L") for page in (luma or upright).images]))
    values, palette = pixel_mask(pixels, side, settings)
    if len(pages) == 1:
        values = values[0]
    return StoredMask(values, values.ndim, rows_first=True, exif_orientation=upright.orientation, palette=palette)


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
