"""What a picture's pixels mean as a mask. Arrays here are (pages, H, W), with colour on a further axis."""

import numpy as np

from torchfair._errors import listed
from torchfair._tasks.segmentation.columns import VISIBLE
from torchfair._tasks.segmentation.files.stored import UnclearMaskError
from torchfair._tasks.segmentation.options import ANY, SegmentationSettings

_FEW_LEVELS = 8  # more shades than this are a gradient
_PATCH = 5  # a square this wide is wider than a soft or noisy edge
_SAVE_NUMBERS = "Save class numbers, with 0 as background, in a greyscale PNG: Image.fromarray(mask.astype('uint8'))."


def palette_mask(
    indices: np.ndarray, rgba: np.ndarray, is_lone_colour: bool, argument: str, settings: SegmentationSettings
) -> tuple[np.ndarray, dict[int, int]]:
    """The mask, and the class of each colour. With `is_lone_colour`, the palette has only black after index 0."""
    colours = rgba[..., :3] * (rgba[..., 3:] > 0)
    palette = _palette(indices, colours, is_lone_colour, settings)
    if palette is None:
        return pixel_mask(colours, None, argument, settings), {}
    return indices, palette if _tells_classes_apart(settings) else {}


def pixel_mask(
    pixels: np.ndarray, luma: np.ndarray | None, argument: str, settings: SegmentationSettings
) -> np.ndarray:
    """From one channel or three. Only a JPEG has `luma`."""
    is_grey = _is_grey(pixels)
    if is_grey:
        pixels = pixels[..., :1]
    if luma is not None and not (is_grey and _holds_probabilities(argument, settings)):
        return _without_noise(pixels, luma, settings)
    if is_grey:
        return _from_grey(pixels[..., 0], argument, settings)
    return _from_colours(pixels, argument, settings)


def _holds_probabilities(argument: str, settings: SegmentationSettings) -> bool:
    return argument == "preds" and settings.score_type == "probability"


def _class_count(settings: SegmentationSettings) -> int:
    """1 for a binary mask."""
    if settings.num_classes or len(settings.labels) > 2:
        return len(settings.labels)
    return 1


def _tells_classes_apart(settings: SegmentationSettings) -> bool:
    return bool(settings.asked_labels) or _class_count(settings) > 2


def _is_grey(pixels: np.ndarray) -> bool:
    return pixels.shape[-1] == 1 or bool((pixels[..., 1:] == pixels[..., :1]).all())


def _brightest(pixels: np.ndarray) -> np.ndarray:
    return np.maximum.reduce(list(np.moveaxis(pixels, -1, 0)))  # far faster than max(-1) on so short an axis


def _packed(colours: np.ndarray) -> np.ndarray:
    """0xRRGGBB."""
    return colours[..., 0].astype(np.int32) << 16 | colours[..., 1].astype(np.int32) << 8 | colours[..., 2]


def _levels(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(values.ravel()))


def _lines_the_border(marked: np.ndarray) -> bool:
    return bool(marked[:, [0, -1]].all() and marked[:, :, [0, -1]].all())


def _fills_a_patch(marked: np.ndarray) -> bool:
    for _ in range(_PATCH - 1):
        marked = marked[:, 1:] & marked[:, :-1]
        marked = marked[:, :, 1:] & marked[:, :, :-1]
    return bool(marked.any())


def as_stored(shown: np.ndarray) -> np.ndarray:
    """tifffile and ImageJ save masks with white as 0, and mean the stored values. Fax encoders mean the shown ones."""
    if _lines_the_border(shown == 0):
        raise UnclearMaskError(f"stores white as 0 but has a black border, so it may be inverted. {_SAVE_NUMBERS}")
    return ~shown


def visible(rgba: np.ndarray) -> np.ndarray:
    """The colours with black where they are transparent, or the alpha channel where that is the mask."""
    colours, alpha = rgba[..., :3], rgba[..., 3:]
    if alpha.min() == alpha.max() > 0:
        return colours
    shown = alpha[..., 0] > 0
    painted = np.unique(_packed(colours[shown]))
    if not len(painted):
        hidden = np.unique(_packed(colours))
        if len(hidden) == 2 and hidden[0] == 0:
            raise UnclearMaskError("is fully transparent, but its colours hold a mask. Save it without alpha.")
        return alpha
    if len(painted) == 1 and shown.all():
        raise UnclearMaskError(f"varies only in its alpha channel, which is nowhere 0. {_SAVE_NUMBERS}")
    if not painted.any() and _lines_the_border(shown):
        raise UnclearMaskError(f"is opaque black around a transparent part, so either may be the mask. {_SAVE_NUMBERS}")
    is_cutout = len(painted) > _FEW_LEVELS and not shown.all() and not _is_grey(colours[shown])
    if is_cutout or not painted.any():
        # Opacity says where the mask is but not which class, so it is returned as a colour.
        return alpha * np.array([1, 0, 0], dtype=np.uint8)
    if len(_levels(alpha)) > _FEW_LEVELS:
        if len(painted) == 1:
            return alpha
        return (colours * (alpha / 255)).round().astype(np.uint8)
    return colours * shown[..., None]


def _palette(
    indices: np.ndarray, colours: np.ndarray, is_lone_colour: bool, settings: SegmentationSettings
) -> dict[int, int] | None:
    """The index of each colour, where the indices are the mask. None where an optimiser has renumbered them."""
    used, first = np.unique(indices, return_index=True)
    shown = colours.reshape(-1, 3)[first]
    index_of = dict(zip(_packed(shown).tolist(), used.tolist(), strict=True))
    if len(index_of) < len(used):  # no optimiser keeps a colour twice
        return {}
    if _is_grey(shown):
        shades = shown[:, 0].tolist()
        is_gradient = len(shades) > _FEW_LEVELS and not _tells_classes_apart(settings)
        holds_label = any(label >= VISIBLE and label in shades for label in settings.asked_labels)
        if shades == used.tolist() or 0 < max(shades) < VISIBLE or is_gradient or holds_label:
            return None
    if used[0] == 0 and shown[0].any() and 0 not in index_of:
        corner = indices.flat[0]
        framed = corner not in (0, *settings.ignored) and _lines_the_border(indices == corner)
        if framed or is_lone_colour:
            raise UnclearMaskError(f"has a palette with no black, and index 0 may be its foreground. {_SAVE_NUMBERS}")
    black = index_of.get(0, 0)
    if black in (0, *settings.ignored):
        return index_of
    black_border = _lines_the_border(indices == black)
    if black_border and not _tells_classes_apart(settings):
        return None
    # Street scenes paint a class black, and a black shape may sit in a frame of index 0.
    if not black_border and (_class_count(settings) > 2 or _lines_the_border(indices == 0)):
        return index_of
    raise UnclearMaskError(
        f"has black at index {black} of its palette, so its indices and its colours disagree about the background. "
        f"{_SAVE_NUMBERS}"
    )


def _from_grey(values: np.ndarray, argument: str, settings: SegmentationSettings) -> np.ndarray:
    if values.dtype.kind != "u" or _class_count(settings) > 1:
        return values
    if _holds_probabilities(argument, settings) or settings.label == ANY or (argument == "target" and settings.merged):
        return values  # the options say what the shades are
    white = np.iinfo(values.dtype).max
    levels = _levels(values)
    if argument == "target":
        levels = levels[~np.isin(levels, settings.ignored)]
    if len(levels) <= _FEW_LEVELS or (levels > white // 2).sum() < 3:
        return values
    if argument == "preds":
        raise UnclearMaskError(
            f"has {len(levels)} shades, like a probability map or a mask with soft edges. Pass "
            "score_type='probability' to threshold it at mask_threshold, or num_classes if the shades are classes."
        )
    if levels[-1] < white or _fills_a_patch((values > white // 8) & (values < white - white // 8)):
        raise UnclearMaskError(
            f"has {len(levels)} shades, and not only along edges. Data comes as (preds, target, groups). "
            "Threshold a soft mask before saving it, or pass num_classes if the shades are classes."
        )
    return values > white // 2


def _from_colours(pixels: np.ndarray, argument: str, settings: SegmentationSettings) -> np.ndarray:
    colours = np.unique(_packed(pixels))
    names = listed(f"#{colour:06x}" for colour in colours.tolist())
    if _tells_classes_apart(settings) or (_class_count(settings) > 1 and np.count_nonzero(colours) > 1):
        raise UnclearMaskError(f"holds colours ({names}), which do not say what class each is. {_SAVE_NUMBERS}")
    if colours[0] and len(colours) > 1:
        raise UnclearMaskError(
            f"has no black among its colours ({names}), so its background is unclear. "
            f"(matplotlib's imsave applies a colour map.) {_SAVE_NUMBERS}"
        )
    brightness = _brightest(pixels)
    if len(_levels(brightness)) <= _FEW_LEVELS:
        if np.count_nonzero(colours) > 1 and settings.label != ANY:
            raise UnclearMaskError(
                f"holds several colours ({names}), which would be merged. Pass label='any' if that is meant. "
                f"To score each: {_SAVE_NUMBERS}"
            )
        return brightness > 0
    stretched = (brightness * (255 / brightness.max())).round().astype(np.uint8)
    return _from_grey(stretched, argument, settings)


def _without_noise(pixels: np.ndarray, luma: np.ndarray, settings: SegmentationSettings) -> np.ndarray:
    """A JPEG of one colour on black, split halfway between the two."""
    brightness = _brightest(pixels)
    peak = int(brightness.max())
    if peak < VISIBLE and peak == brightness.min():  # black, after rounding
        return np.zeros_like(brightness, dtype=bool)
    if peak < VISIBLE or _tells_classes_apart(settings):
        raise UnclearMaskError(
            f"is a JPEG, whose noise destroys class numbers: only a bright mask on black survives. {_SAVE_NUMBERS}"
        )
    core = brightness > peak // 2
    colour = np.median(pixels[core], axis=0).astype(np.float32)
    margin = colour.max() / 4
    if _fills_a_patch((brightness > margin) & (_brightest(np.abs(pixels - colour)) > margin)):
        raise UnclearMaskError(
            "is a JPEG with more than one shade or colour on black, or with heavy noise. For a grey probability map "
            f"in preds, pass score_type='probability'. {_SAVE_NUMBERS}"
        )
    # JPEG keeps luma sharp but smears hue, so a thin shape's core takes in some background: hence not the median.
    return luma > np.quantile(luma[core], 0.75) / 2
