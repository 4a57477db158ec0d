"""Samples -> the aggregates that a picture shows. None has a point for each sample."""

from dataclasses import replace

import numpy as np

from torchfair._classification.calibration import calibration_bins
from torchfair._classification.predictions import predictions_of
from torchfair._core.samples import Grouped

FALSE_POSITIVE_RATES = np.linspace(0, 1, 51) ** 2  # closer together near 0, where a good model's curve bends
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
# With fewer samples, a point would give away someone's own score.
FEWEST_IN_A_BIN = 10
FEWEST_FOR_QUARTILES = 6
FEWEST_FOR_TAILS = 20

Curve = tuple[np.ndarray, np.ndarray]


def _members(grouped: Grouped, group: int, *columns: np.ndarray) -> list[np.ndarray]:
    """The weights of a group's samples that have any, then their `columns`."""
    weight = np.ones_like(grouped.codes) if grouped.samples.weight is None else grouped.samples.weight
    inside = (grouped.codes == group) & (weight > 0)
    return [column[inside] for column in (weight, *columns)]


def roc(grouped: Grouped, group: int) -> Curve:
    """A group's ROC curve, read off at `FALSE_POSITIVE_RATES`. The group must have both labels."""
    weight, score, label = _members(grouped, group, grouped["score"], grouped["label"])
    if not predictions_of(grouped).settings.favorable_outcome:  # as in the report's rates, that class is positive
        score, label = -score, ~label
    order = np.argsort(-score)
    last_of_ties = np.append(score[order][1:] != score[order][:-1], True)
    false, true = (np.append(0, (weight * marked)[order].cumsum()[last_of_ties]) for marked in (~label, label))
    heights = np.interp(FALSE_POSITIVE_RATES, false / false[-1], true / true[-1])
    return np.append(0, FALSE_POSITIVE_RATES), np.append(0, heights)


def calibration(grouped: Grouped, min_size: int) -> list[Curve]:
    """Each group's mean probability and share of positives, in equal bins of [0, 1] with the thin ones merged."""
    samples = predictions_of(grouped)
    sums = calibration_bins(grouped, samples.settings.num_bins, "unit")
    sizes = sums.mass
    if samples.weight is not None and samples.weight is not samples.count:
        heads = Grouped(replace(samples, weight=(samples.weight > 0).astype(np.int64)), grouped.codes, grouped.size)
        sizes = calibration_bins(heads, samples.settings.num_bins, "unit").mass
    curves = []
    for group in range(grouped.size):
        starts = _full_bins(sizes[group], max(FEWEST_IN_A_BIN, min_size))
        mass, predicted, observed = (np.add.reduceat(each[group], starts) for each in sums)
        curves.append((predicted / mass, observed / mass))
    return curves


def _full_bins(sizes: np.ndarray, fewest: int) -> np.ndarray:
    """Where each run of bins with `fewest` samples starts. What is left at the end belongs to the last run."""
    starts, held = [0], 0
    for index, size in enumerate(sizes):
        held += size
        if held >= fewest:
            starts.append(index + 1)
            held = 0
    return np.array(starts[:-1], dtype=np.int64)


def quantiles(grouped: Grouped, group: int) -> np.ndarray:
    """A group's `QUANTILES`, as NumPy's would be with each sample repeated by its weight. NaN for too few samples."""
    weight, value = _members(grouped, group, grouped["dice"])
    if len(value) < FEWEST_FOR_QUARTILES:
        return np.full(len(QUANTILES), np.nan)
    order = np.argsort(value)
    one, ends = grouped.samples.single_weight(), weight[order].cumsum()
    spans = np.column_stack([ends - weight[order], ends - one]).ravel()
    found = np.interp(QUANTILES * spans[-1], spans, value[order].repeat(2))
    if len(value) < FEWEST_FOR_TAILS:
        found[[0, -1]] = np.nan
    return found
