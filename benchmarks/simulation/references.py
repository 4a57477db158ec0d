"""The textbook methods that torchfair is compared with. They share no code with it."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, ndtri, stdtr

Z = ndtri(0.975)


class Group(NamedTuple):
    value: float
    variance: float
    size: int
    patients: int = 0  # in the rarer label, for an AUC


def _variance_of_sum(errors: np.ndarray, patients: np.ndarray) -> float:
    """Treats each patient's total as one observation."""
    totals = np.bincount(patients, errors)[np.bincount(patients) > 0]
    return (totals**2).sum() * len(totals) / (len(totals) - 1) if len(totals) > 1 else np.nan


def mean(values: np.ndarray, patients: np.ndarray) -> Group:
    if not len(values):
        return Group(np.nan, np.nan, 0)
    centre = values.mean()
    return Group(centre, _variance_of_sum((values - centre) / len(values), patients), len(values), len(set(patients)))


def delong(scores: np.ndarray, target: np.ndarray, patients: np.ndarray) -> Group:
    if target.all() or not target.any():
        return Group(np.nan, np.nan, 0)

    errors = np.empty(len(scores))
    for own, sign in ((~target, -1), (target, 1)):
        rows, others = np.flatnonzero(own)[scores[own].argsort()], np.sort(scores[~own])
        below = sum(np.searchsorted(others, scores[rows], side) for side in ("left", "right")) / 2 / len(others)
        errors[rows] = sign * (below - below.mean()) / len(rows)
    sizes = len(scores), min(len(set(patients[own])) for own in (target, ~target))
    if patients[-1] - patients[0] + 1 < len(patients):  # several images a patient: Obuchowski's form
        return Group(below.mean(), _variance_of_sum(errors, patients), *sizes)
    return Group(below.mean(), sum(_variance_of_sum(errors[own], patients[own]) for own in (target, ~target)), *sizes)


def by_group(kind: str, data: dict[str, Any], groups: np.ndarray, patients: np.ndarray, size: int) -> list[Group]:
    """`groups` is sorted."""
    edges = np.searchsorted(groups, np.arange(size + 1))
    found = []
    for rows in map(slice, edges[:-1], edges[1:]):
        if kind == "auc":
            found.append(delong(data["preds"][rows], data["target"][rows], patients[rows]))
        elif kind == "rate":
            positive = data["target"][rows]
            found.append(mean(data["preds"][rows][positive].astype(float), patients[rows][positive]))
        else:
            found.append(mean(next(iter(data.values()))[rows], patients[rows]))
    return found


def p_value(groups: list[Group], plain_rates: bool) -> float:
    """Of the usual test of every two groups, with Bonferroni's correction."""
    test = _fisher if plain_rates else _welch
    p_values = [test(*pair) for pair in combinations((group for group in groups if group.size), 2)]
    return min(len(p_values) * min(p_values), 1)


def _fisher(first: Group, second: Group) -> float:
    """Twice the smaller tail of Fisher's exact test."""
    hits, other_hits = (round(group.value * group.size) for group in (first, second))
    total, size = hits + other_hits, first.size + second.size
    counts = np.arange(max(0, total - second.size), min(total, first.size) + 1)
    chances = np.exp(
        _log_ways(total, counts) + _log_ways(size - total, first.size - counts) - _log_ways(size, first.size)
    )
    return 2 * min(chances[counts <= hits].sum(), chances[counts >= hits].sum())


def _log_ways(size: int, chosen: Any) -> Any:
    return gammaln(size + 1) - gammaln(chosen + 1) - gammaln(size - chosen + 1)


def _welch(first: Group, second: Group) -> float:
    """On the patients' totals; for an AUC, with DeLong's variance."""
    variance = first.variance + second.variance
    if not variance > 0 or min(first.patients, second.patients) < 2:
        return 1.0
    freedom = variance**2 / sum(group.variance**2 / (group.patients - 1) for group in (first, second))
    return 2 * stdtr(freedom, -abs(first.value - second.value) / np.sqrt(variance))


def wilson(rate: float, size: int) -> tuple[float, float]:
    centre, half = rate + Z**2 / (2 * size), Z * np.sqrt(rate * (1 - rate) / size + Z**2 / (4 * size**2))
    return (centre - half) / (1 + Z**2 / size), (centre + half) / (1 + Z**2 / size)


def newcombe(first: Group, second: Group) -> tuple[float, float]:
    """Of the first rate minus the second."""
    (low_1, high_1), (low_2, high_2) = (wilson(group.value, group.size) for group in (first, second))
    difference = first.value - second.value
    return (
        difference - np.hypot(first.value - low_1, high_2 - second.value),
        difference + np.hypot(high_1 - first.value, second.value - low_2),
    )


def width(first: Group, second: Group, plain_rates: bool, ratio: bool) -> float:
    """Of the usual 95% interval for two groups, folded as a gap or a ratio is, so that both measure the same thing."""
    if ratio:  # Katz's log interval
        centre = abs(np.log(first.value / second.value))
        half = Z * np.sqrt(first.variance / first.value**2 + second.variance / second.value**2)
        return np.exp(-max(centre - half, 0)) - np.exp(-centre - half)
    centre, half = first.value - second.value, Z * np.sqrt(first.variance + second.variance)
    low, high = newcombe(first, second) if plain_rates else (centre - half, centre + half)
    return max(-low, high) - max(low, -high, 0)
