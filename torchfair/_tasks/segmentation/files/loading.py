"""Lists of mask files, checked as a whole and then read a few pairs at a time."""

from collections import defaultdict, deque
from collections.abc import Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm  # type: ignore[import-untyped]

from torchfair._data.values import plain
from torchfair._errors import listed, plural
from torchfair._tasks.segmentation.files.class_files import ClassFiles, files_of, read_classes
from torchfair._tasks.segmentation.files.formats import extension, is_path, library_of, read_mask
from torchfair._tasks.segmentation.files.pairing import order_of_axes, spacing_in_millimetres, with_matching_axes
from torchfair._tasks.segmentation.files.segments import numbered_alike, require_same_numbers
from torchfair._tasks.segmentation.files.stored import StoredMask
from torchfair._tasks.segmentation.masks.pairs import MaskPair, errors_from
from torchfair._tasks.segmentation.options import SegmentationSettings

_READ_AHEAD = 2  # pairs; decompression releases the GIL, so they load while another is counted
_QUIET_SECONDS = 2


def is_stored(item: Any) -> bool:
    """Whether it has to be decoded: a file, or an image of Pillow, nibabel, SimpleITK or TorchIO."""
    return is_path(item) or isinstance(item, ClassFiles) or library_of(item) is not None


def file_pairs(preds: list[Any], target: list[Any], settings: SegmentationSettings) -> Generator[MaskPair, None, None]:
    """Each item is stored, or a mask in memory."""
    _require_files(preds, "preds")
    _require_files(target, "target")
    # An opened image has one position in its file, so only one thread may read it.
    threads = 1 if any(map(library_of, preds + target)) else _READ_AHEAD
    # `disable=None` is tqdm's "only on a terminal".
    cases = tqdm(range(len(preds)), "Masks", unit="pair", disable=None, delay=_QUIET_SECONDS, leave=False)
    segment_labels: dict[str, int] = {}
    with cases, ThreadPoolExecutor(threads) as pool:
        guesses, truths = _read_ahead(pool, preds, "preds", settings), _read_ahead(pool, target, "target", settings)
        for index, guess, truth in zip(cases, guesses, truths, strict=True):
            place = _place(index, (preds[index], guess), (target[index], truth))
            with errors_from(place):
                guess, truth = numbered_alike(*with_matching_axes(guess, truth, settings), settings)
                require_same_numbers(truth.segments, segment_labels, settings)
                pairs = _pairs(guess, truth, index, place)
            yield from pairs


def _require_files(masks: list[Any], argument: str) -> None:
    for index, item in enumerate(masks):
        if (isinstance(item, str) or not (is_stored(item) or hasattr(item, "__len__"))) and plain(item) == "":
            raise ValueError(f"{argument} has no path for sample {index}. Fill it in, or drop that sample.")
    paths = [path for item in masks for path in files_of(item)]
    if absent := [path for path in paths if not path.is_file()]:
        message = f"{argument} names {plural(len(absent), 'file')} that cannot be found: {listed(map(str, absent))}."
        if not absent[0].is_absolute():
            message += f" Relative paths start at {Path.cwd()}."
        raise FileNotFoundError(message)
    for path in paths:
        extension(path)  # refuses a format that cannot be read


def _read_ahead(
    pool: Executor, masks: list[Any], argument: str, settings: SegmentationSettings
) -> Iterator[StoredMask]:
    pending: deque[Future[StoredMask]] = deque()
    for index, item in enumerate(masks):
        if isinstance(item, ClassFiles):
            pending.append(pool.submit(read_classes, item, argument, settings))
        else:
            pending.append(pool.submit(read_mask, item, argument, settings, index))
        if len(pending) > _READ_AHEAD:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _place(index: int, *sides: tuple[Any, StoredMask]) -> str:
    """From each side's item, and what was read from it."""
    names = [next(iter(files_of(item)), "in memory") for item, _ in sides]
    place = f"Mask {index} (preds {names[0]}, target {names[1]}): "
    if any(mask.geometry and mask.values.ndim > 3 for item, mask in sides if not isinstance(item, ClassFiles)):
        place += "The last axis of a 4-D NIfTI file is read as channels, on axis 1. "
    return place


def _pairs(preds: StoredMask, target: StoredMask, index: int, place: str) -> list[MaskPair]:
    """One, unless classes overlap: then one for each two layers that share a class."""
    by_layers = defaultdict(list)
    for label in preds.layers or target.layers:
        by_layers[preds.layers.get(label, 0), target.layers.get(label, 0)].append(label)
    pair = MaskPair(
        preds.layer(0),
        target.layer(0),
        start=index,
        place=place,
        spacing=spacing_in_millimetres(preds, target)[None],
        spatial_dims=target.spatial_dims or preds.spatial_dims,
        from_files=True,
        flags=order_of_axes(preds, target) | order_of_axes(target, preds),
    )
    others = [
        pair._replace(preds=preds.layer(ours), target=target.layer(theirs), adds_labels=labels)
        for (ours, theirs), labels in by_layers.items()
        if ours or theirs
    ]
    return [pair, *others]
