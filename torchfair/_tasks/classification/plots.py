"""A classifier's curves: ROC, precision and recall, rates at every threshold, and calibration."""

from statistics import NormalDist
from typing import final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.samples import Grouped, Samples
from torchfair._stats.statistic import Statistic
from torchfair._tasks.classification.catalog import AUC, OBSERVED_EXPECTED
from torchfair._tasks.classification.predictions import BinaryPredictions, predictions_of
from torchfair._tasks.classification.statistics.rates import FPR, PRECISION, TPR
from torchfair._tasks.curves import Curve, CurvePlot, Labels, columns_of_group, merged_bins

_RECALLS = np.linspace(0, 1, 51)[1:]
_FALSE_POSITIVE_RATES = np.linspace(0, 1, 51) ** 2  # closer together near 0, where a good model's curve bends
_Z = NormalDist().inv_cdf(0.975)


class _ScorePlot(CurvePlot):
    statistic: Statistic = AUC

    def why_unavailable(self, samples: Samples) -> str | None:
        assert isinstance(samples, BinaryPredictions)
        if samples.score_type == "decision":
            return "preds holds decisions"
        if samples.count is not None and not samples.settings.score_bins:
            return "these metrics keep only counts of decisions; add 'auc_gap' to metrics"
        return super().why_unavailable(samples)


@final
class Roc(_ScorePlot):
    on_page = diagonal = True

    def labels(self, grouped: Grouped) -> Labels:
        return Labels("ROC curves", "1 minus specificity", "Sensitivity", _marker_note(grouped))

    def curve(self, grouped: Grouped, group: int, min_size: int) -> Curve:
        false, true = _false_and_true_positives(grouped, group)
        heights = np.interp(_FALSE_POSITIVE_RATES, false / false[-1], true / true[-1])
        marker = _at_threshold(grouped, group, FPR, TPR)
        return Curve(np.append(0, _FALSE_POSITIVE_RATES), np.append(0, heights), marker=marker)


@final
class PrecisionRecall(_ScorePlot):
    def labels(self, grouped: Grouped) -> Labels:
        note = f"PPV is lower where cases are rarer. {_marker_note(grouped)}"
        return Labels("precision and recall", "Sensitivity (recall)", "PPV (precision)", note, "average precision")

    def curve(self, grouped: Grouped, group: int, min_size: int) -> Curve:
        false, true = _false_and_true_positives(grouped, group)
        precision = true / np.maximum(false + true, 1)
        first_to_reach = (true / true[-1]).searchsorted(_RECALLS - 1e-12)
        average = float((np.diff(true) / true[-1] * precision[1:]).sum())
        marker = _at_threshold(grouped, group, TPR, PRECISION)
        return Curve(_RECALLS, precision[first_to_reach], marker=marker, value=average)


@final
class Thresholds(_ScorePlot):
    x_range = None

    def labels(self, grouped: Grouped) -> Labels:
        samples = predictions_of(grouped)
        scale = "score" if samples.lacks("probability") else "probability"
        note = "Solid: sensitivity. Dotted: specificity."
        labels = Labels("sensitivity and specificity", f"Threshold on the {scale}", "Share", note)
        if samples.threshold is None:
            return labels
        threshold = samples.threshold.value
        return labels._replace(note=f"{note} Upright: the report's threshold, {threshold:.4g}.", upright=threshold)

    def curve(self, grouped: Grouped, group: int, min_size: int) -> Curve:
        samples = predictions_of(grouped)
        weight, score, label = columns_of_group(grouped, group, grouped["score"], grouped["label"])
        thresholds = on_scale = _thresholds(samples)
        if samples.score_type == "logit":
            on_scale = np.log(thresholds) - np.log1p(-thresholds)
        passed = on_scale.astype(score.dtype).searchsorted(score)
        cases, others = (group_sums(passed, len(thresholds) + 1, weight * each) for each in (label, ~label))
        found, cleared = 1 - cases.cumsum()[:-1] / cases.sum(), others.cumsum()[:-1] / others.sum()
        if samples.settings.favorable_outcome:
            return Curve(thresholds, found, dotted=cleared)
        return Curve(thresholds, cleared, dotted=found)


@final
class Calibration(_ScorePlot):
    statistic = OBSERVED_EXPECTED
    on_page = diagonal = True

    def labels(self, grouped: Grouped) -> Labels:
        note = "Above the diagonal, risk is underestimated. Bars: 95% intervals."
        return Labels("calibration", "Predicted probability", "Observed share", note, "observed/expected")

    def curve(self, grouped: Grouped, group: int, min_size: int) -> Curve | None:
        samples = predictions_of(grouped)
        count = np.ones(samples.size) if samples.count is None else samples.count
        weight, count, probability, label = columns_of_group(
            grouped, group, count, grouped["probability"], grouped["label"]
        )
        edges = np.arange(1, samples.settings.num_bins) / samples.settings.num_bins
        if samples.score_type != "logit":
            edges = edges.astype(samples["score"].dtype)  # a float32 0.1 is on the edge, not just past it
        bins = merged_bins(edges.searchsorted(probability), count, min_size)
        if bins is None:
            return None
        size, weight = bins.max() + 1, weight / weight.max()
        mass = group_sums(bins, size, weight)
        predicted, observed = (group_sums(bins, size, weight * each) / mass for each in (probability, label))
        if samples.subjects is not None:  # a patient counts once in a bin
            subjects = columns_of_group(grouped, group, samples.subjects)[1]
            clusters, codes = np.unique(subjects * size + bins, return_inverse=True)
            bins, weight, count = clusters % size, group_sums(codes, len(clusters), weight), np.ones(len(clusters))
        effective_n = mass**2 / group_sums(bins, size, weight**2 / count)
        return Curve(predicted, observed, bars=_wilson(observed, effective_n))


PLOTS = {"roc": Roc(), "pr": PrecisionRecall(), "threshold": Thresholds(), "calibration": Calibration()}


def _false_and_true_positives(grouped: Grouped, group: int) -> list[np.ndarray]:
    """Their weights at each of a group's thresholds, from the one that selects nobody."""
    weight, score, label = columns_of_group(grouped, group, grouped["score"], grouped["label"])
    if not predictions_of(grouped).settings.favorable_outcome:  # as in the report's rates, that class is positive
        score, label = -score, ~label
    order = np.argsort(-score)
    last_of_ties = np.append(score[order][1:] != score[order][:-1], True)
    return [np.append(0, (weight * marked)[order].cumsum()[last_of_ties]) for marked in (~label, label)]


def _at_threshold(grouped: Grouped, group: int, x: Statistic, y: Statistic) -> tuple[float, float] | None:
    if grouped.samples.lacks("decision"):
        return None
    return x.value(grouped)[group], y.value(grouped)[group]


def _marker_note(grouped: Grouped) -> str:
    return "" if grouped.samples.lacks("decision") else "Marker: at the threshold."


def _thresholds(samples: BinaryPredictions) -> np.ndarray:
    """Evenly spaced ones and the report's own: probabilities if there are any, or else scores."""
    low, high = 0.0, 1.0
    if samples.lacks("probability"):
        finite = samples["score"][np.isfinite(samples["score"])]
        low, high = float(finite.min(initial=np.inf)), float(finite.max(initial=-np.inf))
    grid = np.linspace(low, high, 101)
    if samples.threshold is None:
        return grid
    return np.union1d(grid, [samples.threshold.value])


def _wilson(share: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval (JASA 22:209, 1927)."""
    pull = _Z**2 / n
    half = np.sqrt(pull * (share * (1 - share)).clip(0) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
