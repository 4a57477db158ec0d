"""Direct standardisation: two sides' values as they would be with the same mix of strata."""

import numpy as np

from torchfair._stats.influence import Expansion, Support
from torchfair._stats.visits import finite


def standardised(cells: Expansion) -> tuple[Support, np.ndarray]:
    """The support of both sides, and each row's influence on its side. Cell `2 * stratum + side` is one's in the other.

    A stratum weighs what both sides have in it of the samples that the statistic's first term rests on: the positives,
    for a true positive rate and for AUC (Janes and Pepe, Biometrika 96:371, 2009).
    """
    support = Support(*(field.reshape(-1, 2) for field in cells.support(cells.value, cells.sizes)))
    on_both_sides = ~np.isnan(support.value).any(1)
    totals = cells.sizes.total[0].reshape(-1, 2).sum(1) * on_both_sides
    weights = finite(totals / totals.sum())[:, None] * np.ones(2)
    sides = support.mean(weights, same_patients=False)

    # The mix is an estimate too, which matters where the strata's differences are unlike.
    unlike = (support.value - sides.value) @ [1, -1] / totals.sum()
    pull = cells.grouped.for_each_sample(np.outer(unlike, [1, -1]).ravel())
    return sides, cells.influence(weights.ravel()) + cells.weighted(cells.terms[0].base) * pull


def quartiles(values: np.ndarray) -> np.ndarray:
    """Each value's, from 0; 4 for NaN. A value on a cut is in the lower one."""
    known = np.isfinite(values)
    if not known.any():
        return np.full(len(values), 4)
    cuts = np.quantile(values[known], [0.25, 0.5, 0.75])
    return np.where(np.isnan(values), 4, cuts.searchsorted(values))


def crossed(columns: list[tuple[np.ndarray, int]]) -> np.ndarray:
    """Strata from 0, or -1 where a value is missing. Each column is (codes, the code of a missing value)."""
    strata, missing = np.zeros(len(columns[0][0]), np.int64), np.False_
    for codes, absent in columns:
        strata = np.unique(strata * (absent + 1) + codes, return_inverse=True)[1]
        missing = missing | (codes == absent)
    return np.where(missing, -1, strata)
