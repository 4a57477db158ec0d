"""A column of values -> groups."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from torchfair._data.batch import BOOLEAN, CATEGORICAL, GROUP, TOO_MANY_TEXTS
from torchfair._data.groups.grouping import MAX_GROUPS, Grouping, age_in_years, bin_names, open_end
from torchfair._data.groups.markers import MAX_UNDECLARED_NUMBERS, minus_one_is_missing
from torchfair._data.host import Distinct, HostBatch, equal_to_any
from torchfair._data.values import MISSING, Value, as_number, by_spelling, identity, plain
from torchfair._errors import BadValuesError, UnsettledError

PRIVILEGE = ["privileged", "unprivileged"]
_NEARLY_ONE_EACH = 0.8
_NAME_OF_IDS = re.compile(r"(patient|subject|participant|case|sample)[ _-]?(ids?)?|id|mrn")
_CODE = re.compile(r"0[0-9]+")
_FAR_AWAY = 1e300


@dataclass(frozen=True, eq=False)
class Attribute:
    """A partition of the batch's rows."""

    name: str
    groups: list[str]
    codes: np.ndarray  # (rows,) int64: a position in `groups`, or len(groups) where the value is missing
    min_size: int = 1
    privilege: "Attribute | None" = None  # with `privileged`, the same rows as ["privileged", "unprivileged"]


def read_attribute(batch: HostBatch, name: str, grouping: Grouping) -> Attribute:
    if TOO_MANY_TEXTS in batch.info.flags:
        raise too_many_groups("An attribute")
    batch.require_unrounded(GROUP + name, f"The attribute {name!r}")
    if grouping.bins is not None:
        return _binned(batch, name, grouping)
    found = batch.distinct(GROUP + name)
    # Refused before each value is looked at. There is room for several spellings of each group.
    if len(found.numbers) > 3 * MAX_GROUPS and grouping.privileged is None:
        raise too_many_groups(f"The attribute {name!r}")
    values = found.values(batch.info.texts)
    values = _with_missing(name, grouping, values, found.numbers.dtype)
    if grouping.names is not None:
        return _declared(batch, name, grouping, found, values)
    return _discovered(batch, name, grouping, found, values)


def too_many_groups(subject: str) -> BadValuesError:
    return BadValuesError(
        f"{subject} has more than {MAX_GROUPS:,} groups, which is the limit. Were ids passed as groups? They belong in "
        "sample_ids or subject_ids. Otherwise use bins in place of num_groups, merge groups, or cross fewer attributes."
    )


def _with_missing(name: str, grouping: Grouping, values: list[Value], dtype: np.dtype[Any]) -> list[Value]:
    """With "" for each value that means "not recorded"."""
    for number in grouping.missing_numbers:
        stored = plain(np.float32(number)) if dtype == np.float32 else number
        values = ["" if value in (number, stored) else value for value in values]
    if -1 not in values or grouping.keeps_minus_one:
        return values
    if grouping.names is not None:
        is_marker = -1 not in grouping.names
    else:
        numbers = [as_number(value) for value in values if value != -1]
        is_marker = minus_one_is_missing(name, np.array([each for each in numbers if not isinstance(each, str)]))
    if is_marker:
        return ["" if value == -1 else value for value in values]
    return values


def _declared(batch: HostBatch, name: str, grouping: Grouping, found: Distinct, values: list[Value]) -> Attribute:
    names = grouping.names or {}
    position = grouping.positions
    if not position.keys() >= set(values):
        declaration = f"num_groups={len(names)}, which allows 0 to {len(names) - 1}"
        if grouping.named:
            declaration = f"group_names {names}"
        batch.refuse(
            found.lookup([value not in position for value in values]).astype(bool),
            batch.columns[GROUP + name],
            f"The attribute {name!r} has an unknown group",
            f"It is declared by {declaration:.200}. Declare every group, or mark the value with -1 or missing=[...].",
        )
    groups, codes = list(names.values()), found.lookup([position[value] for value in values])
    as_passed = list[Any](names)
    if grouping.named:
        as_passed = groups
    return _with_privilege(Attribute(name, groups, codes, grouping.min_size), grouping, as_passed)


def _discovered(batch: HostBatch, name: str, grouping: Grouping, found: Distinct, values: list[Value]) -> Attribute:
    """The groups are the values that occur, unless those are many numbers."""
    numbers = _count_of_numbers(values, grouping)
    boolean = BOOLEAN + GROUP + name in batch.info.flags and set(values) <= {0, 1, ""}
    is_measure = numbers > MAX_UNDECLARED_NUMBERS and CATEGORICAL + GROUP + name not in batch.info.flags
    if is_measure or (numbers > 0 and callable(grouping.privileged) and not boolean):
        return _split_by_privilege(name, grouping, found, values, numbers)

    if str in map(type, values):
        as_passed, positions = by_spelling(values, found.counts.tolist())
    else:  # numbers have one spelling each, and come in order
        as_passed, positions = values, list(range(len(values)))
    if len(as_passed) > MAX_GROUPS:
        raise too_many_groups(f"The attribute {name!r}")
    if boolean:
        as_passed = list(map(bool, as_passed))
    attribute = Attribute(name, list(map(str, as_passed)), found.lookup(positions), grouping.min_size)
    if len(as_passed) > MAX_UNDECLARED_NUMBERS and not grouping.sized:
        _require_groups_not_ids(batch, attribute)
    return _with_privilege(attribute, grouping, as_passed)


def _count_of_numbers(values: list[Value], grouping: Grouping) -> int:
    """Numbers count when saved as text too, but a leading zero, as in "007", makes all such text codes."""
    texts = [value for value in values if isinstance(value, str)]
    count = len(values) - len(texts)
    if not texts:
        return count
    if grouping.privileged is None:
        count += sum(age_in_years(text) is not None for text in texts)
    if not any(map(_CODE.fullmatch, texts)):
        count += sum(not isinstance(as_number(text), str) for text in texts)
    return count


def _split_by_privilege(name: str, grouping: Grouping, found: Distinct, values: list[Value], numbers: int) -> Attribute:
    if grouping.privileged is None:
        raise BadValuesError(
            f"The attribute {name!r} has {numbers:,} different numbers, and more than {MAX_UNDECLARED_NUMBERS} are "
            "not taken for groups. Cut a measure with bins=[40, 60] or bins=4, or declare codes with num_groups, "
            "group_names or a categorical dtype."
        )
    codes = found.lookup([_privilege_of(grouping, value) for value in values])
    split = Attribute(name, PRIVILEGE, codes, grouping.min_size)
    return replace(split, privilege=split)


def _require_groups_not_ids(batch: HostBatch, attribute: Attribute) -> None:
    """A report by patient would publish each patient's label."""
    groups = len(attribute.groups)
    known = attribute.codes < groups
    members = batch.count(known)
    if "subject_ids" in batch.columns:
        members = len(np.unique(batch.columns["subject_ids"][known]))
    if groups > _NEARLY_ONE_EACH * members or _NAME_OF_IDS.fullmatch(identity(attribute.name)):
        raise UnsettledError(
            f"The attribute {attribute.name!r} has {groups:,} different values, which name patients or nearly one "
            "each, so a report would show each one's label. Take it out of groups: ids belong in sample_ids or "
            "subject_ids. If these are groups, pass min_group_size, which hides the figures of smaller ones."
        )


def _binned(batch: HostBatch, name: str, grouping: Grouping) -> Attribute:
    stored = batch.columns[GROUP + name]
    column = stored if stored.dtype.kind == "f" else stored.astype(np.float64)
    absent = equal_to_any(column, [np.nan, MISSING, *grouping.missing_numbers])
    is_text = np.isin(column, list(batch.info.texts)) & ~absent
    minus_one = (column == -1) & ~absent
    if minus_one.any() and not grouping.keeps_minus_one:
        given = grouping.bins if isinstance(grouping.bins, list) else None
        if minus_one_is_missing(name, column[~(absent | is_text | minus_one)], given):
            absent |= minus_one

    if isinstance(grouping.bins, list):
        cut_points, unread = grouping.bins, is_text
    else:
        column, cut_points, unread = _at_quantiles(batch, column, absent, is_text, grouping)
    advice = (
        "Mark it with missing=[...], or give bins to numeric attributes only: bins={'age': [40, 60]}. "
        "An open end such as '>89' is read only where the bin that it falls in is certain."
    )
    batch.refuse(unread, stored, f"The attribute {name!r} has bins, but is not a number", advice)

    groups = bin_names(cut_points) if cut_points else ["all"]
    codes = np.array(cut_points, column.dtype).searchsorted(column, side="right")
    codes[absent] = len(groups)
    attribute = Attribute(name, groups, codes, grouping.min_size)
    if not callable(grouping.privileged):
        return _with_privilege(attribute, grouping, groups)
    present = HostBatch({name: stored[~absent]}).distinct(name)
    privilege_codes = np.full(len(codes), len(PRIVILEGE))
    privilege_codes[~absent] = present.lookup([_privilege_of(grouping, value) for value in present.values({})])
    return replace(attribute, privilege=Attribute(name, PRIVILEGE, privilege_codes, grouping.min_size))


def _at_quantiles(
    batch: HostBatch, column: np.ndarray, absent: np.ndarray, is_text: np.ndarray, grouping: Grouping
) -> tuple[np.ndarray, list[float], np.ndarray]:
    """The column with a number for each open end, the cut points, and the rows whose text cannot be placed."""
    assert isinstance(grouping.bins, int)
    nearest, furthest, unread = column.astype(np.float64), column.astype(np.float64), is_text.copy()
    for code in np.unique(column[is_text]).tolist():
        end = open_end(batch.info.texts[code])
        if end is not None and not callable(grouping.privileged):
            rows = column == code
            nearest[rows], unread[rows] = end.bound, False
            furthest[rows] = _FAR_AWAY if end.above else -_FAR_AWAY
    known = ~absent & ~unread
    cut_points = _quantiles(nearest[known], grouping.bins)
    if is_text.any():  # the groups must be the same wherever the open ends' true values lie
        same_points = cut_points == _quantiles(furthest[known], grouping.bins)
        if not same_points or (np.digitize(nearest, cut_points) != np.digitize(furthest, cut_points)).any():
            unread = is_text
    return nearest, cut_points, unread


def _quantiles(values: np.ndarray, bins: int) -> list[float]:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return []
    cut_points = np.unique(np.quantile(finite, np.arange(1, bins) / bins))
    return cut_points[cut_points > values.min()].tolist()


def _privilege_of(grouping: Grouping, value: Any) -> int:
    """A position in `PRIVILEGE`, or the one after them for a missing value."""
    if value == "":
        return len(PRIVILEGE)
    privileged: frozenset[str] | Callable[[Any], Any] = grouping.privileged or frozenset()
    if callable(privileged):
        return int(not privileged(value))
    return int(identity(value) not in privileged and identity(as_number(str(value))) not in privileged)


def _with_privilege(attribute: Attribute, grouping: Grouping, as_passed: list[Any]) -> Attribute:
    """`as_passed` holds each group as `privileged` knows it."""
    if grouping.privileged is None:
        return attribute
    privilege_codes = np.array([*(_privilege_of(grouping, value) for value in as_passed), len(PRIVILEGE)])
    return replace(
        attribute, privilege=Attribute(attribute.name, PRIVILEGE, privilege_codes[attribute.codes], attribute.min_size)
    )
