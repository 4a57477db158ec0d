"""Which file is which case: templates, folders and lists, paired with the rows of a table."""

import glob
import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from torchfair._data.alignment import holds_row_numbers
from torchfair._errors import listed, plural
from torchfair._tasks.segmentation.classes import labels_by_name
from torchfair._tasks.segmentation.files import templates
from torchfair._tasks.segmentation.files.class_files import ClassFiles, files_of
from torchfair._tasks.segmentation.files.formats import is_mask_file, is_path, paths_of, stem
from torchfair._tasks.segmentation.files.index import cases_of, index_of, is_pandas, with_rows
from torchfair._tasks.segmentation.files.templates import CASE_FIELD, CLASS_FIELD
from torchfair._tasks.segmentation.options import SegmentationSettings

_INDEX_BY_NAME = "a DataFrame whose index holds the case names, as metadata.set_index('case') gives"
_AS_COLUMNS = "To pair them by position, pass the paths as columns of the same table as groups."
_FORMAT = "The index of groups fills {case}, and a format such as {case:03d} pads its numbers."

ByRow = dict[int, Any]


def paired_with_files(arguments: Mapping[str, Any], settings: SegmentationSettings) -> tuple[Mapping[str, Any], bool]:
    """The arguments with a case at the same position in each, and whether rows with no files were left out."""
    given = {argument: arguments.get(argument) for argument in ("preds", "target")}
    index = index_of(arguments.get("groups"))
    has_place = any(map(_is_place, given.values()))
    if has_place and index is None:
        index = _names_in_folder(given, arguments.get("groups"))
    found = (
        {}
        if index is None
        else {argument: _by_row(argument, masks, index, settings) for argument, masks in given.items()}
    )
    if not any(found.values()):
        _require_same_order(*given.values())
        return arguments, False

    # Masks with no names follow the table beside a template or a folder, and otherwise the list beside them.
    rows = list(range(len(index)) if has_place else found["preds"] or found["target"])
    preds, target = (found[argument] or _by_position(argument, masks, rows) for argument, masks in given.items())
    if lacking := sorted(preds.keys() - target.keys()):
        raise ValueError(f"target has no file for {plural(len(lacking), 'prediction')}: {listed(index[lacking])}.")
    if lacking := sorted(target.keys() - preds.keys()):  # leaving out a model's failures would flatter it
        raise ValueError(
            f"preds has no file for {plural(len(lacking), 'target')} of cases in groups: {listed(index[lacking])}. "
            "Save an empty mask for a case that the model failed on, or drop the rows that are not to be scored."
        )
    kept = [row for row in rows if row in preds]
    masks = {"preds": [preds[row] for row in kept], "target": [target[row] for row in kept]}
    others = {name: data for name, data in arguments.items() if name not in masks}
    return masks | with_rows(others, index, kept, has_place), len(kept) < len(rows)


def _is_place(masks: Any) -> bool:
    """Whether it is a template or a folder."""
    return is_path(masks) and ("{" in Path(masks).as_posix() or not is_mask_file(Path(masks)))


def _names_in_folder(given: Mapping[str, Any], groups: Any) -> Any:
    """With no groups at all, as in `dice_per_sample`, the predictions name the cases."""
    import pandas as pd

    if not all(map(_is_place, given.values())) or "{case" in str(given["preds"]) or hasattr(groups, "__len__"):
        raise TypeError(
            f"Beside a template or a folder, groups must be {_INDEX_BY_NAME}. Otherwise pass a list of masks or of "
            "paths, in the order of groups."
        )
    return pd.Index(map(templates.without_extension, _mask_files("preds", given["preds"]))).unique()


def _by_row(argument: str, masks: Any, index: Any, settings: SegmentationSettings) -> ByRow:
    """The mask of each row that has one; nothing where they pair by position."""
    if not _is_place(masks):
        return _from_list(argument, masks, index)
    if not index.is_unique:
        raise ValueError(f"The index of groups repeats {listed(index[index.duplicated()])}. Name each case once.")
    if templates.fields_of(place := os.path.expanduser(masks)):
        return _from_template(argument, place, index, labels_by_name(settings))
    files = _mask_files(argument, place)
    paths = list(files.values())
    if holds_row_numbers(index) and not all(stem(path).isdecimal() for path in paths):
        raise ValueError(
            f"The index of groups may hold mere row numbers. Pass {_INDEX_BY_NAME}. If the numbers are cases, pass a "
            f"template as {argument}, such as {templates.example(paths, cases_of(index))!r}."
        )
    rows = _fitted_rows(argument, paths, list(files), index, may_have_more=argument == "target")
    return {row: path for row, path in zip(rows, paths, strict=True) if row is not None}


def _from_template(argument: str, template: str, index: Any, labels: Mapping[str, int]) -> ByRow:
    fields = templates.fields_of(template)
    if CASE_FIELD not in fields:
        raise ValueError(f"The template {template!r} needs {CASE_FIELD}, which the index of groups fills.")
    if CLASS_FIELD in fields and not labels:
        raise ValueError(f"The template {template!r} needs class_names, which fill {CLASS_FIELD}.")

    def files(case: Any) -> Path | ClassFiles:
        if CLASS_FIELD not in fields:
            return templates.filled(template, case)
        return ClassFiles({label: templates.filled(template, case, name) for name, label in labels.items()})

    masks = list(map(files, cases_of(index)))
    found = {row: mask for row, mask in enumerate(masks) if any(path.exists() for path in files_of(mask))}
    if masks and not found:
        raise FileNotFoundError(
            f"The template of {argument} gives no file that exists, such as "
            f"{files_of(masks[0])[0].absolute()}. {_FORMAT}"
        )
    if argument == "preds" and len(found) < len(index):  # files with no row are then likely to be those cases
        used = {path for mask in found.values() for path in files_of(mask)}
        existing = templates.existing(template.replace(CLASS_FIELD, next(iter(labels), "")))
        _refuse_files_without_rows(argument, [path for path in existing if path not in used], index, _FORMAT)
    return found


def _mask_files(argument: str, place: str) -> dict[str, Path]:
    """By their paths in a folder: those in the folder itself, or else in its subfolders. Hidden ones are skipped."""
    folder = Path(place).expanduser()
    for pattern in ("*", "**/*"):
        names = sorted(filter(is_mask_file, glob.glob(pattern, root_dir=folder, recursive=True)))
        # nnU-Net saves each case's probabilities as .npz beside its mask.
        beside = {f"{templates.without_extension(name)}.npz" for name in names if not name.endswith(".npz")}
        if names:
            return {name.replace(os.sep, "/"): folder / name for name in names if name not in beside}
    fault = (
        "holds no mask files"
        if folder.is_dir()
        else f"is neither a folder nor a template such as '{CASE_FIELD}.nii.gz'"
    )
    raise FileNotFoundError(f"{argument} is {folder.absolute()}, which {fault}.")


def _from_list(argument: str, masks: Any, index: Any) -> ByRow:
    paths = paths_of(masks)
    if paths is None:
        return {}
    is_named = index.is_unique and not holds_row_numbers(index)
    if _is_column(masks, index):
        return (
            dict(zip(index.get_indexer(masks.index), masks, strict=True)) if is_named and masks.index.is_unique else {}
        )
    if holds_row_numbers(index) and set(index) == set(range(len(index))):
        return {}
    texts, names = [path.as_posix() for path in paths], index.unique()
    if is_named or (index.is_unique and all(stem(path).isdecimal() and int(stem(path)) in index for path in paths)):
        return dict(zip(_fitted_rows(argument, paths, texts, index, may_have_more=False), masks, strict=True))
    # An index with repeats, or of numbers with no name, cannot put files in order, but can show that they are not.
    pairings = [rows for rows in templates.fitting(texts, cases_of(names)) if None not in rows]
    if pairings and tuple(names.get_indexer(index)) not in pairings:
        raise ValueError(
            f"The index of groups holds the names of the files in {argument}, in another order. To pair by name, "
            f"give each file a row of its own and name the index: groups.rename_axis('case'). {_AS_COLUMNS}"
        )
    return {}


def _is_column(masks: Any, index: Any) -> bool:
    if not is_pandas(masks):
        return False
    return bool(masks.index.equals(index) or (not holds_row_numbers(masks.index) and masks.index.isin(index).all()))


def _fitted_rows(
    argument: str, paths: Sequence[Path], texts: Sequence[str], index: Any, may_have_more: bool
) -> Sequence[Any]:
    """Each file's row, by the one template that fits `texts`. With `may_have_more`, a file's may be None."""
    pairings = templates.fitting(texts, cases_of(index))
    if len(pairings) != 1:
        fault = "Several templates fit" if pairings else "No template fits"
        raise ValueError(
            f"{fault} the files in {argument} ({listed(_short(paths), 3)}) and the index of groups "
            f"({listed(index.tolist(), 3)}). Pass a template as {argument}, such as "
            f"{templates.example(paths, cases_of(index))!r}, with {CLASS_FIELD} too if each organ has a file. "
            f"{_AS_COLUMNS}"
        )
    rows, first = pairings[0], dict[int, int]()
    for position, row in enumerate(rows):
        if row is not None and first.setdefault(row, position) != position:
            raise ValueError(
                f"{argument} has several files for one case: {texts[first[row]]!r} and {texts[position]!r}."
            )
    if not may_have_more:
        others = [path for path, row in zip(paths, rows, strict=True) if row is None]
        _refuse_files_without_rows(
            argument, others, index, f"To score only its rows, pass a template with {CASE_FIELD}."
        )
    return rows


def _short(paths: Sequence[Path]) -> list[str]:
    names = [path.name for path in paths]
    if len(set(names)) == len(names):
        return names
    return [f"{path.parent.name}/{path.name}" for path in paths]


def _refuse_files_without_rows(argument: str, paths: Sequence[Path], index: Any, advice: str) -> None:
    if paths:
        raise ValueError(
            f"{argument} has {plural(len(paths), 'file')} with no row in groups: {listed(_short(paths))}. Its index "
            f"holds {listed(index.tolist(), 3)}. Pass {_INDEX_BY_NAME}, with a row for each case. {advice}"
        )


def _require_same_order(preds: Any, target: Any) -> None:
    """Two globs in different orders would score each case against another's target."""
    guesses, truths = paths_of(preds), paths_of(target)
    if guesses is None or truths is None or len(guesses) != len(truths):
        return
    if all(getattr(masks, "name", None) not in (None, "") for masks in (preds, target)):  # columns of a table
        return
    pairs = sorted(zip(templates.sort_keys(guesses), templates.sort_keys(truths), guesses, truths, strict=True))
    for (_, before, guess, truth), (_, after, *_) in pairwise(pairs):
        if after < before:
            raise ValueError(
                f"preds and target sort into different orders: {guess} would be paired with {truth}. Put both lists in "
                f"the order of groups, or pass templates such as 'labels/{CASE_FIELD}.nii.gz'. {_AS_COLUMNS}"
            )


def _by_position(argument: str, masks: Any, rows: Sequence[int]) -> ByRow:
    if is_path(masks) or not hasattr(masks, "__len__") or len(masks) != len(rows):
        raise ValueError(
            f"{argument} must be a template, a folder, or a list with a mask for each of {len(rows)} cases."
        )
    return dict(zip(rows, masks, strict=True))
