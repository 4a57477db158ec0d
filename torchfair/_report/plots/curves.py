"""Samples -> the aggregates that a picture shows. None has a point for each sample."""

from dataclasses import replace

import numpy as np
import torch

from torchfair._classification.calibration import calibration_bins
from torchfair._classification.predictions import BinaryPredictions
from torchfair._core.grouped import Grouped

FALSE_POSITIVE_RATES = np.linspace(0, 1, 51) ** 2  # closer together near 0, where a good model's curve bends
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
# With fewer samples, a point would give away someone's own score.
FEWEST_IN_A_BIN = 10
FEWEST_FOR_QUARTILES = 6
FEWEST_FOR_TAILS = 20

Curve = tuple[np.ndarray, np.ndarray]


def _members(grouped: Grouped, group: int, *columns: torch.Tensor) -> list[np.ndarray]:
    """The weights of a group's samples that have any, then their `columns`."""
    weight = torch.ones_like(grouped.codes) if grouped.samples.weight is None else grouped.samples.weight
    inside = (grouped.codes == group) & (weight > 0)
    return [column[inside].cpu().numpy() for column in (weight, *columns)]


def roc(grouped: Grouped, group: int) -> Curve:
    """A group's ROC curve, read off at `FALSE_POSITIVE_RATES`. The group must have both labels."""
    problem = grouped.problem
    weight, score, label = _members(grouped, group, problem.samples.score.double(), problem.label)
    if not problem.settings.favorable_outcome:  # as in the report's rates, the favourable class is the positive one
        score, label = -score, ~label
    order = np.argsort(-score)
    last_of_ties = np.append(score[order][1:] != score[order][:-1], True)
    false, true = (np.append(0, (weight * marked)[order].cumsum()[last_of_ties]) for marked in (~label, label))
    heights = np.interp(FALSE_POSITIVE_RATES, false / false[-1], true / true[-1])
    return np.append(0, FALSE_POSITIVE_RATES), np.append(0, heights)


def calibration(grouped: Grouped, min_size: int) -> list[Curve]:
    """Each group's mean probability and share of positives, in equal bins of [0, 1] with the thin ones merged."""
    samples, settings = grouped.problem.samples, replace(grouped.problem.settings, binning="unit")
    sums = calibration_bins(BinaryPredictions(samples, settings), grouped.codes, grouped.size)
    sizes = sums[0]
    if samples.weight is not None and samples.weight is not samples.count:
        heads = (samples.weight > 0) * (1 if samples.count is None else samples.count)
        sizes = calibration_bins(
            BinaryPredictions(replace(samples, weight=heads), settings), grouped.codes, grouped.size
        )[0]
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
    samples = grouped.values
    count = torch.ones_like(grouped.codes) if samples.count is None else samples.count
    weight, value, size = _members(grouped, group, samples.value, count)
    if size.sum() < FEWEST_FOR_QUARTILES:
        return np.full(len(QUANTILES), np.nan)
    order = np.argsort(value)
    one, ends = min(round(1 / samples.unit) or 1, int(weight.min())), weight[order].cumsum()
    spans = np.column_stack([ends - weight[order], ends - one]).ravel()
    found = np.interp(QUANTILES * spans[-1], spans, value[order].repeat(2))
    if size.sum() < FEWEST_FOR_TAILS:
        found[[0, -1]] = np.nan
    return found
