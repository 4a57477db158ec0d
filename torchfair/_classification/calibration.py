"""Expected calibration error for each group."""

import numpy as np
import torch
from torch import Tensor

from torchfair._classification.options import ClassificationSettings
from torchfair._classification.predictions import BinaryPredictions
from torchfair._table.device import group_sums


def calibration_bins(problem: BinaryPredictions, codes: Tensor, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each bin's weight, summed probability and summed label, as (groups, bins). Bins hold their upper edge."""
    bins, weight, probability = problem.settings.num_bins, problem.samples.weight, problem.probability
    edges = _inner_edges(problem, codes, size + 1, problem.settings)
    # A binary search, for all rows at once, among each row's own group's edges.
    width = 1 << (bins - 1).bit_length()
    padded = torch.nn.functional.pad(edges, (0, width - bins + 1), value=torch.inf).flatten()
    cells, step = codes * width, width // 2
    while step:
        cells.add_(probability > padded[step - 1 :].index_select(0, cells), alpha=step)
        step //= 2
    label = problem.label.long()
    sums = (weight, probability, label) if weight is None else (weight, probability * weight, label * weight)
    mass, predicted, observed = (
        group_sums(cells, (size + 1) * width, values).view(-1, width)[:size, :bins].double().cpu().numpy()
        for values in sums
    )
    return mass, predicted, observed


def calibration_error(problem: BinaryPredictions, codes: Tensor, size: int) -> np.ndarray:
    mass, predicted, observed = calibration_bins(problem, codes, size)
    error = np.abs(predicted - observed)
    if problem.settings.norm != "abs":
        error = error**2 / np.maximum(mass, 1)
    mean = error.sum(1) / mass.sum(1)
    return np.sqrt(mean) if problem.settings.norm == "rmse" else mean


def _inner_edges(problem: BinaryPredictions, codes: Tensor, size: int, settings: ClassificationSettings) -> Tensor:
    """(groups, bins - 1)."""
    bins, samples, probability = settings.num_bins, problem.samples, problem.probability
    steps = torch.arange(1, bins, dtype=torch.float64, device=codes.device)
    if settings.binning == "unit":  # a float32 0.1 is on the edge, not just past it
        precision = torch.float64 if samples.reading == "logit" else samples.score.dtype
        return (steps / bins).to(precision).double().expand(size, -1)
    weight = samples.weight
    if weight is not None:  # a sample of no weight must not move an edge
        codes, probability, weight = (column[weight > 0] for column in (codes, probability, weight))
    if settings.binning == "range" or not len(codes):
        low, high = (
            probability.new_zeros(size).scatter_reduce_(0, codes, probability, which, include_self=False)[:, None]
            for which in ("amin", "amax")
        )
        return (
            steps * ((high - low) / bins) + low
        )  # as numpy.linspace rounds, so a score on an edge falls as in pandas.cut
    order = probability.argsort()
    order = order[codes[order].argsort(stable=True)]
    weight = torch.ones_like(codes) if weight is None else weight[order]
    one = 1 if samples.count is not None else int(weight.min())  # the weight of a single observation
    totals = group_sums(codes[order], size, weight)
    span, step = (totals - one).clamp_(min=0)[:, None], steps.long()
    places = (totals.cumsum(0) - totals)[:, None] + span // bins * step + span % bins * step // bins
    return probability[order[torch.searchsorted(weight.cumsum(0), places, right=True).clamp_(max=len(order) - 1)]]
