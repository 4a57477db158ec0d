"""`Estimates`: the arrays that every interval and test is a function of."""

from typing import Any, NamedTuple

import numpy as np

MAX_PAIRED_GROUPS = 64  # beyond this, nothing is computed for each pair of groups


class Estimates(NamedTuple):
    """All that intervals and tests rest on: arrays of one shape, such as (2, groups, classes).

    There the first axis holds the groups, then their references.
    """

    value: np.ndarray  # with a baseline, the change from it
    variance: np.ndarray  # NaN where there is none
    subjects: np.ndarray  # how many independent subjects of equal weight the value is worth
    patients: np.ndarray  # how many it rests on, whatever their weights
    freedom: np.ndarray  # the variance's degrees of freedom
    step: np.ndarray  # how far one sample moves a value that counts; 0 for a continuous value
    binomial: np.ndarray  # not 0 for a plain rate, whose variance follows from its value
    floor: np.ndarray
    ceiling: np.ndarray
    n: np.ndarray  # the samples that the value rests on
    fewest: np.ndarray  # patients, in the smallest part of a mean
    plain: np.ndarray  # not 0 for one count over another
    model_value: np.ndarray  # the value of the report's own model
    covariance: np.ndarray  # between a group and its reference, through the patients who are in both

    @property
    def has_limits(self) -> np.ndarray:
        return ~np.isnan(self.value + self.variance) & (self.floor < self.ceiling)

    def take(self, index: Any) -> "Estimates":
        return Estimates(*(field[index] for field in self))
