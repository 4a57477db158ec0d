"""Masks as people save them. Expected Dice comes from NumPy on the arrays that were saved."""

import gzip
import io
import os
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import SimpleITK as sitk
import torch
import torchio
from PIL import Image

import torchfair
from torchfair.functional import dice_gap, dice_per_sample

LESIONS = Path(__file__).parents[3] / "shared" / "data" / "ms_lesions"
ROWS, COLUMNS = np.mgrid[:60, :80]
DISC = (ROWS - 25) ** 2 + (COLUMNS - 33) ** 2 < 17**2
OTHER = np.roll(DISC, (4, 7), (0, 1))
EMPTY = np.zeros_like(DISC)
CLASSES = (DISC * (1 + (COLUMNS > 35))).astype(np.uint8)
BLURRED = np.clip((21 - np.hypot(ROWS - 25, COLUMNS - 33)) / 8, 0, 1)
SOFT_EDGED = np.clip((18 - np.hypot(ROWS - 25, COLUMNS - 33)) / 2, 0, 1)
VOLUME = np.random.default_rng(0).integers(0, 3, (6, 7, 8)).astype(np.uint8)
GUESS = np.roll(VOLUME, 1, 0)
AFFINE = np.array([[-0.9, 0.1, 0, 90], [0.1, 0.9, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]])
BLACK, WHITE, RED, GREEN, BLUE = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 255, 0), (0, 0, 255)


def numpy_dice(preds, target):
    return 2 * ((preds != 0) & (target != 0)).sum() / (np.count_nonzero(preds) + np.count_nonzero(target))


def class_dice(preds, target):
    return np.mean([numpy_dice(preds == k, target == k) for k in (1, 2)])


def dice(preds, target, **options):
    return dice_per_sample([preds], [target], **options).item()


def report(preds, target, **options):
    return torchfair.evaluate_segmentation([preds], [target], ["F"], **options)


def picture(values, dtype=np.uint8):
    return Image.fromarray(np.asarray(values).astype(dtype))


def painted(mask, *colours):
    return picture(np.array(colours)[mask.astype(int)])


def paletted(mask, *colours):
    image = picture(mask)
    image.putpalette([part for colour in colours for part in colour])
    return image


def with_alpha(colours, alpha):
    return picture(np.dstack([colours, alpha]))


def noise(*channels):
    return np.random.default_rng(1).integers(0, 256, (*DISC.shape, *channels))


@pytest.fixture
def save(tmp_path):
    def save(name, content, affine=AFFINE, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif isinstance(content, Image.Image):
            content.save(path, **options)
        elif isinstance(content, list):
            content[0].save(path, save_all=True, append_images=content[1:], **options)
        elif ".nii" in name:
            nib.save(nib.Nifti1Image(content, affine, **options) if isinstance(content, np.ndarray) else content, path)
        else:
            with path.open("wb") as file:
                (np.savez_compressed if name.lower().endswith("z") else np.save)(file, content)
        return path

    return save


BINARY = {
    "ones.png": picture,
    "white.png": lambda mask: picture(mask * 255),
    "UPPER.PNG": lambda mask: picture(mask * 255),
    "one_bit.png": Image.fromarray,
    "one_bit.tif": Image.fromarray,
    "sixteen_ones.png": lambda mask: picture(mask, np.uint16),
    "sixteen_256.png": lambda mask: picture(mask * 256, np.uint16),
    "sixteen.tiff": lambda mask: picture(mask * 65535, np.uint16),
    "big_endian.tif": lambda mask: picture(mask, ">u2"),
    "int32.tif": lambda mask: picture(mask, np.int32),
    "float.tif": lambda mask: picture(mask, np.float32),
    "white.bmp": lambda mask: picture(mask * 255),
    "white.gif": lambda mask: picture(mask * 255),
    "grey_as_rgb.png": lambda mask: painted(mask, BLACK, (1, 1, 1)),
    "red.png": lambda mask: painted(mask, BLACK, RED),
    "darkest_blue.png": lambda mask: painted(mask, BLACK, (0, 0, 1)),
    "opaque.png": lambda mask: painted(mask, BLACK, GREEN).convert("RGBA"),
    "translucent.png": lambda mask: painted(mask, (0, 0, 0, 128), (0, 0, 255, 128)),
    "overlay.png": lambda mask: painted(mask, (0, 0, 0, 0), (30, 144, 255, 90)),
    "alpha_on_black.png": lambda mask: painted(mask, (0, 0, 0, 0), (0, 0, 0, 255)),
    "alpha_on_white.png": lambda mask: painted(mask, (255, 255, 255, 0), (255, 255, 255, 255)),
    "ink.png": lambda mask: painted(mask, (255, 255, 255, 0), (0, 0, 0, 255)),
    "garbage.png": lambda mask: with_alpha(np.where(mask[..., None], RED, noise(3)), mask * 255),
    "cutout.png": lambda mask: with_alpha(noise(3) * (ROWS > 20)[..., None], mask * 255),
    "la_opaque.png": lambda mask: picture(mask * 255).convert("LA"),
    "la_alpha.png": lambda mask: painted(mask, (0, 0), (0, 255)),
    "palette.png": lambda mask: paletted(mask, BLACK, (0, 0, 128)),
    "palette_white_first.png": lambda mask: paletted(mask, WHITE, RED),
    "palette_all_black.png": lambda mask: paletted(mask, BLACK, BLACK),
    "palette_optimised.png": lambda mask: paletted(~mask, WHITE, BLACK),
    "palette_quantised.png": lambda mask: painted(mask, BLACK, RED).quantize(2),
    "palette_web.png": lambda mask: painted(mask, BLACK, WHITE).convert("P"),
    "bool.npy": lambda mask: mask,
    "UPPER.NPY": lambda mask: mask.astype(np.uint8) * 255,
    "trailing.npy": lambda mask: mask[..., None],
    "big_endian.npy": lambda mask: mask.astype(">u2"),
    "column_major.npy": np.asfortranarray,
    "one.npz": lambda mask: mask.astype(np.float16),
    "flat.nii": lambda mask: mask.astype(np.uint8),
    "slice.nii.gz": lambda mask: mask.astype(np.int16)[..., None],
}


@pytest.mark.parametrize("name", BINARY)
def test_binary_masks_as_people_save_them(save, name):
    truth, guess, empty = (save(f"{k}/{name}", BINARY[name](mask)) for k, mask in enumerate((DISC, OTHER, EMPTY)))
    found = dice_per_sample([guess, OTHER, guess, empty, EMPTY], [truth, truth, torch.tensor(DISC), truth, empty])
    assert found.tolist() == pytest.approx([numpy_dice(OTHER, DISC)] * 3 + [0, 1])


@pytest.mark.parametrize("colour", [255, 128, WHITE, RED, GREEN, BLUE, (128, 0, 0), (255, 255, 0)])
@pytest.mark.parametrize(("quality", "least"), [(95, 0.999), (75, 0.99), (40, 0.97)])
def test_jpeg_noise_is_not_foreground(save, colour, quality, least):
    black = np.zeros_like(colour)
    path = save("disc.JPG", painted(DISC, black, colour), quality=quality)
    assert dice(path, DISC) >= least
    assert dice(DISC, path) >= least
    assert dice(save("empty.jpeg", painted(EMPTY, black, colour), quality=quality), EMPTY) == 1
    assert dice(save("full.jpg", painted(~EMPTY, black, colour), quality=quality), ~EMPTY) == 1


@pytest.mark.parametrize("colour", [WHITE, RED, BLUE])
def test_thin_lines_survive_a_good_jpeg(save, colour):
    vessels = ((ROWS + 2 * COLUMNS) % 23 < 2) | (ROWS == 31)
    assert dice(save("a.jpg", painted(vessels, BLACK, colour), quality=95), vessels) == 1
    assert dice(save("a.tif", painted(vessels, BLACK, colour), compression="jpeg", quality=95), vessels) == 1


@pytest.mark.parametrize(
    "content",
    [
        picture(CLASSES),
        picture(CLASSES, np.uint16),
        picture(CLASSES).convert("RGB"),
        with_alpha(picture(CLASSES).convert("RGB"), DISC * 255),
        paletted(CLASSES, BLACK, GREEN, RED),
        paletted(CLASSES, WHITE, BLACK, RED),
        paletted(CLASSES, BLACK, (128, 128, 128), WHITE),
        paletted(2 - CLASSES, (2, 2, 2), (1, 1, 1), BLACK),
    ],
)
def test_label_maps(save, content):
    guess = np.roll(CLASSES, 3, 1)
    assert dice(guess, save("a.png", content), num_classes=3) == pytest.approx(class_dice(guess, CLASSES))


def test_one_label_and_a_void_label(save):
    guess = np.roll(CLASSES, 3, 1)
    expected = numpy_dice(guess == 2, CLASSES == 2)
    files = [save(f"{k}.png", paletted(mask, BLACK, GREEN, RED)) for k, mask in enumerate((guess, CLASSES))]
    assert dice(*files, label=2) == pytest.approx(expected)
    shades = [save(f"{k}.png", painted(mask, 0, 255, 128)) for k, mask in enumerate((guess, CLASSES))]
    assert dice(*shades, label=128) == pytest.approx(expected)
    void = save("void.png", picture(np.where(ROWS < 20, 255, CLASSES)))
    assert dice(guess, void, num_classes=3, ignore_index=255) == pytest.approx(class_dice(guess[20:], CLASSES[20:]))
    assert dice(save("colours.png", painted(CLASSES, BLACK, RED, BLUE)), DISC, label="any") == 1


@pytest.mark.parametrize("threshold", [0.5, 0.8])
def test_probability_maps(save, threshold):
    options = {"score_type": "probability", "mask_threshold": threshold}
    eight_bit = (BLURRED * 255).round()
    expected = numpy_dice(eight_bit / 255 >= threshold, OTHER)
    for name, content in (("a.png", picture(eight_bit)), ("a.nii", eight_bit.astype(np.uint8))):
        assert dice(save(name, content), OTHER, **options) == pytest.approx(expected)
    assert dice(save("b.png", picture(eight_bit * 257, np.uint16)), OTHER, **options) == pytest.approx(expected)
    assert dice(save("a.jpg", picture(eight_bit)), OTHER, **options) == pytest.approx(expected, abs=0.01)
    assert dice(save("c.png", picture(eight_bit)), OTHER * 2, label=2, **options) == pytest.approx(expected)
    floats = save("a.tif", picture(BLURRED, np.float32))
    assert dice(floats, OTHER, mask_threshold=threshold) == pytest.approx(numpy_dice(threshold <= BLURRED, OTHER))
    # A nearly empty map has the values 0 and 1 only, and is not a mask.
    maps = [save("faint.png", picture(DISC)), save("sure.png", picture(DISC * 255))]
    assert dice_per_sample(maps, [DISC, DISC], **options).tolist() == [0, 1]


def test_a_target_with_soft_edges_is_cut_halfway(save):
    shades = (SOFT_EDGED * 255).round()
    for content in (
        picture(shades),
        picture(shades[..., None] * [0, 0, 1]),
        with_alpha(painted(EMPTY, RED), shades),
        with_alpha(painted(EMPTY, BLACK), shades),
    ):
        assert dice(shades > 127, save("a.png", content)) == 1


def test_alpha_that_marks_the_field_of_view_is_not_the_mask(save):
    assert dice(save("a.png", with_alpha(painted(DISC, BLACK, WHITE), (ROWS + COLUMNS > 5) * 255)), DISC) == 1


def test_instance_numbers_are_all_foreground(save):
    instances = (ROWS // 5 * 16 + COLUMNS // 5) * DISC
    assert dice(save("a.png", picture(instances, np.uint16)), DISC, label="any") == 1


def test_tiff_that_stores_white_as_zero(save):
    # Pillow flips the values as it writes this tag, so `stored` is what tifffile would write for the mask.
    stored = save("a.tif", Image.fromarray(~DISC), tiffinfo={262: 0})
    assert dice(stored, DISC) == 1
    with pytest.raises(ValueError, match=r"b\.tif stores white as 0"):
        dice(save("b.tif", Image.fromarray(DISC), tiffinfo={262: 0}), DISC)


@pytest.mark.parametrize("ending", ["png", "tif"])
def test_exif_orientation(save, ending):
    def tagged(name, mask, orientation):
        exif = Image.Exif()
        exif[274] = orientation
        return save(f"{name}.{ending}", picture(mask), exif=exif)

    assert dice(tagged("quarter", np.rot90(DISC), 6), DISC) == 1
    assert dice(tagged("a", OTHER, 3), tagged("b", DISC, 3)) == pytest.approx(numpy_dice(OTHER, DISC))
    for guess, truth in ((tagged("half", DISC, 3), DISC), (tagged("square", DISC[:, :60], 6), DISC[:, :60])):
        with pytest.raises(ValueError, match=r"(half|square).*EXIF"):
            dice(guess, truth)


def sixteen_bit_rgb():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, b"IDAT" + zlib.compress(b"\0" + b"\0\1" * 3), b"IEND")))


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.png", picture(BLURRED * 255), {}, "shades.*score_type='probability'"),
        ("a.npy", noise().astype(np.uint8), {}, "score_type='probability'"),
        ("a.png", painted(CLASSES, BLACK, RED, BLUE), {}, "several colours.*label='any'"),
        ("a.png", picture(CLASSES), {}, "several labels.*num_classes.*label='any'"),
        ("a.png", picture(DISC * 255), {"num_classes": 2}, "255, which is not a class.*0/255"),
        ("a.png", picture(DISC * 255), {"label": 1}, "nothing equals label=1"),
        ("a.png", painted(CLASSES, BLACK, RED, GREEN), {"num_classes": 3}, "#ff0000.*what class"),
        ("a.png", painted(CLASSES, BLACK, RED, GREEN), {"num_classes": 2}, "what class"),
        ("a.png", painted(DISC, BLACK, RED), {"label": 1}, "what class"),
        ("a.png", painted(DISC, WHITE, RED), {}, "no black"),
        ("a.png", painted(DISC, (68, 1, 84), (253, 231, 37)), {}, "imsave"),
        ("a.png", painted(DISC, (0, 0, 0, 0), (255, 255, 255, 0)), {}, "fully transparent"),
        ("a.png", painted(DISC, (0, 0, 0, 99), (0, 0, 0, 255)), {}, "only in its alpha"),
        ("a.png", painted(DISC, (0, 0, 0, 255), (0, 0, 0, 0)), {}, "either may be the mask"),
        ("a.png", picture(BLURRED * 255), {"label": 2}, "score_type='probability'"),
        ("a.png", paletted(noise() % 2, WHITE, BLACK), {}, "disagree about the background"),
        ("a.png", paletted(2 - CLASSES, RED, GREEN, BLACK), {"num_classes": 3}, "disagree about the background"),
        ("a.png", paletted(~DISC, RED, WHITE), {}, "index 0 may be its foreground"),
        ("a.png", painted(EMPTY, WHITE).quantize(), {}, "index 0 may be its foreground"),
        ("a.png", sixteen_bit_rgb(), {}, "16-bit colour"),
        ("a.gif", [picture(DISC * 255), picture(OTHER * 255)], {}, "animation"),
        ("a.jpg", picture(CLASSES), {}, "noise destroys"),
        ("a.jpg", picture(DISC * 255), {"num_classes": 3}, "noise destroys"),
        ("a.jpg", painted(CLASSES, 0, 128, 255), {}, "more than one shade"),
        ("a.jpg", painted(CLASSES, BLACK, GREEN, BLUE), {}, "more than one shade"),
        ("a.jpg", painted(DISC, WHITE, RED), {}, "more than one shade"),
        ("a.tif", [picture(DISC), picture(DISC[::2, ::2])], {}, "pages of different sizes"),
        ("a.tif", picture(np.where(DISC, np.nan, 0), np.float32), {}, "nan"),
        ("a.png", picture(DISC[:50]), {}, r"50, 80.*60, 80"),
        ("a.npy", np.array([["a"]]), {}, "real numbers"),
        ("a.npy", np.zeros((0, 0)), {}, "shape"),
        ("a.nii", np.zeros((2, 2, 2, 2, 2), np.uint8), {}, "channels last"),
        ("a.dcm", b"", {}, "not a kind of mask file"),
        *[(f"a.{end}", b"", {}, "damaged") for end in ("png", "tif", "npy", "npz", "nii", "nii.gz")],
        *[(f"a.{end}", b"version https://git-lfs" * 30, {}, "damaged") for end in ("jpg", "npy", "nii", "nii.gz")],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_file_is_named_with_its_cause(save, name, content, options, cause):
    path = save(name, content)
    with pytest.raises(ValueError, match=cause) as error:
        dice(path, DISC, **options)
    assert str(path) in str(error.value)


def test_wrong_values_are_named_at_update(save):
    metric = torchfair.DiceGap(num_classes=3)
    void = save("void.png", picture(np.where(ROWS < 2, 255, CLASSES)))
    with pytest.raises(ValueError, match=r"Mask 1 .*void\.png.*target has the value 255.*ignore_index"):
        metric.update([CLASSES, CLASSES], [CLASSES, void], [0, 1])
    with pytest.raises(ValueError, match=r"soft\.npy.*not a non-negative whole number"):
        dice(DISC, save("soft.npy", BLURRED))
    with pytest.raises(ValueError, match=r"wide\.png has \d+ shades, and not only along edges"):
        dice(DISC, save("wide.png", picture(COLUMNS * 255 / 79)))


def test_palettes_must_agree_on_classes(save):
    guess, truth = (save(f"{k}.png", paletted(CLASSES, BLACK, *c)) for k, c in enumerate([(RED, BLUE), (BLUE, RED)]))
    with pytest.raises(ValueError, match=r"0\.png.*palettes disagree"):
        dice(guess, truth, num_classes=3)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.npy", "a.npz", "a.nii", "a.nii.gz"])
def test_a_truncated_file_is_named(save, name):
    values = noise().astype(np.uint8) % 2 * 255
    path = save(name, values if ".n" in name else picture(values))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        dice(path, DISC)


def test_a_flipped_bit_in_a_compressed_nifti_is_noticed(save):
    data = bytearray(gzip.compress(save("a.nii", VOLUME).read_bytes(), compresslevel=0))
    data[-20] ^= 1
    with pytest.raises(ValueError, match=r"b\.nii\.gz cannot be read"):
        dice(save("b.nii.gz", bytes(data)), VOLUME)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_nothing_is_unpickled(save, tmp_path, name):
    with pytest.raises(ValueError, match=f"{name}.*never unpickled"):
        dice(save(name, np.array([MakesAFolder(tmp_path / "made")])), DISC)
    assert not (tmp_path / "made").exists()


def test_npz_with_several_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", image=BLURRED, mask=DISC)
    with pytest.raises(ValueError, match=r"a\.npz holds 2 arrays \('image', 'mask'\)"):
        dice(tmp_path / "a.npz", DISC)


@pytest.mark.parametrize("depth", [1, 2, 3, 6])
@pytest.mark.parametrize("ending", ["tif", "nii.gz"])
def test_thin_volumes_are_not_channels(save, depth, ending):
    guess, truth = GUESS[:depth], VOLUME[:depth]
    files = [
        save(f"{k}.{ending}", list(map(picture, mask)) if ending == "tif" else mask)
        for k, mask in enumerate((guess, truth))
    ]
    for preds in (files[0], guess):
        assert dice(preds, files[1], label="any") == pytest.approx(numpy_dice(guess, truth))
        assert dice(preds, files[1], num_classes=3) == pytest.approx(class_dice(guess, truth))


def test_tiff_pages_as_channels(save):
    pages = [picture(k == CLASSES) for k in range(3)]
    path = save("a.tif", pages, description="ImageJ=1.54\nimages=3\nchannels=3\n")
    with pytest.raises(ValueError, match=r"a\.tif has 3 channels.*spatial_dims=2"):
        dice(path, path)
    assert dice(path, CLASSES, spatial_dims=2, num_classes=3) == 1


def test_arrays_follow_the_rules_of_tensors(save):
    one_hot = np.eye(3, dtype=np.uint8)[CLASSES]
    first, last = save("first.npy", np.moveaxis(one_hot, 2, 0)), save("last.npy", one_hot)
    assert dice(first, save("a.png", picture(CLASSES))) == dice(first, first, num_classes=3) == 1
    with pytest.raises(ValueError, match=r"first\.npy.*could be channels or space"):
        dice(first, first)
    with pytest.raises(ValueError, match=r"last\.npy.*Axis 3, of length 3, could be channels"):
        dice(last, last)
    trailing = [save(f"{k}.npy", mask[..., None]) for k, mask in enumerate((GUESS, VOLUME))]
    assert dice(*trailing, label="any") == pytest.approx(numpy_dice(GUESS, VOLUME))


def test_nifti_storage(save):
    big_endian = nib.Nifti1Header(endianness=">")
    big_endian.set_data_dtype(np.int16)
    stretched = save("stretched.nii", VOLUME.astype(np.float32), dtype=np.uint8)
    assert not np.array_equal(nib.load(stretched).get_fdata(), VOLUME)
    for truth in (
        stretched,
        save("stretched_16.nii", VOLUME.astype(np.float32), dtype=np.int16),
        save("big.nii", VOLUME.astype(np.int16), header=big_endian),
        save("trailing.nii", VOLUME[..., None]),
        save("two.nii", nib.Nifti2Image(VOLUME, AFFINE)),
        save("nowhere.nii", VOLUME, affine=None),
        save("Mixed.Nii.GZ", save("a.nii.gz", VOLUME).read_bytes()),
    ):
        assert dice(save("guess.nii", GUESS), truth, num_classes=3) == pytest.approx(class_dice(GUESS, VOLUME))
    scores = save("scores.nii", np.array([0.1, 0.4, 0.7])[GUESS], dtype=np.uint8)
    assert dice(scores, VOLUME, label="any") == pytest.approx(numpy_dice(GUESS == 2, VOLUME))


def test_a_nifti_whose_offset_was_left_at_0(save):
    data = bytearray(save("a.nii", VOLUME).read_bytes())
    data[108:112] = bytes(4)  # vox_offset
    assert dice(GUESS, save("b.nii", bytes(data)), num_classes=3) == pytest.approx(class_dice(GUESS, VOLUME))


def test_nifti_channels_are_last(save):
    one_hot = np.eye(3, dtype=np.float32)
    truth, expected = save("truth.nii", VOLUME), pytest.approx(class_dice(GUESS, VOLUME))
    scores = nib.Nifti1Image(one_hot[GUESS] * 0.7 + 0.1, AFFINE).as_reoriented([[2, -1], [0, 1], [1, 1]])
    guess, channels = save("scores.nii", scores), save("channels.nii", one_hot[VOLUME])
    assert dice(guess, truth) == expected
    assert dice(save("itk.nii", one_hot[GUESS][:, :, :, None]), truth) == expected
    assert dice(guess, channels, num_classes=3) == expected
    with pytest.raises(ValueError, match=r"channels\.nii.*last axis.*num_classes=3"):
        dice(guess, channels)


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)])
@pytest.mark.parametrize("flips", [(1, 1, 1), (-1, 1, 1), (1, -1, -1), (-1, -1, -1)])
def test_nifti_orientations_are_aligned(save, axes, flips):
    turned = nib.Nifti1Image(GUESS, AFFINE).as_reoriented(np.column_stack([axes, flips]))
    found = dice(save("guess.nii", turned), save("truth.nii", VOLUME), num_classes=3)
    assert found == pytest.approx(class_dice(GUESS, VOLUME))


@pytest.mark.parametrize(
    ("values", "affine"),
    [
        (GUESS, np.eye(4)),
        (GUESS, AFFINE @ np.diag([1, 1, 1.2, 1])),
        (GUESS, AFFINE @ np.diag([-1, 1, 1, 1])),
        (GUESS, AFFINE @ nib.affines.from_matvec(np.eye(3), [0.5, 0, 0])),
        (GUESS[:5], AFFINE),
    ],
)
def test_different_grids_are_refused(save, values, affine):
    with pytest.raises(ValueError, match=r"guess\.nii.*truth\.nii.*different grids"):
        dice(save("guess.nii", values, affine), save("truth.nii", VOLUME))


@pytest.mark.parametrize(
    "container", [list, tuple, np.array, pd.Series, pl.Series, lambda paths: pd.Series(map(Path, paths))]
)
def test_every_entry_point_takes_any_list_of_paths(save, container):
    disc, other = str(save("disc.png", picture(DISC))), str(save("other.npy", OTHER))
    data = container([disc, other]), container([disc, disc]), ["F", "M"]
    expected = pytest.approx(1 - numpy_dice(OTHER, DISC))
    assert dice_gap(*data).item() == expected
    assert torchfair.evaluate_segmentation(*data).summary.loc["group", "dice_gap"] == expected
    assert torchfair.DiceGap()(*data).item() == expected
    assert dice_gap(torch.tensor(np.stack([DISC, OTHER]))[:, None], *data[1:]).item() == expected


def test_mistakes_in_the_lists_are_found_before_any_file_is_read(save, tmp_path):
    damaged = save("damaged.png", b"")
    with pytest.raises(FileNotFoundError, match=r"target names 1 file .*gone\.png"):
        dice_per_sample([damaged, damaged], [damaged, tmp_path / "gone.png"])
    for blank in (None, np.nan, pd.NA, ""):
        with pytest.raises(ValueError, match="target has no path for sample 1"):
            dice_per_sample([damaged, damaged], [damaged, blank])
    for unordered in (damaged, str(tmp_path), {damaged}, tmp_path.glob("*")):
        with pytest.raises(TypeError, match="list of masks or of paths"):
            dice_per_sample(unordered, [damaged])
    preds, target = [save(f"p/{k}.png", b"") for k in (2, 10)], [save(f"t/{k}.nii.gz", b"") for k in (10, 2)]
    with pytest.raises(ValueError, match=r"different orders: .*2\.png would be paired with .*10\.nii\.gz"):
        dice_per_sample(preds, target)


def test_few_files_are_in_memory_and_nothing_is_printed(save, capsys):
    path = save("a.npy", np.ones((100, 100, 100), np.uint8))
    tracemalloc.start()
    dice_per_sample([path] * 50, [path] * 50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * path.stat().st_size
    assert capsys.readouterr() == ("", "")


def test_optional_packages_are_needed_only_for_their_files(save):
    paths = [save("a.npy", DISC), save("a.png", picture(DISC)), save("a.nii", VOLUME)]
    script = """
import sys
import torchmetrics  # loads Pillow through matplotlib, where that is installed
sys.modules.update(dict.fromkeys(["PIL", "PIL.Image", "nibabel", "pandas", "lightning"]))  # as if not installed
from torchfair.functional import dice_per_sample
for path in sys.argv[1:]:
    try:
        print(dice_per_sample([path], [path]).item())
    except ImportError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True, check=True)
    array, png, nifti = run.stdout.splitlines()
    assert array == "1.0"
    assert "a.png needs Pillow" in png and "a.nii needs nibabel" in nifti and 'pip install ".[io]"' in nifti


@pytest.mark.skipif(not LESIONS.is_dir(), reason="the shared lesion masks are not here")
def test_real_lesion_masks(save):
    patients = pd.read_csv(LESIONS / "patient_info.csv").head(4)
    target = [LESIONS / f"patient{number:02}.nii.gz" for number in patients.patient_id]
    preds, expected = [], []
    for path in target:
        image = nib.load(path)
        truth = np.asarray(image.dataobj)
        guess = np.roll(truth, 1, 0)
        preds.append(save(path.stem, nib.as_closest_canonical(nib.Nifti1Image(guess, image.affine))))
        expected.append(numpy_dice(guess, truth))
    report = torchfair.evaluate_segmentation(preds, target, patients[["sex"]])
    means = pd.Series(expected).groupby(patients.sex).mean()
    assert report.by_group.loc["sex", "mean_dice"].to_dict() == pytest.approx(means.to_dict())


def test_a_black_shape_in_a_frame_of_index_0_is_read_by_its_indices(save):
    assert dice(save("a.png", paletted(DISC, WHITE, BLACK)), DISC) == 1


def test_a_nifti_target_that_is_nearly_one(save):
    assert dice(GUESS > 0, save("a.nii", (VOLUME > 0) * 0.99999997)) == pytest.approx(numpy_dice(GUESS, VOLUME))


def test_axes_that_fit_a_scan_in_both_orders(save, tmp_path):
    cube = np.zeros((12, 12, 12), np.uint8)
    cube[1:5, 3:9, 6:11] = 1
    truth, scores = save("truth.nii", cube), np.stack([1 - cube, cube]).astype(np.float32)
    assert dice(save("xyz.npz", scores), truth) == dice(cube, truth) == 1
    np.savez(tmp_path / "nnunet.npz", probabilities=scores.transpose(0, 3, 2, 1))
    square = DISC[:, :60].astype(np.uint8)
    for pair in ((tmp_path / "nnunet.npz", truth), (save("square.nii", square), save("square.png", picture(square)))):
        with pytest.raises(ValueError, match="fits both ways"):
            dice(*pair)
    assert dice(save("oblong.png", picture(DISC)), save("oblong.nii", DISC.astype(np.uint8))) == 1


def test_a_cubic_array_beside_a_scan(save, tmp_path):
    cube = np.zeros((12, 12, 12), np.uint8)
    cube[1:5, 3:9, 6:11] = 1
    nifti, nrrd = save("truth.nii", cube), tmp_path / "truth.nrrd"
    sitk.WriteImage(sitk.ReadImage(nifti), nrrd)
    reverse = sitk.GetArrayFromImage(sitk.ReadImage(nrrd))
    for scan in (nrrd, sitk.ReadImage(nifti)):
        for pair in ((reverse, scan), (scan, save("zyx.npy", reverse))):
            with pytest.raises(ValueError, match=r"fits both ways.*array\.T"):
                dice(*pair)
        assert dice(reverse.T, scan) == dice(np.asfortranarray(cube), scan) == 1
    assert "(Z, Y, X)" in report(reverse, nifti).explain()
    oblong = save("oblong.nii", cube[:11])
    for pair in ((reverse.T, nifti), (nib.load(nifti).get_fdata(), nifti), (cube[:11], oblong)):
        assert dice(*pair) == 1 and "(Z, Y, X)" not in report(*pair).explain()


@pytest.mark.parametrize("ending", ["nii.gz", "npy"])
def test_negative_void_labels(save, ending):
    void = np.concatenate([VOLUME, np.full(VOLUME.shape, -1), np.full(VOLUME.shape, -2)]).astype(np.int8)
    pair = save(f"guess.{ending}", np.tile(GUESS, (3, 1, 1))), save(f"truth.{ending}", void)
    assert dice(*pair, num_classes=3, ignore_index=[-1, -2]) == pytest.approx(class_dice(GUESS, VOLUME))
    with pytest.raises(ValueError, match="-2.*ignore_index"):
        dice(*pair, num_classes=3)


def huge_files():
    array = io.BytesIO()
    np.lib.format.write_array_header_1_0(array, {"descr": "|u1", "fortran_order": False, "shape": (4000,) * 3})
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("mask.npy", array.getvalue())
    nifti = nib.Nifti1Header()
    nifti.set_data_shape((4000,) * 3)
    files = {"npy": array.getvalue(), "npz": archive.getvalue(), "nii": nifti.binaryblock + bytes(400)}
    files["nii.gz"] = gzip.compress(files["nii"])
    files["nrrd"] = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4000 4000 4000\nencoding: raw\n\n0"
    files["mha"] = b"NDims = 3\nDimSize = 4000 4000 4000\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n0"

    def small(kind):
        file = io.BytesIO()
        picture(np.zeros((3, 5))).save(file, kind)
        return file.getvalue()

    for side in (9000, 60000):
        header = b"IHDR" + struct.pack(">II", side, side) + small("PNG")[24:29]
        files[f"{side}.png"] = small("PNG")[:12] + header + struct.pack(">I", zlib.crc32(header)) + small("PNG")[33:]
    files["bmp"] = small("BMP").replace(struct.pack("<II", 5, 3), struct.pack("<II", 9000, 9000), 1)
    files["gif"] = small("GIF").replace(struct.pack("<HH", 5, 3), struct.pack("<HH", 9000, 9000))
    files["jpg"] = small("JPEG").replace(b"\x08" + struct.pack(">HH", 3, 5), b"\x08" + struct.pack(">HH", 9000, 9000))
    files["tif"] = small("TIFF")
    for tag, length in ((256, 5), (257, 3)):
        files["tif"] = files["tif"].replace(*(struct.pack("<HHII", tag, 4, 1, value) for value in (length, 9000)))
    return files


@pytest.mark.parametrize("ending", huge_files())
def test_a_small_file_that_declares_a_huge_size(save, ending):
    path = save(f"huge.{ending}", huge_files()[ending])
    with pytest.raises(ValueError, match=rf"huge\.{ending} declares"):
        dice(path, DISC)


@pytest.mark.parametrize("ending", ["nrrd", "mha"])
def test_formats_of_itk_lie_on_the_grid_of_nifti(save, tmp_path, ending):
    truth, guess = save("truth.nii", VOLUME), tmp_path / f"guess.{ending}"
    turned = sitk.DICOMOrient(sitk.ReadImage(save("guess.nii", GUESS)), "SPL")
    scores = sitk.Compose([sitk.Cast(turned == k, sitk.sitkFloat32) for k in range(3)])
    for image in (scores, turned):
        sitk.WriteImage(image, guess, useCompression=True)
        assert dice(guess, truth, num_classes=3) == pytest.approx(class_dice(GUESS, VOLUME))
    assert dice(truth, guess, num_classes=3) == pytest.approx(class_dice(GUESS, VOLUME))
    options = {"num_classes": 3, "measures": "assd"}
    expected = report(GUESS, VOLUME, spacing=nib.load(truth).header.get_zooms(), spatial_dims=3, **options).overall
    for pair in ((guess, truth), (truth, guess)):
        assert report(*pair, **options).overall["mean_assd"] == pytest.approx(expected["mean_assd"])
    guess.write_bytes(guess.read_bytes()[:-40])
    with pytest.raises(ValueError, match=f"guess.{ending} cannot be read"):
        dice(guess, truth)
    sitk.WriteImage(sitk.GetImageFromArray(DISC.astype(np.uint8)), guess)
    assert dice(guess, DISC.T) == 1


def test_pillow_images_are_read_as_their_files_are(save):
    for name, make in BINARY.items():
        if isinstance(make(DISC), Image.Image):
            assert dice(make(OTHER), make(DISC)) == pytest.approx(numpy_dice(OTHER, DISC)), name
    with Image.open(save("a.jpg", picture(DISC * 255))) as image:
        assert dice(image, DISC) == 1
    with pytest.raises(ValueError, match="Image 0 of preds has no black"):
        dice(painted(DISC, WHITE, RED), DISC)


def test_images_of_nibabel_and_torchio_are_read_as_their_files_are(save):
    turned = nib.Nifti1Image(GUESS, AFFINE).as_reoriented([[2, -1], [0, 1], [1, 1]])
    files = save("guess.nii.gz", turned), save("truth.nii.gz", VOLUME)
    options = {"num_classes": 3, "measures": ["dice", "assd"]}
    expected = report(*files, **options).cases[["dice", "assd", "true_volume"]]
    assert expected["dice"].mean() == pytest.approx(class_dice(GUESS, VOLUME))
    guesses = [
        turned,
        nib.load(files[0]),
        torchio.LabelMap(files[0]),
        nib.MGHImage(GUESS, AFFINE),
        sitk.ReadImage(files[0]),
    ]
    truths = [torchio.LabelMap(tensor=VOLUME[None], affine=AFFINE), files[1], nib.load(files[1]), VOLUME, files[1]]
    for pair in zip(guesses, truths, strict=True):
        np.testing.assert_allclose(report(*pair, **options).cases[expected.columns], expected, rtol=1e-5)
    scores = torchio.ScalarImage(tensor=np.moveaxis(np.eye(3, dtype=np.float32)[GUESS], 3, 0))
    assert dice(scores, files[1]) == pytest.approx(class_dice(GUESS, VOLUME))


def test_pictures_that_are_black_on_white(save):
    guess, truth = (save(f"{k}.png", picture(~mask * 255)) for k, mask in enumerate((OTHER, DISC)))
    with pytest.raises(ValueError, match="black on white.*label=0"):
        dice(guess, truth)
    assert dice(guess, truth, label=0) == pytest.approx(numpy_dice(OTHER, DISC))


def test_a_qform_that_disagrees_with_the_sform(save, tmp_path):
    def saved(name, values):
        image = nib.Nifti1Image(values, np.diag([2.0, 2, 3, 1]))
        image.set_qform(nib.affines.from_matvec(np.diag([-2.0, 2, 3]), [10, 0, 0]), 1)  # the same grid, mirrored
        return save(name, image)

    truth, expected = saved("truth.nii", VOLUME), pytest.approx(class_dice(GUESS, VOLUME))
    assert dice(saved("guess.nii", GUESS), truth, num_classes=3) == expected
    assert dice(save("nibabel.nii", GUESS, nib.load(truth).affine), truth, num_classes=3) == expected
    for name in ("copy.nii.gz", "copy.nrrd"):
        sitk.WriteImage(sitk.ReadImage(truth), tmp_path / name)
        with pytest.raises(ValueError, match=rf"{name}.*qform and sform disagree"):
            dice(tmp_path / name, truth, num_classes=3)
    elsewhere = nib.load(truth)
    elsewhere.set_sform(AFFINE, 2)  # as after a registration: only the qform fits the copy
    assert dice(tmp_path / "copy.nrrd", save("registered.nii", elsewhere), num_classes=3) == 1


def nrrd(values, *lines):
    sizes = " ".join(map(str, values.shape))
    header = ["NRRD0004", "type: uchar", f"dimension: {values.ndim}", f"sizes: {sizes}", "encoding: raw", *lines]
    return "\n".join([*header, "", ""]).encode() + values.astype(np.uint8).tobytes("F")


def space(size, unit=None):
    lines = ["space: right-anterior-superior", f"space directions: ({size},0,0) (0,{size},0) (0,0,{size})"]
    return lines + [f'space units: "{unit}" "{unit}" "{unit}"'] * bool(unit) + [f"space origin: ({3 * size},0,0)"]


@pytest.mark.parametrize(
    ("preds", "target", "millimetres"),
    [
        (space(500, "um"), space(500, "microns"), 0.5),
        (space(500, "\u00b5m"), space(0.5, "mm"), 0.5),
        (space(0.5), space(0.05, "centimeters"), 0.5),
        (space(500, "um"), space(500), 0.5),
        (space(0.5), [], 0.5),
        ([], ["spacings: 500 500 500", 'units: "um" "um" "um"'], 0.5),
        ([], [], None),
        ([], space(1, "pixels"), None),
    ],
)
def test_units_of_nrrd(save, preds, target, millimetres):
    dot = np.zeros((5, 4, 3))
    dot[1, 1, 1] = 1
    files = save("p.nrrd", nrrd(np.roll(dot, 2, 0), *preds)), save("t.nrrd", nrrd(dot, *target))
    found = report(*files, measures="hd95")
    assert found.overall["mean_hd95"] == pytest.approx(2 * (millimetres or 1))
    assert found.metadata["unit"] == ("spacing" if millimetres else "voxels")


def test_one_grid_in_two_units_and_formats(save):
    image = nib.Nifti1Image(VOLUME, nib.affines.from_matvec(np.eye(3) * 500, [1500, 0, 0]))
    image.header.set_xyzt_units("micron")
    assert dice(save("a.nrrd", nrrd(VOLUME, *space(0.5, "mm"))), save("a.nii", image), num_classes=3) == 1
    for lines, cause in ((space(500, "mm"), "different grids"), (space(1, "furlong"), "furlong")):
        with pytest.raises(ValueError, match=cause):
            dice(save("b.nrrd", nrrd(VOLUME, *lines)), image, num_classes=3)


def test_segments_are_paired_by_name(save):
    def segmentation(file, values, **labels):
        fields = [(f"Segment{k}_Name:={n}", f"Segment{k}_LabelValue:={labels[n]}") for k, n in enumerate(labels)]
        return save(f"{file}.seg.nrrd", nrrd(values, *space(1), *sum(fields, ())))

    swap = np.array([0, 2, 1])
    truth, guess = segmentation("t", VOLUME, liver=1, spleen=2), segmentation("p", swap[GUESS], Spleen=1, Liver=2)
    liver, spleen = (numpy_dice(k == GUESS, k == VOLUME) for k in (1, 2))
    assert report(guess, truth, num_classes=3).cases["dice"].tolist() == pytest.approx([liver, spleen])
    assert report(guess, truth, class_names=["spleen", "liver"]).cases["dice"].tolist() == pytest.approx(
        [spleen, liver]
    )
    assert dice(guess, truth, class_names=["liver", "spleen", "background"]) == pytest.approx((liver + spleen) / 2)
    assert dice(guess, truth, label=2) == pytest.approx(spleen)
    assert dice(guess, VOLUME, class_names=["liver", "spleen"]) == pytest.approx(class_dice(GUESS, VOLUME))
    assert dice(segmentation("one", VOLUME == 2, spleen=1), truth, num_classes=3) == 0.5
    assert dice(segmentation("a", VOLUME == 1, Segment_1=1), segmentation("b", VOLUME == 1, tumour=1)) == 1
    with pytest.raises(ValueError, match="paired by name.*'kidney'"):
        dice(segmentation("other", GUESS, liver=1, kidney=2), truth, num_classes=3)
    with pytest.raises(ValueError, match="class_names lacks the segments 'spleen'"):
        dice(guess, truth, class_names=["liver", "kidney"])
    with pytest.raises(ValueError, match="in an earlier target.*class_names"):
        dice_per_sample([truth, guess], [truth, guess], num_classes=3)

    lines = ["kinds: list domain domain domain", "Segment0_Name:=liver", "Segment1_Name:=tumour", "Segment1_Layer:=1"]
    layers = save("layers.seg.nrrd", nrrd(np.stack([VOLUME > 0, VOLUME > 1]), *lines))
    with pytest.raises(ValueError, match=r"layers\.seg\.nrrd keeps its segments in 2 layers"):
        dice(layers, layers, num_classes=3)
