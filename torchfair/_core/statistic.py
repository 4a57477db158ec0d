"""Every statistic, by the name that reports and `Disparity` use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch

from torchfair._classification import ranking
from torchfair._classification.calibration import calibration_error
from torchfair._core.grouped import Confusion, Grouped
from torchfair._options import WITH_LABELS, WITHOUT_LABELS


@dataclass(frozen=True, eq=False)
class Statistic:
    name: str
    title: str  # as it reads in a sentence
    compute: Callable[[Grouped], np.ndarray]  # NaN for a group that cannot give it
    higher_is_better: bool | None
    needs: Literal["decisions", "confusion", "scores", "overlap", "values"]
    undefined_when: str = "no weight"  # what a group with samples lacks, if it gives NaN
    # Of a rate: its numerator and denominator.
    fraction: Callable[[Confusion], tuple[np.ndarray, np.ndarray]] | None = None

    @property
    def needs_labels(self) -> bool:
        return self.needs in ("confusion", "scores")

    @property
    def default_threshold(self) -> float | str | None:
        return {"decisions": WITHOUT_LABELS, "confusion": WITH_LABELS}.get(self.needs)  # type: ignore[return-value]

    def __reduce__(self) -> Any:
        # Those in the catalog hold lambdas, so they are pickled and copied by name.
        if STATISTICS.get(self.name) is self:
            return _by_name, (self.name,)
        return type(self), (self.name, self.title, self.compute, self.higher_is_better, self.needs, self.undefined_when)


def _by_name(name: str) -> Statistic:
    return STATISTICS[name]


def _rate(
    name: str,
    title: str,
    fraction: Callable[[Confusion], tuple[np.ndarray, np.ndarray]],
    higher_is_better: bool = True,
    undefined_when: str = "no weight",
) -> Statistic:
    def compute(grouped: Grouped) -> np.ndarray:
        return np.divide(*fraction(grouped.confusion))

    return Statistic(name, title, compute, higher_is_better, "confusion", undefined_when, fraction)


def _selection_rate(grouped: Grouped) -> np.ndarray:
    positive = grouped.positive_share(WITHOUT_LABELS)
    return positive if grouped.problem.settings.favorable_outcome else 1 - positive


def _balanced_accuracy(grouped: Grouped) -> np.ndarray:
    return (STATISTICS["tpr"].compute(grouped) + STATISTICS["tnr"].compute(grouped)) / 2


def _theil_index(grouped: Grouped) -> np.ndarray:
    """The benefit, decision - label + 1, is 0 for a false negative, 2 for a false positive and otherwise 1."""
    tn, fp, fn, tp = grouped.confusion
    benefit = tn + tp + 2 * fp
    return 2 * np.log(2) * fp / benefit - np.log(benefit / (tn + fp + fn + tp))


def mean_value(grouped: Grouped) -> np.ndarray:
    return grouped.mean(grouped.values.value)


def _mean_iou(grouped: Grouped) -> np.ndarray:
    if grouped.values.iou is None:
        raise ValueError("IoU needs masks: it cannot be worked out from dice=. Pass your own IoU scores to ScoreGap.")
    return grouped.mean(grouped.values.iou)


_ONE_LABEL, _NO_POSITIVES, _NO_NEGATIVES = "one label only", "no positive labels", "no negative labels"

STATISTICS = {
    statistic.name: statistic
    for statistic in (
        Statistic("auc", "AUC", lambda g: ranking.auc(g.ranking), True, "scores", _ONE_LABEL),
        Statistic(
            "average_precision",
            "average precision",
            lambda g: ranking.average_precision(g.ranking),
            True,
            "scores",
            _NO_POSITIVES,
        ),
        Statistic("bce", "cross-entropy", lambda g: g.mean(g.problem.cross_entropy), False, "scores"),
        Statistic(
            "brier",
            "Brier score",
            lambda g: g.mean((g.problem.probability - g.problem.label.double()).square()),
            False,
            "scores",
        ),
        Statistic("ece", "calibration error", lambda g: calibration_error(g.problem, g.codes, g.size), False, "scores"),
        _rate("accuracy", "accuracy", lambda c: (c.tp + c.tn, c.tp + c.tn + c.fp + c.fn)),
        _rate("tpr", "true positive rate", lambda c: (c.tp, c.tp + c.fn), True, _NO_POSITIVES),
        _rate("fnr", "false negative rate", lambda c: (c.fn, c.tp + c.fn), False, _NO_POSITIVES),
        _rate("fpr", "false positive rate", lambda c: (c.fp, c.fp + c.tn), False, _NO_NEGATIVES),
        _rate("tnr", "true negative rate", lambda c: (c.tn, c.fp + c.tn), True, _NO_NEGATIVES),
        _rate("precision", "precision", lambda c: (c.tp, c.tp + c.fp), True, "no positive decisions"),
        _rate("npv", "negative predictive value", lambda c: (c.tn, c.tn + c.fn), True, "no negative decisions"),
        _rate("f1", "F1", lambda c: (2 * c.tp, 2 * c.tp + c.fp + c.fn), True, "no positive labels or decisions"),
        Statistic("balanced_accuracy", "balanced accuracy", _balanced_accuracy, True, "confusion", _ONE_LABEL),
        Statistic("theil_index", "Theil index", _theil_index, False, "confusion", "only false negatives"),
        Statistic("selection_rate", "rate of favourable decisions", _selection_rate, True, "decisions"),
        Statistic("mean_dice", "mean Dice", mean_value, True, "overlap"),
        Statistic("mean_iou", "mean IoU", _mean_iou, True, "overlap"),
    )
}


@dataclass(frozen=True)
class OnEachGroup:
    """A user's function of `(preds, target)`, called once for each group that has samples."""

    function: Callable[[torch.Tensor, torch.Tensor], Any]

    def __call__(self, grouped: Grouped) -> np.ndarray:
        samples, problem = grouped.samples, grouped.problem
        if samples.weight is not None:
            raise ValueError("A statistic that is a function cannot use sample_weight or score_bins. Leave them out.")
        # A fixed order, so that even a function that depends on order gives one answer.
        order = problem.rank_and_label.add(grouped.codes, alpha=1 << ranking.GROUP_SHIFT).argsort()
        sizes = [*grouped.n.tolist(), samples.size - int(grouped.n.sum())]
        pieces = zip(problem.samples.score[order].split(sizes), problem.label[order].long().split(sizes), strict=True)
        return np.array([float(self.function(*piece)) if len(piece[0]) else np.nan for piece in list(pieces)[:-1]])
