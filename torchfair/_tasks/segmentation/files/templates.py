"""Templates such as "kits/case_{case:05d}/{class}.nii.gz": filling one, and finding the one that paths follow."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from torchfair._tasks.segmentation.files.formats import extension, is_mask_file, stem

CASE, CLASS = "{case}", "{class}"
_FIELD = re.compile(r"\{(case|class)(?::([^{}]*))?\}")

Rows = Mapping[str | int, int]
"""The row of each case, by its name or number."""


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


def fitting(paths: Sequence[str], rows: Rows) -> dict[tuple[int | None, ...], str]:
    """Each pairing of `paths` with rows that some template gives, and that template. None stands for no row.

    A template is a common prefix, the case and a common suffix, in which the case may occur again. Extensions may
    differ, and a case never begins or ends inside a number.
    """
    texts = [without_extension(path) for path in paths]
    numbered = isinstance(next(iter(rows), ""), int)
    lengths = {len(name) for name in rows if isinstance(name, str)}
    starts = range(_common_length(min(texts), max(texts)) + 1)
    if len(set(texts)) == 1:  # all of it is common, and only its name or its folder's is likely to be the case
        starts = range(len(texts[0].rpartition("/")[0].rpartition("/")[0]), len(texts[0]))
    pairings, tried = {}, set()
    for text in texts:
        for template in _templates_of(text, [0, *starts], lengths, rows):
            if template not in tried and (cases := _cases(template, texts, numbered)):
                pairings[tuple(rows.get(case) for case in cases)] = template
            tried.add(template)
        if any(None not in pairing for pairing in pairings):  # any other that is complete has been tried
            break
    return pairings


def has_every_case(paths: Sequence[str], rows: Rows) -> bool:
    """Whether one template gives each of the cases a file among `paths`."""
    texts, first = [without_extension(path) for path in paths], next(iter(rows))
    lengths = {len(first)} if isinstance(first, str) else set()
    found = {each for text in texts for each in _templates_of(text, range(len(text)), lengths, {first: 0})}
    return any(rows.keys() <= {case for text in texts for case in _cases(each, [text], not lengths)} for each in found)


def _common_length(first: str, last: str) -> int:
    return next((k for k, (one, other) in enumerate(zip(first, last, strict=False)) if one != other), len(first))


def _templates_of(text: str, starts: Sequence[int], lengths: set[int], rows: Rows) -> Iterator[str]:
    for start in starts:
        if _splits_a_number(text, start):
            continue
        names = [text[start : start + length] for length in lengths if start + length <= len(text)]
        names = [name for name in names if name in rows and not _splits_a_number(text, start + len(name))]
        if not lengths:
            names = [digits for digits in re.findall(r"^\d+", text[start:]) if int(digits) in rows]
        for name in names:
            prefix, suffix = text[:start], text[start + len(name) :]
            yield prefix + CASE + suffix
            yield prefix + CASE + re.sub(rf"(?<!\d){re.escape(name)}(?!\d)", CASE, suffix)


def _splits_a_number(text: str, position: int) -> bool:
    return 0 < position < len(text) and text[position - 1 : position + 1].isdecimal()


def _cases(template: str, texts: Sequence[str], numbered: bool) -> list[str | int]:
    """The case in each text; nothing unless all have the template's form."""
    prefix, *rest = map(re.escape, template.split(CASE))
    pattern = re.compile(prefix + (r"(\d+)" if numbered else "(.+)") + "(?:\\1)".join(rest))
    cases: list[str | int] = []
    for text in texts:
        match = pattern.fullmatch(text)
        if match is None:
            return []
        cases.append(int(match[1]) if numbered else match[1])
    return cases


def example(paths: Sequence[Path], rows: Rows) -> str:
    """A template for the first path that holds a case's name, to show in a message."""
    for path in paths[:100]:
        head, tail = path.parent.parent, f"{path.parent.name}/{path.name}"
        numbers = [digits for digits in re.findall(r"\d+", tail) if int(digits) in rows]
        if numbers:
            field = f"{{case:0{len(numbers[0])}d}}" if numbers[0].startswith("0") else CASE
            return str(head / re.sub(rf"(?<!\d){numbers[0]}(?!\d)", field, tail))
        names = [name for name in rows if isinstance(name, str) and name in tail]
        for name in sorted(names, key=len, reverse=True):
            template, count = re.subn(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", CASE, tail)
            if count:
                return str(head / template)
    return str(paths[0].with_name(CASE + paths[0].name.removeprefix(stem(paths[0]))))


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
