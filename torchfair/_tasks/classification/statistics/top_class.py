"""The statistics of the one class, among several, that each sample's highest score names."""

from typing import final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.samples import Grouped, Influence
from torchfair._stats.statistic import Statistic

TOP_CLASS_COLUMNS = ("true_class", "correct")


class OfTopClass(Statistic):
    columns = TOP_CLASS_COLUMNS
    higher_is_better = True
    range = (0.0, 1.0)
    discrete = True
    per_class = False

    @property
    def needs_labels(self) -> bool:
        return True


@final
class TopAccuracy(OfTopClass):
    name = "accuracy"
    title = "accuracy"
    description = "The share of samples whose highest score is for their true class: top-1 accuracy."
    follows_prevalence = True

    def value(self, grouped: Grouped) -> np.ndarray:
        return grouped.mean(grouped["correct"])

    def influence(self, grouped: Grouped) -> list[Influence]:
        return [grouped.influence_on_mean(grouped["correct"])]


@final
class BalancedTopAccuracy(OfTopClass):
    name = "balanced_accuracy"
    title = "balanced accuracy"
    description = "The top-1 accuracy among each class's samples, averaged over the classes that the group has."
    undefined_when = "one class only"

    def value(self, grouped: Grouped) -> np.ndarray:
        cells, group = grouped.derived(_by_true_class)
        recall, classes = cells.mean(grouped["correct"]), grouped.derived(_class_counts)
        total = group_sums(group, grouped.size + 1, np.nan_to_num(recall))[:-1]
        return np.where(classes > 1, total / classes, np.nan)

    def influence(self, grouped: Grouped) -> list[Influence]:
        """That of a mean in which each class has the same weight."""
        cells, group = grouped.derived(_by_true_class)
        correct, size = grouped["correct"], cells.for_each_sample(cells.n)
        # A class's own recall hides part of its samples' spread, and all of it where there is one sample.
        from_recall = cells.influence_on_mean(correct).deviation * np.sqrt(size / (size - 1).clip(1))
        deviation = np.where(size > 1, from_recall, correct - grouped.for_each_sample(self.value(grouped)))
        # The shares add up to the group's effective size, from which a rate's least variance is reckoned.
        totals = cells.total(np.ones_like(correct))
        inverses = np.where(totals > 0, 1 / totals, 0)
        harmonic_size = grouped.derived(_class_counts) / group_sums(group, grouped.size + 1, inverses)[:-1]
        share = cells.for_each_sample(inverses) * grouped.for_each_sample(harmonic_size)
        return [Influence(deviation * share, share)]

    def caveat(self, grouped: Grouped) -> str | None:
        classes = grouped.derived(_class_counts)
        if not ((classes > 1) & (classes < len(np.unique(grouped["true_class"])))).any():
            return None
        return "Some groups lack a class, so their balanced accuracy is a mean over other classes than the rest's."


def _by_true_class(grouped: Grouped) -> tuple[Grouped, np.ndarray]:
    """The samples by group and true class together, and the group of each such cell."""
    classes = int(grouped["true_class"].max(initial=0)) + 1
    cells, codes = np.unique(grouped.codes * classes + grouped["true_class"], return_inverse=True)
    return Grouped(grouped.samples, codes, len(cells)), cells // classes


def _class_counts(grouped: Grouped) -> np.ndarray:
    cells, group = grouped.derived(_by_true_class)
    return group_sums(group, grouped.size + 1, cells.total(np.ones_like(grouped["correct"])) > 0)[:-1]
