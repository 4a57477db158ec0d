"""The columns of a table that give a protected attribute away."""

import warnings
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from torchfair._attributes.association import Variable, association
from torchfair._data.batch import BOOLEAN
from torchfair._data.builder import BatchBuilder, is_categorical
from torchfair._data.groups.grouping import Grouping
from torchfair._data.groups.markers import MAX_UNDECLARED_NUMBERS, minus_one_is_missing
from torchfair._data.groups.spellings import alike_names
from torchfair._data.values import Value, as_number, decoded, identity
from torchfair._errors import FairnessWarning, listed


def find_proxies(
    frame: Any,
    attributes: str | Iterable[str],
    threshold: float = 0.4,
    *,
    categorical: str | Iterable[str] = (),
    missing: Any = None,
) -> dict[str, dict[str, float]]:
    """`{attribute: {column: strength}}` for the columns whose strength is above `threshold`, strongest first.

    A strength runs from 0 to 1: bias-corrected Cramér's V between categories, the correlation ratio between a category
    and a number, and the absolute Pearson correlation between numbers. Each pair uses the rows where both are known.

    Args:
        frame: A pandas or polars frame.
        attributes: The protected columns. One with at most 20 whole numbers is read as groups.
        threshold: The strength that a column must exceed.
        categorical: Columns whose numbers are codes, such as postcodes.
        missing: Further values that mean "not recorded", such as `["?"]`. -1 in an attribute is read as in a metric.

    >>> import pandas as pd
    >>> frame = pd.DataFrame({"sex": list("FFMM"), "height": [160, 166, 168, 174], "age": [30, 50, 50, 30]})
    >>> {column: round(strength, 2) for column, strength in find_proxies(frame, ["sex"])["sex"].items()}
    {'height': 0.8}
    """
    if not hasattr(frame, "columns"):
        raise TypeError(f"frame must be a pandas or polars DataFrame, but it is a {type(frame).__name__}.")
    if not 0 <= threshold <= 1:
        raise ValueError(f"threshold must be a strength from 0 to 1, but it is {threshold!r}.")
    names = list(frame.columns)
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"The frame has several columns called {listed(repeated)}. Drop or rename all but one.")
    protected, coded = _chosen(attributes, "attributes", names), _chosen(categorical, "categorical", names)
    if not protected:
        raise ValueError(f"attributes is empty. Name the protected columns among {listed(names, 20)}.")
    absent = Grouping.of(missing=list(missing) if isinstance(missing, tuple | set) else missing)
    columns = {name: _read_column(frame[name], name, name in coded, absent, name in protected) for name in names}
    columns |= {name: _as_groups_if_few(columns[name]) for name in protected}

    proxies = {}
    for attribute in protected:
        others = {name: column for name, column in columns.items() if name != attribute}
        strengths = {name: association(columns[attribute], column) for name, column in others.items()}
        strong = [name for name, strength in strengths.items() if strength > threshold]
        proxies[attribute] = {name: strengths[name] for name in sorted(strong, key=lambda name: -strengths[name])}
        weak = {name: column for name, column in others.items() if name not in strong}
        if warning := _warning(attribute, columns[attribute], weak, threshold):
            warnings.warn(warning, FairnessWarning, stacklevel=2)
    return proxies


def _chosen(given: str | Iterable[str], option: str, names: list[str]) -> list[str]:
    chosen = [given] if isinstance(given, str) else list(given)
    if unknown := [name for name in chosen if name not in names]:
        raise ValueError(f"{option} names {listed(unknown)}, but the frame has {listed(names, 20)}.")
    return chosen


def _warning(name: str, attribute: Variable, weak: dict[str, Variable], threshold: float) -> str | None:
    """Why a short list of proxies may be no all-clear."""
    if np.isnan(association(attribute, attribute)):
        return f"No proxy of {name!r} can be found: it has too few rows or values, or nearly a value for each row."
    coded = [
        other
        for other, column in weak.items()
        if _could_be_codes(column) and association(attribute, column._replace(categorical=True)) > threshold
    ]
    if not coded:
        return None
    return (
        f"Read as numbers, {listed(coded)} did not count among the proxies of {name!r}, but would as categories. "
        f"If the numbers are codes, pass categorical={coded!r}."
    )


def _read_column(data: Any, name: str, coded: bool, absent: Grouping, protected: bool) -> Variable:
    if (array := np.asarray(data)).dtype.kind in "mM":
        return Variable(np.where(np.isnat(array), np.nan, array.view(np.int64)), coded)
    builder = BatchBuilder()
    try:
        builder.add_vector(f"The column {name!r}", data)
    except (TypeError, ValueError) as error:
        raise TypeError(f"The column {name!r} must hold one number or name a row. Drop it from the frame.") from error
    (column,) = builder.columns.values()
    boolean = any(flag.startswith(BOOLEAN) for flag in builder.flags)
    coded = coded or boolean or is_categorical(data)
    if not builder.texts:
        numbers = column.numpy()
        unknown = np.isin(numbers, absent.missing_numbers) | np.isinf(numbers)
        numbers = np.where(unknown, np.nan, numbers.astype(np.float64))
        if protected and _lacks_minus_one(name, numbers, absent):
            numbers[numbers == -1] = np.nan
        return Variable(numbers, coded)

    stored, positions = np.unique(column.numpy(), return_inverse=True)
    found = decoded(stored, builder.texts)
    values = ["" if absent.translate(value) == "" else value for value in found]
    had_markers = values != found
    if protected:
        values = _as_attribute_values(name, values, absent)
    measures = None if coded else _measures(values, had_markers)
    if measures is not None:
        return Variable(measures[positions], False)
    codes = {"": np.nan}
    numbered = [codes.setdefault(identity(value), len(codes)) for value in values]
    return Variable(np.array(numbered, dtype=np.float64)[positions], True)


def _measures(values: list[Value], had_markers: bool) -> np.ndarray | None:
    """Distinct values as numbers, where they are measures: numbers, dates, or numbers that were loaded as text."""
    texts = [value for value in values if isinstance(value, str) and value]
    numbers = [as_number(value) for value in values]
    if not any(isinstance(number, str) and number for number in numbers):
        # Whole numbers are kept as text on purpose, as postcodes are, unless a marker such as "?" made them text.
        if texts and not had_markers and float not in map(type, numbers):
            return None
        measures = np.array([np.nan if number == "" else number for number in numbers], dtype=np.float64)
        return np.where(np.isinf(measures), np.nan, measures)
    try:
        dates = [datetime.fromisoformat(str(value)) if value != "" else None for value in values]
    except ValueError:
        return None
    return np.array([date.replace(tzinfo=date.tzinfo or UTC).timestamp() if date else np.nan for date in dates])


def _could_be_codes(column: Variable) -> bool:
    return not column.categorical and not (column.values % 1 > 0).any()


def _lacks_minus_one(name: str, numbers: np.ndarray, absent: Grouping) -> bool:
    """Whether the attribute holds -1 as a mark of a missing value."""
    if absent.keeps_minus_one or not (numbers == -1).any():
        return False
    return minus_one_is_missing(name, numbers[~np.isnan(numbers) & (numbers != -1)])


def _as_attribute_values(name: str, values: list[Value], absent: Grouping) -> list[Value]:
    """The distinct values of a protected column of text, read as a metric reads them."""
    numbers = list(map(as_number, values))
    if _lacks_minus_one(name, np.array([number for number in numbers if not isinstance(number, str)], float), absent):
        values = ["" if number == -1 else value for value, number in zip(values, numbers, strict=True)]
    names = {identity(value): value for value in values if isinstance(value, str) and value}
    for warning in alike_names(name, sorted(names.values())):
        warnings.warn(warning, FairnessWarning, stacklevel=5)
    return values


def _as_groups_if_few(column: Variable) -> Variable:
    """An attribute with a few whole numbers is categorical."""
    known = column.values[~np.isnan(column.values)]
    few = len(np.unique(known)) <= min(MAX_UNDECLARED_NUMBERS, len(known) / 2)
    return Variable(column.values, column.categorical or (few and _could_be_codes(column)))
