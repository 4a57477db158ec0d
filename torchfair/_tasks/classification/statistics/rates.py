"""The statistics of decisions, which only need the confusion counts."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.samples import Grouped, Influence, Samples
from torchfair._stats.statistic import FALSE_ALARMS, MISSES, SELECTION, Statistic
from torchfair._tasks.classification.predictions import BinaryPredictions, positive_share, predictions_of


class Cells(NamedTuple):
    """How often each cell of the confusion matrix counts in a sum. "Positive" is the favourable outcome."""

    tn: float = 0
    fp: float = 0
    fn: float = 0
    tp: float = 0


def _cell_of_each_sample(grouped: Grouped) -> np.ndarray:
    """Its position in `Cells`; past them if it has no decision."""
    samples = predictions_of(grouped)
    cell = 2 * grouped["label"].view(np.uint8) + grouped["decision"].view(np.uint8)
    if not samples.settings.favorable_outcome:
        cell = 3 - cell
    if samples.decided is not None:
        cell[~samples.decided] = 4
    return cell


def _confusion(grouped: Grouped) -> np.ndarray:
    """(groups, 4) weights, as integers."""
    cells = grouped.codes * 5 + grouped.derived(_cell_of_each_sample)
    return group_sums(cells, 5 * (grouped.size + 1), grouped.samples.weight).reshape(-1, 5)[: grouped.size, :4]


def _total(grouped: Grouped, cells: Cells) -> np.ndarray:
    return grouped.derived(_confusion) @ np.array(cells)


def _each(grouped: Grouped, cells: Cells) -> np.ndarray:
    return np.array([*cells, 0], np.float64).take(grouped.derived(_cell_of_each_sample))


class OfConfusion(Statistic):
    columns = ("label", "decision")

    def why_undefined(self, samples: Samples) -> str:
        reason = self.undefined_when
        if isinstance(samples, BinaryPredictions) and not samples.settings.favorable_outcome:
            reason = reason.replace("positive", "favourable").replace("negative", "unfavourable")
        return _or_no_threshold(reason, samples)


def _or_no_threshold(reason: str, samples: Samples) -> str:
    if samples.decided is not None:
        return f"no threshold, or {reason}"
    return reason


@final
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Rate(OfConfusion):
    """One sum of cells over another."""

    name: str
    title: str
    description: str
    numerator: Cells
    denominator: Cells
    higher_is_better: bool = True
    undefined_when: str = "no weight"
    biased_below: int = 0
    follows_prevalence: bool = False
    rate_of: str | None = None
    complement: Statistic | None = None
    range = (0.0, 1.0)
    discrete = True

    @property
    def counted(self) -> list[list[str]] | None:
        if max(self.denominator) > 1:
            return None
        return [list(compress(Cells._fields, cells)) for cells in (self.numerator, self.denominator)]

    def value(self, grouped: Grouped) -> np.ndarray:
        return _total(grouped, self.numerator) / _total(grouped, self.denominator)

    def influence(self, grouped: Grouped) -> list[Influence]:
        value = np.append(np.nan_to_num(self.value(grouped)), 0)
        deviation = np.array([*self.numerator, 0]) - np.outer(value, [*self.denominator, 0])
        cell, base = grouped.derived(_cell_of_each_sample), np.array([*self.denominator, 0], float)
        if self.counted:
            base = base.astype(bool)
        return [Influence(deviation.take(grouped.codes * 5 + cell), base.take(cell))]


@final
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ConfusionCount(OfConfusion):
    name: str
    title: str
    description: str
    cells: Cells

    def value(self, grouped: Grouped) -> np.ndarray:
        totals, decided = _total(grouped, self.cells) * grouped.samples.unit, grouped.samples.decided
        if decided is None:
            return totals
        return np.where(grouped.count(decided) > 0, totals, np.nan)


@final
class Positives(Statistic):
    name = "n_positive"
    title = "cases"
    description = "The number of samples whose label is positive, whatever their weights."
    columns = ("label",)

    def value(self, grouped: Grouped) -> np.ndarray:
        return grouped.count(grouped["label"] == bool(predictions_of(grouped).settings.favorable_outcome))


_ALL, _POSITIVES, _NEGATIVES = Cells(1, 1, 1, 1), Cells(fn=1, tp=1), Cells(tn=1, fp=1)

ACCURACY = Rate(
    name="accuracy",
    title="accuracy",
    description="The share of decisions that are right.",
    numerator=Cells(tn=1, tp=1),
    denominator=_ALL,
    follows_prevalence=True,
)
TPR = Rate(
    name="tpr",
    title="sensitivity",
    description="The share of cases that get a positive decision: the true positive rate, or recall.",
    numerator=Cells(tp=1),
    denominator=_POSITIVES,
    undefined_when="no positive labels",
    rate_of=MISSES,
)
FNR = Rate(
    name="fnr",
    title="false negative rate",
    description="The share of cases that are missed: 1 minus the sensitivity.",
    numerator=Cells(fn=1),
    denominator=_POSITIVES,
    higher_is_better=False,
    undefined_when="no positive labels",
    rate_of=MISSES,
    complement=TPR,
)
TNR = Rate(
    name="tnr",
    title="specificity",
    description="The share of non-cases that get a negative decision: 1 minus the false positive rate.",
    numerator=Cells(tn=1),
    denominator=_NEGATIVES,
    undefined_when="no negative labels",
    rate_of=FALSE_ALARMS,
)
FPR = Rate(
    name="fpr",
    title="false positive rate",
    description="The share of non-cases that get a positive decision: 1 minus the specificity.",
    numerator=Cells(fp=1),
    denominator=_NEGATIVES,
    higher_is_better=False,
    undefined_when="no negative labels",
    rate_of=FALSE_ALARMS,
    complement=TNR,
)
PRECISION = Rate(
    name="precision",
    title="PPV",
    description="Positive predictive value, or precision: the share of positive decisions that are right.",
    numerator=Cells(tp=1),
    denominator=Cells(fp=1, tp=1),
    undefined_when="no positive decisions",
    follows_prevalence=True,
)
NPV = Rate(
    name="npv",
    title="NPV",
    description="Negative predictive value: the share of negative decisions that are right.",
    numerator=Cells(tn=1),
    denominator=Cells(tn=1, fn=1),
    undefined_when="no negative decisions",
    follows_prevalence=True,
)
F1 = Rate(
    name="f1",
    title="F1",
    description="The harmonic mean of PPV and sensitivity.",
    numerator=Cells(tp=2),
    denominator=Cells(fp=1, fn=1, tp=2),
    undefined_when="no positive labels or decisions",
    biased_below=10,
    follows_prevalence=True,
)
CONFUSION_COUNTS = (
    ConfusionCount(name="tp", title="true positives", description="Cases that are found.", cells=Cells(tp=1)),
    ConfusionCount(name="fp", title="false positives", description="False alarms.", cells=Cells(fp=1)),
    ConfusionCount(name="fn", title="false negatives", description="Cases that are missed.", cells=Cells(fn=1)),
    ConfusionCount(name="tn", title="true negatives", description="Rightly cleared.", cells=Cells(tn=1)),
)


@final
class BalancedAccuracy(OfConfusion):
    name = "balanced_accuracy"
    title = "balanced accuracy"
    description = "The mean of sensitivity and specificity."
    higher_is_better = True
    range = (0.0, 1.0)
    discrete = True
    undefined_when = "one label only"

    def value(self, grouped: Grouped) -> np.ndarray:
        return (TPR.value(grouped) + TNR.value(grouped)) / 2

    def influence(self, grouped: Grouped) -> list[Influence]:
        return [term.times(0.5) for rate in (TPR, TNR) for term in rate.influence(grouped)]


@final
class NetBenefit(OfConfusion):
    """Of decision curve analysis (Vickers and Elkin, Medical Decision Making 26:565, 2006)."""

    name = "net_benefit"
    title = "net benefit"
    description = (
        "True positives minus false positives for each sample, where a false one counts as the odds of the threshold. "
        "Treating nobody gives 0."
    )
    higher_is_better = True
    range = (-np.inf, 1.0)
    undefined_when = "no threshold that is a probability between 0 and 1, and the same for all groups"
    follows_prevalence = True

    def value(self, grouped: Grouped) -> np.ndarray:
        return _total(grouped, self._benefit(grouped)) / _total(grouped, _ALL)

    def influence(self, grouped: Grouped) -> list[Influence]:
        return [grouped.influence_on_mean(np.nan_to_num(_each(grouped, self._benefit(grouped))))]

    def _benefit(self, grouped: Grouped) -> Cells:
        samples = predictions_of(grouped)
        log_odds = samples.threshold_log_odds
        return Cells(fp=-np.exp(log_odds if samples.settings.favorable_outcome else -log_odds), tp=1)


@final
class TheilEntropy(OfConfusion):
    """mean(b ln b) / mean(b) - ln mean(b), where the benefit b is decision - label + 1 (Speicher et al., KDD 2018)."""

    name = "theil_index"
    title = "Theil index"
    description = "How unequally errors fall on individuals, whatever their group. 0 is equal."
    higher_is_better = False
    range = (0.0, np.inf)
    undefined_when = "only false negatives"
    follows_prevalence = True
    _BENEFIT, _ENTROPY = Cells(tn=1, fp=2, tp=1), Cells(fp=2 * np.log(2))

    def value(self, grouped: Grouped) -> np.ndarray:
        benefit = _total(grouped, self._BENEFIT)
        return _total(grouped, self._ENTROPY) / benefit - np.log(benefit / _total(grouped, _ALL))

    def influence(self, grouped: Grouped) -> list[Influence]:
        benefit, total = _each(grouped, self._BENEFIT), _total(grouped, self._BENEFIT)
        mean = grouped.for_each_sample(total / _total(grouped, _ALL))
        entropy_rate = grouped.for_each_sample(_total(grouped, self._ENTROPY) / total)
        base = _each(grouped, _ALL) > 0
        deviation = _each(grouped, self._ENTROPY) - entropy_rate * benefit - (benefit - mean * base)
        return [Influence(deviation / np.where(mean > 0, mean, 1), base)]


@final
class SelectionRate(Statistic):
    name = "selection_rate"
    title = "rate of positive decisions"
    title_if_negative = "rate of favourable decisions"
    rate_of = SELECTION
    description = "The share of samples that get this decision, whatever their label: the selection rate."
    columns = ("decision",)
    higher_is_better = True
    range = (0.0, 1.0)
    discrete = True
    follows_prevalence = True

    def value(self, grouped: Grouped) -> np.ndarray:
        if predictions_of(grouped).settings.favorable_outcome:
            return grouped.derived(positive_share)
        return 1 - grouped.derived(positive_share)

    def influence(self, grouped: Grouped) -> list[Influence]:
        favourable = grouped["decision"] == bool(predictions_of(grouped).settings.favorable_outcome)
        return [grouped.influence_on_mean(favourable, among=grouped.samples.decided)]

    def why_undefined(self, samples: Samples) -> str:
        return _or_no_threshold(self.undefined_when, samples)
