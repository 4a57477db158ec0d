"""A statistic's influence function -> the precision of each group's value."""

import math

import numpy as np

from torchfair._core.samples import Grouped, Influence
from torchfair._core.statistic import Statistic
from torchfair._table.sums import group_sums
from torchfair._uncertainty.estimates import Estimates, Scale
from torchfair._uncertainty.results import NoIntervalError
from torchfair._uncertainty.rows import WeightedRows


def from_influence(statistic: Statistic, grouped: Grouped, terms: list[Influence], value: np.ndarray) -> Estimates:
    counts_decisions = all(grouped[column].dtype == bool for column in statistic.columns)
    positions, rows = counting_rows(grouped)
    if counts_decisions and grouped.samples.subjects is None and grouped.samples.weight is grouped.samples.count:
        positions, rows = _tallied(statistic, grouped, positions, rows)
    terms = [Influence(term.deviation[positions], term.base[positions]) for term in terms]
    floor, ceiling = statistic.range
    if math.isfinite(ceiling - floor):
        # Rates take a whole unseen subject. Continuous values cover with half of one, and are much tighter for it.
        scale = Scale(floor, ceiling, 1.0 if counts_decisions or statistic.biased_below else 0.5)
    elif counts_decisions:
        scale = Scale(max(floor, np.nanmin(value) - 1), min(ceiling, np.nanmax(value) + 1))
    else:
        scale = _observed_scale(terms, rows, value)
    return rows.estimates(value, terms, scale, statistic.discrete)


def counting_rows(grouped: Grouped) -> tuple[np.ndarray, WeightedRows]:
    """The positions of the samples that have a group and some weight, and those rows."""
    samples, counts = grouped.samples, grouped.codes < grouped.size
    if samples.weight is not None:
        counts &= samples.weight > 0
    positions = counts.nonzero()[0]

    def taken(column: np.ndarray | None) -> np.ndarray:
        return np.ones_like(positions) if column is None else column[positions]

    subjects = None if samples.subjects is None else samples.subjects[positions]
    rows = WeightedRows(grouped.size, grouped.codes[positions], taken(samples.weight), taken(samples.count), subjects)
    return positions, rows


def _tallied(
    statistic: Statistic, grouped: Grouped, positions: np.ndarray, rows: WeightedRows
) -> tuple[np.ndarray, WeightedRows]:
    """One row for all that are alike, so that a state of rows and one of counts give the same bits."""
    cells, kinds = rows.codes, 2 ** len(statistic.columns)
    for column in statistic.columns:
        cells = 2 * cells + grouped[column][positions]
    counts = group_sums(cells, kinds * rows.groups, rows.count)
    examples = np.zeros(len(counts), np.int64)
    examples[cells] = positions
    filled = counts.nonzero()[0]
    return examples[filled], WeightedRows(rows.groups, filled // kinds, counts[filled], counts[filled])


def _observed_scale(terms: list[Influence], rows: WeightedRows, value: np.ndarray) -> Scale:
    """For numbers with no known range: that of all groups together, and more the fewer subjects there are."""
    numbers = value[rows.codes]  # what each sample alone would make of the statistic; for a mean, its own value
    for deviation, base in terms:
        numbers = numbers + deviation * (rows.total(base != 0) / rows.total(base))[rows.codes]
    used = np.isfinite(numbers) & np.any([term.base != 0 for term in terms], 0)
    low, high = float(numbers[used].min()), float(numbers[used].max())
    subjects = int(rows.count[used].sum()) if rows.subjects is None else len(np.unique(rows.subjects[used]))
    constant = high - low <= 1e-12 * abs(high)
    if constant or subjects < 4:
        lack = "every sample has the same value" if constant else "there are fewer than 4 independent samples"
        raise NoIntervalError(f"{lack}, and the value has no known range, so nothing says how far it could vary")
    room = (high - low) * 4 / subjects
    if low < -1e-12 * abs(high):
        return Scale(low - room, high + room)
    return Scale(max(low - room, 0), high + room)
