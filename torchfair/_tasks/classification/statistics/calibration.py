"""The statistics of probabilities: how far they come true."""

from typing import NamedTuple, final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.samples import Grouped, Influence
from torchfair._stats.statistic import Statistic, values_of
from torchfair._tasks.classification.predictions import predictions_of


class OfProbabilities(Statistic):
    columns = ("probability", "label")


@final
class CrossEntropy(OfProbabilities):
    name = "bce"
    title = "cross-entropy"
    description = "The mean of minus the logarithm of the probability given to the true label. 0 is perfect."
    higher_is_better = False
    range = (0.0, np.inf)
    follows_prevalence = True

    def value(self, grouped: Grouped) -> np.ndarray:
        return grouped.mean(grouped["cross_entropy"])

    def influence(self, grouped: Grouped) -> list[Influence]:
        return [grouped.influence_on_mean(grouped["cross_entropy"])]


@final
class BrierScore(OfProbabilities):
    name = "brier"
    title = "Brier score"
    description = "The mean squared difference between the probability and the label. 0 is perfect."
    higher_is_better = False
    range = (0.0, 1.0)
    follows_prevalence = True

    def value(self, grouped: Grouped) -> np.ndarray:
        return grouped.mean(np.square(grouped["probability"] - grouped["label"]))

    def influence(self, grouped: Grouped) -> list[Influence]:
        return [grouped.influence_on_mean(np.square(grouped["probability"] - grouped["label"]))]


@final
class ObservedOverExpected(OfProbabilities):
    name = "observed_expected"
    title = "ratio of observed to expected cases"
    title_if_negative = "ratio of observed to expected unfavourable outcomes"
    short_title = "observed/expected"
    when_lower = "its risk overestimated"
    when_higher = "its risk underestimated"
    description = "The number of cases over the sum of the probabilities. Above 1, the risk is underestimated."
    range = (0.0, np.inf)
    undefined_when = "every probability is 0"
    ideal = 1.0

    def value(self, grouped: Grouped) -> np.ndarray:
        return grouped.derived(_observed_over_expected)

    def influence(self, grouped: Grouped) -> list[Influence]:
        expected = grouped.for_each_sample(grouped.derived(values_of, self)) * grouped["probability"]
        return [Influence(grouped["label"] - expected, grouped["probability"])]


def _observed_over_expected(grouped: Grouped) -> np.ndarray:
    return grouped.total(grouped["label"]) / grouped.total(grouped["probability"])


@final
class CalibrationError(OfProbabilities):
    """With the options `num_bins`, `binning` and `norm`."""

    name = "ece"
    title = "calibration error"
    description = (
        "How far predicted probabilities are from observed rates, over bins of the probability. 0 is perfect. "
        "Small groups score worse by chance alone."
    )
    higher_is_better = False
    range = (0.0, 1.0)
    follows_prevalence = True
    no_interval = (
        "the calibration error is biased, the more so the smaller the group, so it has no valid interval or test"
    )

    def value(self, grouped: Grouped) -> np.ndarray:
        settings = predictions_of(grouped).settings
        mass, predicted, observed = calibration_bins(grouped, settings.num_bins, settings.binning)
        error = np.abs(predicted - observed)
        if settings.norm == "abs":
            return error.sum(1) / mass.sum(1)
        squared = (error**2 / np.maximum(mass, 1)).sum(1) / mass.sum(1)
        if settings.norm == "rmse":
            return np.sqrt(squared)
        return squared


class Bins(NamedTuple):
    """Weighted sums, as (groups, bins)."""

    mass: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray


def calibration_bins(grouped: Grouped, bins: int, binning: str) -> Bins:
    """Bins hold their upper edge."""
    probability, weight = grouped["probability"], grouped.samples.weight
    # A binary search, for all rows at once, among each row's own group's edges.
    width = 1 << (bins - 1).bit_length()
    edges = np.full((grouped.size + 1, width), np.inf)
    edges[:, : bins - 1] = _INNER_EDGES[binning](grouped, bins)
    cells, step = grouped.codes * width, width // 2
    while step:
        cells += (probability > edges.ravel()[step - 1 :].take(cells)) * step
        step //= 2

    def sums(values: np.ndarray | None) -> np.ndarray:
        return group_sums(cells, edges.size, values).reshape(edges.shape)[:-1, :bins].astype(np.float64)

    if weight is None:
        return Bins(sums(None), sums(probability), sums(grouped["label"]))
    return Bins(sums(weight), sums(probability * weight), sums(grouped["label"] * weight))


def _unit_edges(grouped: Grouped, bins: int) -> np.ndarray:
    edges = np.arange(1, bins) / bins
    if predictions_of(grouped).score_type == "logit":
        return edges
    return edges.astype(grouped["score"].dtype)  # a float32 0.1 is on the edge, not just past it


def _with_weight(grouped: Grouped) -> tuple[np.ndarray, np.ndarray]:
    """The codes and probabilities of the samples that can move an edge."""
    weight = grouped.samples.weight
    if weight is None:
        return grouped.codes, grouped["probability"]
    return grouped.codes[weight > 0], grouped["probability"][weight > 0]


def _range_edges(grouped: Grouped, bins: int) -> np.ndarray:
    low, high = np.ones(grouped.size + 1), np.zeros(grouped.size + 1)
    np.minimum.at(low, *_with_weight(grouped))
    np.maximum.at(high, *_with_weight(grouped))
    # As numpy.linspace rounds, so that a score on an edge falls as in pandas.cut.
    return np.arange(1, bins) * ((high - low) / bins)[:, None] + low[:, None]


def _quantile_edges(grouped: Grouped, bins: int) -> np.ndarray:
    codes, probability = _with_weight(grouped)
    if not len(codes):
        return np.zeros(bins - 1)
    weight = grouped.samples.weight
    order = np.lexsort([probability, codes])
    weight = np.ones_like(codes) if weight is None else weight[weight > 0][order]
    totals = group_sums(codes[order], grouped.size + 1, weight)
    span, step = (totals - grouped.samples.single_weight()).clip(0)[:, None], np.arange(1, bins)
    places = (totals.cumsum() - totals)[:, None] + span // bins * step + span % bins * step // bins
    return probability[order.take(weight.cumsum().searchsorted(places, side="right"), mode="clip")]


_INNER_EDGES = {"unit": _unit_edges, "range": _range_edges, "quantile": _quantile_edges}
