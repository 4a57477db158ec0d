"""A column of values -> groups."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from torchfair._data.batch import BOOLEAN, GROUP, TOO_MANY_TEXTS
from torchfair._data.builder import HALF_PRECISION, half_precision_flag
from torchfair._data.groups.grouping import MAX_GROUPS, Grouping, age_in_years, bin_names, open_end
from torchfair._data.groups.markers import MAX_UNDECLARED_NUMBERS, minus_one_is_missing
from torchfair._data.host import Distinct, HostBatch, equal_to_any
from torchfair._data.values import MISSING, Value, as_number, identity, plain
from torchfair._errors import BadValuesError, UnsettledError

SIDES = ["privileged", "unprivileged"]
_MANY_GROUPS, _FEW_SAMPLES_EACH = 100, 10  # as the patients of a study have
_FAR_AWAY = 1e300


@dataclass(frozen=True, eq=False)
class Attribute:
    """A partition of the table's rows."""

    name: str
    groups: list[str]
    codes: np.ndarray  # (rows,) int64: a position in `groups`, or len(groups) where the value is missing
    min_size: int = 1
    sides: "Attribute | None" = None  # with `privileged`, the same rows as ["privileged", "unprivileged"]


def read_attribute(table: HostBatch, name: str, grouping: Grouping) -> Attribute:
    if TOO_MANY_TEXTS in table.info.flags:
        raise too_many_groups("An attribute")
    _require_unrounded(table, name)
    if grouping.bins is not None:
        return _binned(table, name, grouping)
    found = table.distinct(GROUP + name)
    # Refused before each value is looked at. There is room for several spellings of each group.
    if len(found.numbers) > 3 * MAX_GROUPS and grouping.privileged is None:
        raise too_many_groups(f"The attribute {name!r}")
    values = found.values(table.info.texts)
    absent = _absent_values(name, grouping, values, found.numbers.dtype)
    values = ["" if value in absent else value for value in values]
    if grouping.names is not None:
        return _declared(table, name, grouping, found, values)
    return _discovered(table, name, grouping, found, values)


def too_many_groups(subject: str) -> BadValuesError:
    return BadValuesError(
        f"{subject} has more than {MAX_GROUPS:,} groups, which is the limit. Were ids passed as groups? They belong in "
        "sample_ids or subject_ids. Otherwise use bins in place of num_groups, merge groups, or cross fewer attributes."
    )


def _require_unrounded(table: HostBatch, name: str) -> None:
    """Half precision keeps small whole numbers. It merges years, and moves a measure across a cut point."""
    column = table.columns[GROUP + name]
    for dtype in HALF_PRECISION:
        if half_precision_flag(GROUP + name, dtype) in table.info.flags:
            rounded = (np.abs(column) >= 2 / torch.finfo(dtype).eps) | (column > np.floor(column))
            advice = (
                f"It came as {dtype}, which a Trainer with precision='bf16-true' or '16-true' makes of every float in "
                "a batch. Keep it as integers, or as a list, in the batch."
            )
            table.refuse(rounded, column, f"The attribute {name!r} may have been rounded", advice)


def _absent_values(name: str, grouping: Grouping, values: list[Value], dtype: np.dtype[Any]) -> set[Value]:
    """Those that mean "not recorded"."""
    absent: set[Value] = {"", *grouping.missing_numbers}
    if dtype == np.float32:
        absent.update(plain(np.float32(number)) for number in grouping.missing_numbers)
    if -1 not in values or -1 in absent or grouping.keeps_minus_one:
        return absent
    if grouping.names is not None:
        is_marker = -1 not in grouping.names
    else:
        numbers = [as_number(value) for value in values if value != -1 and value not in absent]
        is_marker = minus_one_is_missing(name, np.array([each for each in numbers if not isinstance(each, str)]))
    if is_marker:
        absent.add(-1)
    return absent


def _declared(table: HostBatch, name: str, grouping: Grouping, found: Distinct, values: list[Value]) -> Attribute:
    names = grouping.names or {}
    position: dict[Value, int] = {code: index for index, code in enumerate(names)} | {"": len(names)}
    for number, code in grouping.numeric_names.items():
        position.setdefault(number, position[code])
    if not position.keys() >= set(values):
        declaration = f"num_groups={len(names)}, which allows 0 to {len(names) - 1}"
        if grouping.named:
            declaration = f"group_names {names}"
        table.refuse(
            found.lookup([value not in position for value in values]).astype(bool),
            table.columns[GROUP + name],
            f"The attribute {name!r} has an unknown group",
            f"It is declared by {declaration:.200}. Declare every group, or mark the value with -1 or missing=[...].",
        )
    groups, codes = list(names.values()), found.lookup([position[value] for value in values])
    as_passed = list[Any](names)
    if grouping.named:
        as_passed = groups
    return _with_sides(Attribute(name, groups, codes, grouping.min_size), grouping, as_passed)


def _discovered(table: HostBatch, name: str, grouping: Grouping, found: Distinct, values: list[Value]) -> Attribute:
    texts = [value for value in values if isinstance(value, str)]
    numbers = len(values) - sum(isinstance(as_number(text), str) for text in texts)
    if grouping.privileged is None:
        numbers += sum(age_in_years(text) is not None for text in texts)
    boolean = BOOLEAN + GROUP + name in table.info.flags and set(values) <= {0, 1, ""}
    asks_of_numbers = numbers > 0 and callable(grouping.privileged) and not boolean
    if numbers > MAX_UNDECLARED_NUMBERS or asks_of_numbers:
        return _split_by_privilege(name, grouping, found, values, numbers)

    if texts:
        as_passed, codes = _by_spelling(name, found, values)
        if not grouping.sized:
            _require_groups_not_ids(table, name, codes, len(as_passed))
    else:  # numbers have one spelling each, and come in order
        as_passed, codes = values, found.lookup(list(range(len(values))))
    if boolean:
        as_passed = list(map(bool, as_passed))
    return _with_sides(Attribute(name, list(map(str, as_passed)), codes, grouping.min_size), grouping, as_passed)


def _by_spelling(name: str, found: Distinct, values: list[Value]) -> tuple[list[Value], np.ndarray]:
    """Each group's commonest spelling, in natural order; and each row's position among them."""
    spellings: dict[str, Counter[Value]] = defaultdict(Counter)
    for value, count in zip(values, found.counts.tolist(), strict=True):
        if identity(value):
            spellings[identity(value)][value] += count
    if len(spellings) > MAX_GROUPS:
        raise too_many_groups(f"The attribute {name!r}")
    commonest = sorted(map(_commonest, spellings.values()), key=_natural_order)
    position = {identity(value): index for index, value in enumerate(commonest)} | {"": len(commonest)}
    return commonest, found.lookup([position[identity(value)] for value in values])


def _split_by_privilege(name: str, grouping: Grouping, found: Distinct, values: list[Value], numbers: int) -> Attribute:
    if grouping.privileged is None:
        raise BadValuesError(
            f"The attribute {name!r} has {numbers:,} different numbers, and more than {MAX_UNDECLARED_NUMBERS} are "
            "not taken for groups. Cut a measure with bins=[40, 60] or bins=4, or declare codes with num_groups or "
            "group_names."
        )
    codes = found.lookup([_side(grouping, value) for value in values])
    sides = Attribute(name, SIDES, codes, grouping.min_size)
    return replace(sides, sides=sides)


def _require_groups_not_ids(table: HostBatch, name: str, codes: np.ndarray, groups: int) -> None:
    """A report by patient would publish each patient's label."""
    if groups <= MAX_UNDECLARED_NUMBERS:
        return
    known = codes < groups
    samples = table.count(known)
    one_each = groups > 0.8 * samples
    few_each = groups > _MANY_GROUPS and samples <= _FEW_SAMPLES_EACH * groups
    of_a_patient = [table.columns[other][known] for other in ("subject_ids", "target") if other in table.columns]
    if one_each or few_each or any(_follows_from(codes[known], column) for column in of_a_patient):
        raise UnsettledError(
            f"The attribute {name!r} has {groups:,} different values in {samples:,} samples, as ids do, and a report "
            "would show each one's label. Take it out of groups: ids belong in sample_ids or subject_ids. If these "
            "are groups, pass min_group_size, which hides the figures of smaller ones."
        )


def _follows_from(codes: np.ndarray, column: np.ndarray) -> bool:
    """Whether the column varies between groups, and never within one."""
    of_group = np.zeros((codes.max() + 1, *column.shape[1:]), column.dtype)
    of_group[codes] = column
    return bool((of_group != of_group[0]).any()) and np.array_equal(of_group[codes], column, equal_nan=True)


def _commonest(seen: Counter[Value]) -> Value:
    return min(seen, key=lambda value: (-seen[value], str(value)))


def _natural_order(value: Value) -> tuple[bool, float, str]:
    number = as_number(value)
    if isinstance(number, str):
        return True, 0, identity(value)
    return False, number, identity(value)


def _binned(table: HostBatch, name: str, grouping: Grouping) -> Attribute:
    stored = table.columns[GROUP + name]
    column = stored if stored.dtype.kind == "f" else stored.astype(np.float64)
    absent = equal_to_any(column, [np.nan, MISSING, *grouping.missing_numbers])
    is_text = np.isin(column, list(table.info.texts)) & ~absent
    minus_one = (column == -1) & ~absent
    if minus_one.any() and not grouping.keeps_minus_one:
        cuts_given = grouping.bins if isinstance(grouping.bins, list) else None
        if minus_one_is_missing(name, column[~(absent | is_text | minus_one)], cuts_given):
            absent |= minus_one

    if isinstance(grouping.bins, list):
        cuts, unread = grouping.bins, is_text
    else:
        column, cuts, unread = _at_quantiles(table, column, absent, is_text, grouping)
    advice = (
        "Mark it with missing=[...], or give bins to numeric attributes only: bins={'age': [40, 60]}. "
        "An open end such as '>89' is read only where the bin that it falls in is certain."
    )
    table.refuse(unread, stored, f"The attribute {name!r} has bins, but is not a number", advice)

    groups = bin_names(cuts) if cuts else ["all"]
    codes = np.array(cuts, column.dtype).searchsorted(column, side="right")
    codes[absent] = len(groups)
    attribute = Attribute(name, groups, codes, grouping.min_size)
    if not callable(grouping.privileged):
        return _with_sides(attribute, grouping, groups)
    present = HostBatch({name: stored[~absent]}).distinct(name)
    side = np.full(len(codes), len(SIDES))
    side[~absent] = present.lookup([_side(grouping, value) for value in present.values({})])
    return replace(attribute, sides=Attribute(name, SIDES, side, grouping.min_size))


def _at_quantiles(
    table: HostBatch, column: np.ndarray, absent: np.ndarray, is_text: np.ndarray, grouping: Grouping
) -> tuple[np.ndarray, list[float], np.ndarray]:
    """The column with a number for each open end, the cut points, and the rows whose text cannot be placed."""
    assert isinstance(grouping.bins, int)
    nearest, furthest, unread = column.astype(np.float64), column.astype(np.float64), is_text.copy()
    for code in np.unique(column[is_text]).tolist():
        end = open_end(table.info.texts[code])
        if end is not None and not callable(grouping.privileged):
            rows = column == code
            nearest[rows], unread[rows] = end.bound, False
            furthest[rows] = _FAR_AWAY if end.above else -_FAR_AWAY
    known = ~absent & ~unread
    cuts = _quantile_cuts(nearest[known], grouping.bins)
    if is_text.any():  # the groups must be the same wherever the open ends' true values lie
        same_cuts = cuts == _quantile_cuts(furthest[known], grouping.bins)
        if not same_cuts or (np.digitize(nearest, cuts) != np.digitize(furthest, cuts)).any():
            unread = is_text
    return nearest, cuts, unread


def _quantile_cuts(values: np.ndarray, bins: int) -> list[float]:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return []
    cuts = np.unique(np.quantile(finite, np.arange(1, bins) / bins))
    return cuts[cuts > values.min()].tolist()


def _side(grouping: Grouping, value: Any) -> int:
    """A position in `SIDES`, or the one after them for a missing value."""
    if value == "":
        return len(SIDES)
    privileged: frozenset[str] | Callable[[Any], Any] = grouping.privileged or frozenset()
    if callable(privileged):
        return int(not privileged(value))
    return int(identity(value) not in privileged and identity(as_number(str(value))) not in privileged)


def _with_sides(attribute: Attribute, grouping: Grouping, as_passed: list[Any]) -> Attribute:
    """`as_passed` holds each group as `privileged` knows it."""
    if grouping.privileged is None:
        return attribute
    side = np.array([*(_side(grouping, value) for value in as_passed), len(SIDES)])
    return replace(attribute, sides=Attribute(attribute.name, SIDES, side[attribute.codes], attribute.min_size))
