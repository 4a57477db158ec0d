"""Templates such as "kits/case_{case:05d}/{class}.nii.gz": filling one, and finding the one that paths follow."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product, takewhile
from pathlib import Path
from typing import Any

from torchfair._tasks.segmentation.files.formats import extension, is_mask_file, stem

CASE_FIELD, CLASS_FIELD = "{case}", "{class}"
_FIELD = re.compile(r"\{(case|class)(?::([^{}]*))?\}")
_NUMBER = re.compile(r"\d+")


def fields_of(template: str) -> set[str]:
    return {"{" + field[1] + "}" for field in _FIELD.finditer(template)}


def filled(template: str, case: Any, class_name: str = "") -> Path:
    """Any other braces are part of the path."""
    values = {"case": case, "class": class_name}
    try:
        return Path(_FIELD.sub(lambda field: format(values[field[1]], field[2] or ""), template))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The template {template!r} cannot be filled with the case {case!r}: {error}. A format such as "
            "{case:02d} needs an index of integers."
        ) from None


def existing(template: str) -> list[Path]:
    """The files that have a template's form, whatever their case."""
    texts = _FIELD.split(template)[::3]
    return sorted(map(Path, glob.glob("*".join(map(glob.escape, texts)))))


def without_extension(name: str) -> str:
    if not is_mask_file(name):
        return name
    return name[: -len(extension(name))]


def fitting(paths: Sequence[str], cases: Sequence[Any]) -> list[tuple[int | None, ...]]:
    """The row of each path, by each template that fits them. None stands for no row.

    A template that gives every path a row comes before any other. With none, as in a folder of more cases than there
    are rows, any that finds several cases fits.
    """
    found: dict[str, dict[int, int]] = defaultdict(dict)
    for position, template, _, row in _templates(paths, _rows(cases)):
        found[template][position] = row
    pairings = {tuple(each.items()): each for each in found.values()}.values()
    complete = [each for each in pairings if len(each) == len(paths)]
    partial = [each for each in pairings if len(set(each.values())) > 1] or list(pairings)
    return [tuple(map(each.get, range(len(paths)))) for each in complete or partial[:2]]  # two show that it is unclear


def example(paths: Sequence[Path], cases: Sequence[Any]) -> str:
    """A template for the last path, to show in a message."""
    path, rows = paths[-1].as_posix(), _rows(cases)
    found = [(len(name), -len(template), template, name) for _, template, name, _ in _templates([path], rows)]
    if not found:
        return paths[-1].with_name(CASE_FIELD + extension(path)).as_posix()
    *_, template, name = max(found)
    if name not in rows and name.startswith("0"):
        template = template.replace(CASE_FIELD, f"{{case:0{len(name)}d}}")
    return template + extension(path)


def _rows(cases: Sequence[Any]) -> dict[str | int, int]:
    """The row of each case, by its number or its name."""
    if all(isinstance(case, int) for case in cases):
        return {case: row for row, case in enumerate(cases)}
    return {without_extension(str(case)): row for row, case in enumerate(cases)}


def _templates(paths: Sequence[str], rows: Mapping[str | int, int]) -> Iterator[tuple[int, str, str, int]]:
    """Each way to read a path as a prefix, a case and a suffix: its position, the template, the case's text and row.

    The case may occur again in the suffix. It never begins or ends inside a number. It is the whole path, or begins
    in the last folder that all paths share, or later. Extensions may differ.
    """
    texts = [without_extension(path) for path in paths]
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*(text.split("/")[:-1] for text in texts), strict=False))
    first = sum(len(names[0]) + 1 for names in list(shared)[:-1])
    lengths = {len(name) for name in rows if isinstance(name, str)}
    for position, text in enumerate(texts):
        for start, name, row in _cases_in(text, first, lengths, rows):
            before, *after = re.split(rf"(?<!\d){re.escape(name)}(?!\d)", text[start + len(name) :], maxsplit=3)
            for repeats in product(*((name + part, CASE_FIELD + part) for part in after)):
                yield position, "".join([text[:start], CASE_FIELD, before, *repeats]), name, row


def _cases_in(
    text: str, first: int, lengths: set[int], rows: Mapping[str | int, int]
) -> Iterator[tuple[int, str, int]]:
    """Where each case begins, its text and its row. `lengths` are those of the names, and none for numbers."""
    for number in () if lengths else _NUMBER.finditer(text, first):
        if int(number[0]) in rows:
            yield number.start(), number[0], rows[int(number[0])]
    for start, length in product({0, *range(first, len(text))}, lengths):
        name = text[start : start + length]
        if name in rows and not _splits_a_number(text, start) and not _splits_a_number(text, start + len(name)):
            yield start, name, rows[name]


def _splits_a_number(text: str, position: int) -> bool:
    return 0 < position < len(text) and text[position - 1 : position + 1].isdecimal()


def sort_keys(paths: Sequence[Path]) -> list[list[tuple[int, str]]]:
    """By the files' names, or by their whole paths where names repeat. Numbers sort by value."""
    texts = [stem(path) for path in paths]
    if len(set(texts)) < len(set(paths)):
        texts = [without_extension(path.as_posix()) for path in paths]
    keys = [
        [(int(number or -1), word) for number, word in re.findall(r"(\d+)|([^\W\d_]+)", text.casefold())]
        for text in texts
    ]
    while all(keys) and len({key[-1] for key in keys}) == 1:  # a common suffix would put "a_b_pred" before "a_pred"
        keys = [key[:-1] for key in keys]
    return keys
