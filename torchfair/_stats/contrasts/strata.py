"""Direct standardisation: a group and its reference as they would be with the same mix of strata."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from torchfair._errors import listed
from torchfair._stats.evaluation import Evaluation, once
from torchfair._stats.samples import Cohort, Grouped, Samples, finite, positions
from torchfair._stats.statistic import Statistic
from torchfair._stats.variance.design import Design, Model
from torchfair._stats.variance.estimation import FirstOrder, with_partners
from torchfair._stats.variance.influence import Expansion, Sizes, Support

_PATIENTS_IN_A_STRATUM = 4
_PASS_AS_COVARIATES = "Pass any other column with the samples, in covariates=."


class Levels(NamedTuple):
    """The distinct values of a column that is adjusted for."""

    codes: np.ndarray  # of each row, from 0; -1 where it is missing
    quantiles: np.ndarray | None = None  # for a number: the middle of each value's ranks, in (0, 1)

    def coarsened(self, strata: int) -> np.ndarray:
        if self.quantiles is None or len(self.quantiles) <= strata:
            return self.codes
        return np.append((self.quantiles * strata).astype(np.int64), -1).take(self.codes)


def adjusted_for(cohort: Cohort, asked: Any) -> list[str]:
    """The names in the argument `adjust_for`."""
    if asked is None:
        return []
    if isinstance(asked, str):
        asked = [asked]
    if isinstance(asked, Mapping) or getattr(asked, "ndim", 1) != 1 or not isinstance(asked, Iterable):
        raise ValueError(f"adjust_for takes names, but it is of type {type(asked).__name__}. {_PASS_AS_COVARIATES}")
    names, attributes = list(dict.fromkeys(map(str, asked))), [attribute.name for attribute in cohort.attributes]
    if not attributes:
        return names
    numbers = [name for name, column in cohort.parts[0].columns.items() if column.dtype != bool and column.ndim == 1]
    known = [*attributes, *cohort.covariates, *numbers]
    if len(names) > len(known):
        raise ValueError(f"adjust_for takes names, but it holds {len(names):,} different values. {_PASS_AS_COVARIATES}")
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"adjust_for names {listed(unknown)}, but can take {listed(known, 30)}. {_PASS_AS_COVARIATES}")
    if names == attributes and len(names) == 1:
        raise ValueError(f"{names[0]!r} cannot be adjusted for itself. {_PASS_AS_COVARIATES}")
    return names


@once
def levels_of(evaluation: Evaluation, samples: Samples, name: str) -> Levels:
    """An attribute, a covariate, or a column of the samples."""
    cohort = evaluation.cohort
    for attribute in cohort.attributes:
        if attribute.name == name:
            return Levels(np.where(attribute.codes < len(attribute.groups), attribute.codes, -1))
    if samples.count is not None:
        raise ValueError(f"adjust_for={name!r} needs each sample, and this report kept only counts. Pass sample_ids.")
    covariate, rows = cohort.covariates.get(name), positions(samples.rows)
    values = np.full(cohort.size, np.nan)
    values[rows] = samples[name] if covariate is None else covariate.values[rows]
    known, codes = ~np.isnan(values), np.full(len(values), -1)
    _, codes[known], counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if covariate is not None and covariate.categories is not None:
        return Levels(codes)
    return Levels(codes, (counts.cumsum() - counts / 2) / counts.sum())


def strata_of_a_number(columns: Sequence[Levels], patients: float) -> int:
    """Into how many quantile strata each number among the columns is split.

    One number makes about the square root of `patients`. The bias that is left within a stratum then
    shrinks faster than the standard error. Several numbers make fewer each, so that their combinations hold patients.
    """
    numbers = sum(column.quantiles is not None for column in columns)
    most = (patients / _PATIENTS_IN_A_STRATUM) ** (1 / max(numbers, 1))
    return max(2, round(min(math.sqrt(patients), most)))


def strata_of(columns: Sequence[Levels], each: int) -> np.ndarray:
    """Each row's stratum, from 0; -1 where a value is missing. A number makes `each` strata."""
    strata, *others = (column.coarsened(each) for column in columns)
    for codes in others:
        crossed = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
        strata = np.where((strata < 0) | (codes < 0), -1, crossed)
    return strata


def standardised(
    pair: Design, statistic: Statistic, model: Model, strata: np.ndarray, within: np.ndarray | None
) -> FirstOrder:
    """Group 0 of `pair` against group 1. Given each row's own group `within`, the latter is the mean of its groups.

    A stratum weighs what both have in it of the samples that the statistic's first term rests on: the positives, for a
    true positive rate and for AUC (Janes and Pepe, Biometrika 96:371, 2009).
    """
    rows, side = positions(model.rows), model.grouped.codes
    column = side if within is None else np.where(side == 1, 1 + within[rows], 0)
    shape = max(int(strata.max()) + 1, 1), 2 if within is None else int(within.max()) + 2
    size = shape[0] * shape[1]
    codes = np.where((side < 2) & (strata[rows] >= 0), strata[rows] * shape[1] + column, size)
    cells = Expansion(statistic, Grouped(model.grouped.samples, codes, size, model.grouped.origin))

    # A cell is a stratum's samples of the group, in column 0, or of a part of the reference, in the others.
    def by_side(of_cells: np.ndarray) -> np.ndarray:
        return np.stack([of_cells[..., 0], of_cells[..., 1:].sum(-1)], -1)

    known, side_of = ~np.isnan(cells.value).reshape(shape), np.arange(shape[1]).clip(max=1)
    of_cells = Sizes(*np.where(known, np.reshape(cells.sizes, (len(Sizes._fields), -1, *shape)), 0))
    sizes, values = Sizes(*by_side(np.array(of_cells))), finite(cells.value).reshape(shape)
    share = finite(of_cells.total[0] / sizes.total[0][:, side_of])
    has_value = by_side(known) > 0
    in_strata = cells.support(np.where(has_value, by_side(share * values), np.nan), sizes)
    totals = sizes.total[0].sum(1) * has_value.all(1)
    weights = finite(totals / totals.sum())[:, None]
    overall = in_strata.mean(weights * np.ones(2), same_patients=False)
    support = Support(*with_partners(np.array(overall), np.array([1, 1])))
    if not cells.has_influence:
        return FirstOrder(support, support.value)

    # The weights are estimates too, which matters where the parts of a mean are unlike.
    of_mix = ((in_strata.value - overall.value) @ [1, -1] / totals.sum())[:, None] * (1 - 2 * side_of)
    of_share = weights * (values - in_strata.value[:, side_of]) / sizes.total[0][:, side_of]
    influence = cells.influence((weights * share).ravel()) + cells.base((known * (of_mix + of_share)).ravel())
    return FirstOrder(support, support.value, pair.by_cluster(influence, model))
