"""Samples -> the aggregates that a picture shows. None has a point for each sample."""

from typing import NamedTuple

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.limits import normal_quantile
from torchfair._stats.samples import Grouped
from torchfair._tasks.classification.predictions import predictions_of

RECALLS = np.linspace(0, 1, 51)[1:]
BARS = 0.95  # the confidence of a calibration point's interval
FALSE_POSITIVE_RATES = np.linspace(0, 1, 51) ** 2  # closer together near 0, where a good model's curve bends
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
# With fewer samples, a point would give away someone's own score.
FEWEST_IN_A_BIN = 10
FEWEST_FOR_QUARTILES = 6
FEWEST_FOR_TAILS = 20

Curve = tuple[np.ndarray, np.ndarray]


class CalibrationCurve(NamedTuple):
    predicted: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _members(grouped: Grouped, group: int, *columns: np.ndarray) -> list[np.ndarray]:
    """The weights of a group's samples that have any, then their `columns`."""
    weight = _or_ones(grouped.samples.weight, grouped)
    inside = (grouped.codes == group) & (weight > 0)
    return [column[inside] for column in (weight, *columns)]


def _or_ones(column: np.ndarray | None, grouped: Grouped) -> np.ndarray:
    if column is None:
        return np.ones_like(grouped.codes)
    return column


def _false_and_true_positives(grouped: Grouped, group: int) -> Curve:
    """Their weights at each of a group's cuts, from the one that selects nobody."""
    weight, score, label = _members(grouped, group, grouped["score"], grouped["label"])
    if not predictions_of(grouped).settings.favorable_outcome:  # as in the report's rates, that class is positive
        score, label = -score, ~label
    order = np.argsort(-score)
    last_of_ties = np.append(score[order][1:] != score[order][:-1], True)
    false, true = (np.append(0, (weight * marked)[order].cumsum()[last_of_ties]) for marked in (~label, label))
    return false, true


def roc(grouped: Grouped, group: int) -> Curve:
    """A group's ROC curve, read off at `FALSE_POSITIVE_RATES`. The group must have both labels."""
    false, true = _false_and_true_positives(grouped, group)
    heights = np.interp(FALSE_POSITIVE_RATES, false / false[-1], true / true[-1])
    return np.append(0, FALSE_POSITIVE_RATES), np.append(0, heights)


def precision_recall(grouped: Grouped, group: int) -> tuple[np.ndarray, float]:
    """A group's precision at the first cut that reaches each of `RECALLS`, and its average precision."""
    false, true = _false_and_true_positives(grouped, group)
    precision = true / np.maximum(false + true, 1)
    reaching = (true / true[-1]).searchsorted(RECALLS - 1e-12)
    return precision[reaching], float((np.diff(true) / true[-1] * precision[1:]).sum())


def cuts(grouped: Grouped) -> np.ndarray:
    """Evenly spaced thresholds, and the report's own: probabilities if there are any, or else scores."""
    samples = predictions_of(grouped)
    low, high = 0.0, 1.0
    if samples.lacks("probability"):
        finite = samples["score"][np.isfinite(samples["score"])]
        low, high = float(finite.min(initial=np.inf)), float(finite.max(initial=-np.inf))
    grid = np.linspace(low, high, 101)
    if samples.cut is None:
        return grid
    return np.union1d(grid, [samples.cut.threshold])


def sensitivity_and_specificity(grouped: Grouped, group: int, thresholds: np.ndarray) -> Curve:
    """At each threshold. The group must have both labels."""
    samples = predictions_of(grouped)
    weight, score, label = _members(grouped, group, grouped["score"], grouped["label"])
    on_scale = thresholds
    if samples.reading == "logit":
        with np.errstate(divide="ignore"):
            on_scale = np.log(thresholds) - np.log1p(-thresholds)
    cuts_below = on_scale.astype(score.dtype).searchsorted(score)
    of_cases, of_others = (group_sums(cuts_below, len(thresholds) + 1, weight * each) for each in (label, ~label))
    found, cleared = 1 - of_cases.cumsum()[:-1] / of_cases.sum(), of_others.cumsum()[:-1] / of_others.sum()
    if samples.settings.favorable_outcome:
        return found, cleared
    return cleared, found


def calibration(grouped: Grouped, group: int, min_size: int) -> CalibrationCurve:
    """A group's mean probability and share of positives, in equal bins of [0, 1] with the thin ones merged."""
    samples = predictions_of(grouped)
    columns = _or_ones(samples.count, grouped), grouped["probability"], grouped["label"]
    weight, count, probability, label = _members(grouped, group, *columns)
    edges = np.arange(1, samples.settings.num_bins) / samples.settings.num_bins
    if samples.reading != "logit":
        edges = edges.astype(samples["score"].dtype)  # a float32 0.1 is on the edge, not just past it
    bins = edges.searchsorted(probability)
    starts = _full_bins(group_sums(bins, len(edges) + 1, count), max(FEWEST_IN_A_BIN, min_size))
    if not len(starts):
        return CalibrationCurve(*np.empty((4, 0)))
    bins, weight = starts.searchsorted(bins, "right") - 1, weight / weight.max()
    mass = group_sums(bins, len(starts), weight)
    predicted, observed = (group_sums(bins, len(starts), weight * each) / mass for each in (probability, label))
    if samples.subjects is not None:  # a patient counts once in a bin
        subjects = _members(grouped, group, samples.subjects)[1]
        visits, codes = np.unique(subjects * len(starts) + bins, return_inverse=True)
        bins, weight, count = visits % len(starts), group_sums(codes, len(visits), weight), np.ones(len(visits))
    effective = mass**2 / group_sums(bins, len(starts), weight**2 / count)
    return CalibrationCurve(predicted, observed, *_wilson(observed, effective))


def _wilson(share: np.ndarray, n: np.ndarray) -> Curve:
    """Wilson's interval (JASA 22:209, 1927)."""
    pull = normal_quantile((1 - BARS) / 2) ** 2 / n
    half = np.sqrt(pull * (share * (1 - share)).clip(0) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def _full_bins(sizes: np.ndarray, fewest: int) -> np.ndarray:
    """Where each run of bins with `fewest` samples starts. What is left at the end belongs to the last run."""
    starts, held = [0], 0
    for index, size in enumerate(sizes):
        held += size
        if held >= fewest:
            starts.append(index + 1)
            held = 0
    return np.array(starts[:-1], dtype=np.int64)


def quantiles(grouped: Grouped, group: int, column: str) -> np.ndarray:
    """A group's `QUANTILES`, as NumPy's would be with each sample repeated by its weight. NaN for too few samples."""
    weight, value = _members(grouped, group, grouped[column])
    known = ~np.isnan(value)
    weight, value = weight[known], value[known]
    if len(value) < FEWEST_FOR_QUARTILES:
        return np.full(len(QUANTILES), np.nan)
    order = np.argsort(value)
    one, ends = grouped.samples.single_weight(), weight[order].cumsum()
    spans = np.column_stack([ends - weight[order], ends - one]).ravel()
    found = np.interp(QUANTILES * spans[-1], spans, value[order].repeat(2))
    if len(value) < FEWEST_FOR_TAILS:
        found[[0, -1]] = np.nan
    return found
