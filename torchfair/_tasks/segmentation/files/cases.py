"""Folders and lists of files, paired with a table's rows by case name."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torchfair._data.batch import SPACING
from torchfair._errors import counted, listed
from torchfair._tasks.segmentation.files.formats import is_mask_file, stem
from torchfair._tasks.segmentation.files.lists import is_path
from torchfair._tasks.segmentation.spacing import is_one_for_all

_SIDES = ("preds", "target")
_WORD = re.compile(r"[^\W_]+")
_INDEX_BY_NAME = "a DataFrame whose index holds the case names, as metadata.set_index('case') gives"
_AS_A_COLUMN = "To pair them yourself, pass the paths as columns of the same table as groups."


def paired_by_name(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], bool]:
    """The arguments with a case at the same position in each, and whether the table has cases that folders lack."""
    arguments = dict(arguments)
    index = _index(arguments.get("groups"))
    if all(_is_folder(arguments.get(side)) for side in _SIDES):
        return _from_folders(arguments, index)
    if index is not None:
        return _from_lists(arguments, index), False
    return arguments, False


def _is_folder(masks: Any) -> bool:
    return is_path(masks) and not is_mask_file(Path(masks))


def _is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")  # nobody holds a Series without having imported pandas
    return pandas is not None and isinstance(data, pandas.Series | pandas.DataFrame)


def _index(groups: Any) -> Any:
    columns = [groups]
    if isinstance(groups, Mapping):
        columns = list(groups.values())
    return next((column.index for column in columns if _is_pandas(column)), None)


def case_index(data: Any) -> Any:
    """The index of a pandas argument, unless it only numbers the rows."""
    index = _index(data)
    if index is None or _holds_row_numbers(index):
        return None
    return index


def _holds_row_numbers(index: Any) -> bool:
    return index.dtype.kind in "iu" and index.name is None


def _rows_by_name(index: Any) -> dict[str, int]:
    """An index may hold file names too, whose extension need not be that of the masks."""
    rows = {str(name): row for row, name in enumerate(index)}
    stems = {stem(Path(name)): row for name, row in rows.items() if is_mask_file(Path(name)) and "/" not in name}
    return stems | rows


def _parts(name: str) -> list[str]:
    """Each run of whole words, the longest first."""
    words = list(_WORD.finditer(name))
    parts = [name[first.start() : last.end()] for start, first in enumerate(words) for last in words[start:]]
    return sorted(parts, key=len, reverse=True)


def _numbers(name: str) -> list[str]:
    return [str(int(number)) for number in re.findall(r"\d+", name)]


def _row(name: str, rows: Mapping[str, int], numbered: bool) -> int | None:
    """The case in a name: all of it, or its longest part. 7 is in "patient007", but not in a name with two numbers."""
    parts = _parts(name)
    if numbered and len(_numbers(name)) == 1:
        parts = _numbers(name)
    elif numbered:
        parts = []
    return next((rows[candidate] for candidate in (name, *parts) if candidate in rows), None)


def _rows(paths: list[Path], index: Any) -> list[int | None]:
    """The case that each file's path or name gives."""
    rows, numbered = _rows_by_name(index), index.dtype.kind in "iu"
    return [rows.get(str(path), rows.get(path.name, _row(stem(path), rows, numbered))) for path in paths]


def _rows_of_listed(paths: list[Path], index: Any) -> list[int | None]:
    """In a list, a file's folder can give its case too. A folder that files share may be a fold or a site instead."""
    by_name, rows, numbered = _rows(paths, index), _rows_by_name(index), index.dtype.kind in "iu"
    if all(str(path) in rows for path in paths):
        return by_name
    in_folder_name = [_row(path.parent.name, rows, numbered) for path in paths]
    if len(paths) > 1 and _one_each(in_folder_name):
        _require_agreement(paths, by_name, in_folder_name, numbered)
        return in_folder_name
    if len({path.parent for path in paths}) > 1 and not _one_each(by_name):  # the names may number slices
        _require_agreement(paths, by_name, in_folder_name, numbered)
    by_folder = [rows.get(path.parent.name) for path in paths]
    _require_agreement(paths, by_name, by_folder, numbered)
    return [of_folder if own is None else own for own, of_folder in zip(by_name, by_folder, strict=True)]


def _one_each(rows: list[int | None]) -> bool:
    return None not in rows and len(set(rows)) == len(rows)


def _require_agreement(
    paths: list[Path], by_name: list[int | None], by_folder: list[int | None], numbered: bool
) -> None:
    for path, own, of_folder in zip(paths, by_name, by_folder, strict=True):
        has_a_number_of_its_own = numbered and _numbers(stem(path)) and not path.parent.name.isdecimal()
        names_a_case = own is not None or has_a_number_of_its_own
        if names_a_case and of_folder not in (None, own):
            raise ValueError(
                f"The name of {path.name!r} and that of its folder, {path.parent.name!r}, point to different cases of "
                f"groups. {_AS_A_COLUMN}"
            )


def _require_no_other_order(side: str, paths: list[Path], index: Any) -> None:
    """An index can hold the files' names in a form that pairs nothing, such as "images/Case_7_0000.dcm"."""
    if index.dtype.kind in "iu":
        in_files = [set(_numbers(f"{path.parent.name} {stem(path)}")) for path in paths]
    else:
        in_files = [{stem(path).casefold(), path.parent.name.casefold()} for path in paths]
    in_rows = [set(_parts(str(entry).casefold())) for entry in index]
    anywhere = set().union(*in_rows)
    in_all = set.intersection(*in_files)  # such as a year or a folder, which tells no case from another
    in_files = [names - in_all for names in in_files]
    if not all(names & anywhere for names in in_files):
        return
    if len(paths) != len(index) or not all(names & own for names, own in zip(in_files, in_rows, strict=True)):
        raise ValueError(
            f"The index of groups seems to name the files in {side}, but in another order and not exactly: it holds "
            f"{listed(index.tolist(), 2)}, and the files are {listed((path.name for path in paths), 2)}. Index it by "
            f"the files' names. {_AS_A_COLUMN}"
        )


def _require_rows(side: str, paths: list[Path], rows: list[int | None], index: Any) -> None:
    if unknown := [path.name for path, row in zip(paths, rows, strict=True) if row is None]:
        raise ValueError(
            f"{side} has {counted(len(unknown), 'file')} with no row in groups: {listed(unknown)}. Its index holds "
            f"{listed(index.tolist(), 3)}. Pass {_INDEX_BY_NAME}, with a row for each case."
        )


# Two folders


def _from_folders(arguments: dict[str, Any], index: Any) -> tuple[dict[str, Any], bool]:
    preds, target = (_files(side, Path(arguments[side]).expanduser()) for side in _SIDES)
    if index is None:
        if hasattr(arguments.get("groups"), "__len__"):
            raise TypeError(f"The files of a folder have no order, so groups must be {_INDEX_BY_NAME}.")
        return arguments | {"preds": preds, "target": _targets(preds, target, None)}, False
    if not index.is_unique:
        raise ValueError(
            f"The index of groups repeats {listed(index[index.duplicated()].tolist())}. Name each case once."
        )
    if _holds_row_numbers(index) and not all(stem(path).isdecimal() for path in preds):
        raise ValueError(f"The index of groups holds row numbers. Pass {_INDEX_BY_NAME}.")
    rows = _rows(preds, index)
    _require_rows("preds", preds, rows, index)
    chosen = _targets(preds, target, index)
    # A case that the model failed on may have no file, and leaving it out would flatter its group.
    unused = sorted(set(target) - set(chosen))
    if lacking := [path.name for path, row in zip(unused, _rows(unused, index), strict=True) if row is not None]:
        raise ValueError(
            f"preds has no file for {counted(len(lacking), 'target')} of cases in groups: {listed(lacking)}. Save an "
            "empty mask for a case that the model failed on, or drop the rows of cases that are not to be scored."
        )
    order = sorted(range(len(preds)), key=lambda position: rows[position] or 0)
    files = {"preds": [preds[position] for position in order], "target": [chosen[position] for position in order]}
    return _taken(arguments, index, [rows[position] for position in order], True) | files, len(set(rows)) < len(index)


def _files(side: str, folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise FileNotFoundError(f"{side} names the folder {folder.absolute()}, which cannot be found.")
    paths = sorted(path for path in folder.iterdir() if is_mask_file(path) and not path.name.startswith("."))
    # nnU-Net saves each case's probabilities as .npz beside its mask.
    masks = {stem(path) for path in paths if path.suffix != ".npz"}
    paths = [path for path in paths if path.suffix != ".npz" or stem(path) not in masks]
    if not paths:
        raise FileNotFoundError(f"{side} names the folder {folder.absolute()}, which holds no mask files.")
    return paths


def _targets(preds: list[Path], target: list[Path], index: Any) -> list[Path]:
    """For each prediction the target of the same name, or else the one of the same case."""
    keys: list[list[Any]] = [[stem(path) for path in paths] for paths in (preds, target)]
    if index is not None and not set(keys[0]) <= set(keys[1]):
        keys = [_rows(preds, index), _rows(target, index)]
    by_key: list[dict[Any, list[Path]]] = [{}, {}]
    for files, side_keys, paths in zip(by_key, keys, (preds, target), strict=True):
        for key, path in zip(side_keys, paths, strict=True):
            files.setdefault(key, []).append(path)
    if lacking := [path.name for path, key in zip(preds, keys[0], strict=True) if key not in by_key[1]]:
        raise ValueError(f"target has no file for {counted(len(lacking), 'prediction')}: {listed(lacking)}.")
    for key in keys[0]:
        for side, files in zip(_SIDES, by_key, strict=True):
            if len(files[key]) > 1:
                raise ValueError(
                    f"{side} has several files for one case: {listed(path.name for path in files[key])}. Keep one, or "
                    "pass lists of paths."
                )
    return [by_key[1][key][0] for key in keys[0]]


# Lists of paths


def paths_of(masks: Any) -> list[Path] | None:
    is_list = isinstance(masks, list | tuple) or getattr(masks, "ndim", None) == 1 or hasattr(masks, "to_list")
    if not is_list or not len(masks):
        return None
    paths = []
    for item in masks:
        name = getattr(item, "filename", item)  # a Pillow image knows its file
        if not is_path(name) or not is_mask_file(Path(name)):
            return None
        paths.append(Path(name))
    return paths


def _from_lists(arguments: dict[str, Any], index: Any) -> dict[str, Any]:
    """Where the index holds the files' names, each file gets its own row, and not the one at its position."""
    lists, rows = {}, {}
    for side in _SIDES:
        masks: Any = arguments.get(side)
        if _is_pandas(masks) and _is_column_of(masks.index, index):
            return arguments  # which is paired by its own index
        if paths := paths_of(masks):
            lists[side] = list(masks)
            if found := _named_rows(side, paths, index):
                rows[side] = found
    if not rows:
        return arguments
    order = next(iter(rows.values()))
    if rows.get("target", order) != order:
        if len(set(order)) < len(order) or sorted(rows["target"], key=str) != sorted(order, key=str):
            raise ValueError("preds and target name different cases of groups. Pass one file of each for every case.")
        by_row = dict(zip(rows["target"], lists["target"], strict=True))
        lists["target"] = [by_row[row] for row in order]
    return _taken(arguments, index, order, False) | lists


def _is_column_of(own: Any, index: Any) -> bool:
    return bool(own.equals(index) or (not _holds_row_numbers(own) and own.isin(index).all()))


def _named_rows(side: str, paths: list[Path], index: Any) -> list[int | None]:
    """Each file's row; or nothing, where the index does not name the files."""
    may_be_row_numbers = _holds_row_numbers(index)
    if may_be_row_numbers and not all(stem(path).isdecimal() for path in paths):
        return []
    rows = _rows_of_listed(paths, index)
    if may_be_row_numbers and None in rows:
        return []
    if all(row is None for row in rows):
        _require_no_other_order(side, paths, index)
        return []
    _require_rows(side, paths, rows, index)
    if index.is_unique and not (may_be_row_numbers and sorted(index) == list(range(len(index)))):
        return rows
    if not index[rows].equals(index):
        raise ValueError(
            f"The index of groups holds the names of the files in {side}, in another order, but it repeats names or "
            "may be mere row numbers. To pair by name, give each file a row of its own and name the index: "
            "groups.rename_axis('case'). To pair by position, pass the paths as a column of the same table."
        )
    return []


def _taken(arguments: dict[str, Any], index: Any, rows: list[Any], in_table_order: bool) -> dict[str, Any]:
    """The groups, ids and weights of these rows. With `in_table_order`, a plain list has the table's order."""

    def take(name: str, data: Any) -> Any:
        if isinstance(data, Mapping):
            return {key: take(f"{name}[{key!r}]", column) for key, column in data.items()}
        if _is_pandas(data) and data.index.is_unique and index[rows].isin(data.index).all():
            return data.loc[index[rows]]
        if _is_pandas(data) and not _holds_row_numbers(data.index):
            raise ValueError(f"{name} needs the same index as groups, with each case once.")
        if rows == list(range(len(index))):
            return data
        if not in_table_order or len(data) != len(index):
            raise ValueError(
                f"The files are paired with groups by case name, so the order of {name} is unclear. Pass it as a "
                "Series with the same index as groups."
            )
        values = list(data)
        return [values[row] for row in rows]

    others = {name: data for name, data in arguments.items() if name not in _SIDES and hasattr(data, "__len__")}
    if is_one_for_all(others.get(SPACING)):
        others.pop(SPACING, None)
    return arguments | {name: take(name, data) for name, data in others.items()}
