"""One contrast in several runs, such as seeds or splits that overlap -> their mean, with its interval and test.

Our adaptation: the margin is √(mean test margin² + t²s²/K), for K runs whose differences have the deviation s. The
test margin is not divided by K, because the runs share their test samples.
"""

import numpy as np

from torchfair._stats.contrasts.contrast import Tests
from torchfair._stats.intervals.limits import normal_quantile, student

_HIGHEST_Z, _HALVINGS = 37.0, 32  # beyond this z, a normal tail is no float


def over_runs(difference: np.ndarray, runs: Tests, confidence: float) -> Tests:
    """From (runs, contrasts), with NaN where a run lacks a contrast. Each contrast has at least two runs.

    Each limit takes the runs' margins in its own direction, as those of a small group are far from symmetric.
    """
    from scipy.special import ndtr

    count, mean = np.count_nonzero(~np.isnan(difference), 0), np.nanmean(difference, 0)
    z, error = normal_quantile((1 - confidence) / 2), np.nanstd(difference, 0, ddof=1) / np.sqrt(count)
    below, above = (np.sqrt(np.nanmean(np.square(end - difference), 0)) for end in (runs.low, runs.high))

    def margin(of_the_test: np.ndarray, at: np.ndarray | float) -> np.ndarray:
        return np.hypot(of_the_test, error * student(at, 1 / (count - 1)))

    # The p-value is the error rate at which the interval reaches 0.
    towards_zero, growth = np.where(mean > 0, below, above), _growth(difference, runs, z)
    reached, step = np.zeros(len(mean)), _HIGHEST_Z
    for _ in range(_HALVINGS):
        step /= 2
        ratio = (reached + step) / z
        reached += step * (margin(towards_zero * np.maximum(ratio, ratio**growth), reached + step) < np.abs(mean))
    return Tests(mean - margin(below, z), mean + margin(above, z), 2 * ndtr(-reached))


def _growth(difference: np.ndarray, runs: Tests, z: float) -> np.ndarray:
    """The power of z with which the test margin grows: 1 for a normal, and more for a small group's heavy tails.

    A run shows its margin at two levels: at that of its interval, and at its p-value, where it is the difference.
    """
    from scipy.special import ndtri

    margin = np.where(difference > 0, difference - runs.low, runs.high - difference)
    with np.errstate(all="ignore"):
        further, wider = np.log(-ndtri(runs.p_value / 2) / z), np.log(np.abs(difference) / margin)
        known = np.isfinite(further + wider) & (further > 1e-3)
        return np.fmax(np.where(known, wider, 0).sum(0) / np.where(known, further, 0).sum(0), 1)
