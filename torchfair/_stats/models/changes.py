"""How each group's value, and the gap between two groups, changed from a baseline on the same samples.

The test is the paired t on each patient's influence. That is the paired t itself for a mean, DeLong's test for AUC, and
close to McNemar's for a rate.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, final

import numpy as np

from torchfair._stats.contrasts import contrast
from torchfair._stats.estimates import MAX_PAIRED_GROUPS, Estimates
from torchfair._stats.intervals import multiplicity
from torchfair._stats.intervals.group_rows import Classes, Level, classes_of, why_no_value
from torchfair._stats.intervals.limits import normal_quantile, student
from torchfair._stats.intervals.metrics import too_few_for
from torchfair._stats.models.shared_samples import SharedSamples
from torchfair._stats.results import IntervalOptions, Row
from torchfair._stats.statistic import Statistic
from torchfair._stats.variance.estimation import Estimation, estimate, estimation_of

_FEWEST_FOR_NO_SPREAD = 4  # patients whose equal changes are taken for a constant one
_OUTLIER = 4  # standard deviations
_NO_INFLUENCE = "it has no influence function, which a paired test needs"


class Change(NamedTuple):
    """Arrays of one shape. The three variances give that of any combination of the two values."""

    value: np.ndarray
    baseline_value: np.ndarray
    variance: np.ndarray  # of their difference; NaN where it has no test
    value_variance: np.ndarray
    baseline_variance: np.ndarray
    freedom: np.ndarray

    @property
    def difference(self) -> np.ndarray:
        return contrast.difference(self.value, self.baseline_value)

    def p_value(self) -> np.ndarray:
        return _p_value(self.difference, self.variance, self.freedom)

    def limits(self, confidence: float, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`step` is how far one sample moves a value that counts."""
        t = student(normal_quantile((1 - confidence) / 2), 1 / self.freedom)
        difference, margin = self.difference, t * np.sqrt(self.variance)
        low = np.minimum(difference - margin, -_highest_count(-difference, t * t * step))
        return low, np.maximum(difference + margin, _highest_count(difference, t * t * step))

    def midpoint_p(self, ideal: float) -> np.ndarray:
        """Against one being as far above `ideal` as the other is below it. A half is as far from 1 as 2 is."""
        covariance = (self.value_variance + self.baseline_variance - self.variance) / 2
        total = self.value + self.baseline_value - 2 * ideal
        first = second = np.ones_like(total)
        if ideal == 1:
            total, first, second = np.log(self.value * self.baseline_value), 1 / self.value, 1 / self.baseline_value
        separate = first**2 * self.value_variance + second**2 * self.baseline_variance
        return _p_value(total, separate + 2 * first * second * covariance.clip(0), self.freedom)


def _p_value(difference: np.ndarray, variance: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    from scipy.special import stdtr

    t = np.where((difference == 0) & (variance == 0), 0, np.abs(difference) / np.sqrt(variance))
    return 2 * stdtr(freedom, -t)


def _highest_count(difference: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Wilson's upper limit; minus infinity where it does not apply.

    A rate that rises by d has at least that share of samples on which the models disagree, however few were seen.
    """
    root = np.sqrt(spread * (difference * (1 - difference) + spread / 4))
    highest = (difference + spread / 2 + root) / (1 + spread)
    return np.where((spread > 0) & (highest > 0), highest, -np.inf)


def _unseen_outlier(found: Estimation) -> np.ndarray:
    """The variance of one more patient whose change is as far out as any in another group, if that is an outlier here.

    A model that gains a little on most cases and fails on a few would else look better in each group that drew none.
    """
    assert found.largest is not None
    groups = found.both.take(0)
    own = np.nan_to_num(found.largest * groups.subjects, posinf=0)
    usual = np.maximum(np.square(own), _OUTLIER**2 * groups.variance * groups.subjects)
    return (np.square(own.max(0)) - usual).clip(0) / np.square(groups.subjects)


def change_rows(
    model: SharedSamples, baseline: SharedSamples, statistic: Statistic, level: Level, options: IntervalOptions
) -> list[Row]:
    """The rows of all samples and of each group. With the level "all", also those of the gaps that moved."""
    rows: list[Row] = []
    classes = (classes_of(each.evaluation, statistic, level) for each in (model, baseline))
    with np.errstate(all="ignore"):
        for ours, theirs in zip(*classes, strict=True):
            for position, attribute in enumerate(model.attributes):
                if attribute.groups:
                    block = _Changes(model, ours, baseline, theirs, position, statistic, options)
                    rows += block.group_rows()
                    if level == "all":
                        rows += block.gap_rows()
    return rows


@final
class _Changes:
    """One statistic in one attribute's groups. Arrays are (groups, classes)."""

    def __init__(
        self,
        model: SharedSamples,
        classes: Classes,
        baseline: SharedSamples,
        baseline_classes: Classes,
        position: int,
        statistic: Statistic,
        options: IntervalOptions,
    ) -> None:
        self._models = (model, classes), (baseline, baseline_classes)
        self._position, self._statistic, self._confidence = position, statistic, options.confidence
        self._attribute, self._shown = model.attributes[position], classes.shown
        designs = baseline.design(baseline_classes.samples, position), model.design(classes.samples, position)
        self._found = [estimate(baseline.paired_design(*designs, model.place), statistic, options)]
        for shared, of_model in self._models:
            attribute = shared.attributes[position]
            self._found.append(estimation_of(shared.evaluation, statistic, of_model.samples, attribute, options))
        paired, own, theirs = (found.both.take(0) for found in self._found)
        self._own, self._lacks = own, self._why_untested(paired, own, theirs)
        is_untested = np.logical_or.reduce([np.isnan(own.value + theirs.value), *self._lacks.values()])
        self._unseen = np.where(own.step > 0, 0, _unseen_outlier(self._found[0]))
        variance = np.where(is_untested, np.nan, paired.variance + self._unseen)
        freedom = np.minimum(own.freedom, theirs.freedom).clip(1)
        self._change = Change(own.value, theirs.value, variance, own.variance, theirs.variance, freedom)

    def _why_untested(self, paired: Estimates, own: Estimates, theirs: Estimates) -> dict[str, np.ndarray]:
        """Each reason, and where it holds."""
        statistic, patients = self._statistic, np.minimum(own.patients, theirs.patients)
        is_of_the_values = np.isclose(paired.value + theirs.value, own.value, 1e-9, 1e-9 * np.abs(theirs.value))
        is_too_few = (patients < 1.5) | ((paired.variance == 0) & (patients < _FEWEST_FOR_NO_SPREAD))
        return {
            "the two models' means are over different classes; see class_contrasts()": ~is_of_the_values,
            statistic.no_interval or _NO_INFLUENCE: np.isnan(paired.variance),
            too_few_for(statistic): paired.fewest < statistic.biased_below,
            "too few independent samples to say how much a change could vary": is_too_few,
        }

    def _reason(self, group: int, index: int) -> str | None:
        values = self._change.value, self._change.baseline_value
        for (shared, classes), value, where in zip(self._models, values, ("", "in the baseline: "), strict=True):
            if math.isnan(value[group, index]):
                attribute = shared.attributes[self._position]
                return where + why_no_value(shared.evaluation, self._statistic, classes, attribute, group, index)
        return next((reason for reason, holds in self._lacks.items() if holds[group, index]), None)

    def _place(self, group: int, index: int) -> Row:
        return {
            "attribute": self._attribute.name,
            "group": self._attribute.groups[group],
            "class": self._shown[index],
            "statistic": self._statistic.name,
        }

    def group_rows(self) -> Iterator[Row]:
        change, statistic = self._change, self._statistic
        width = statistic.range[1] - statistic.range[0]
        low, high = np.clip(change.limits(self._confidence, self._own.step * (width == 1)), -width, width)
        columns = {"value": change.value, "baseline_value": change.baseline_value, "difference": change.difference}
        columns |= {"low": low, "high": high, "p_value": change.p_value(), "n": self._sizes()}
        if statistic.ideal is not None:
            columns["midpoint_p"] = change.midpoint_p(statistic.ideal)
        for group in range(len(self._attribute.groups)):
            for index in self._shown:
                row = self._place(group, index) | {name: each[group, index].item() for name, each in columns.items()}
                yield row | {"reference": None, "reason": self._reason(group, index)}

    def _sizes(self) -> np.ndarray:
        """The samples that the model's value uses. In a mean over classes, each counts once."""
        (model, classes), n = self._models[0], np.nan_to_num(self._own.n).astype(np.int64)
        assert model.evaluation.cohort.everyone is not None
        if n.shape[1] > len(classes.samples):
            n[:, -1] = model.evaluation.grouped(model.evaluation.cohort.everyone, self._attribute).n
        return n

    def gap_rows(self) -> Iterator[Row]:
        """Of the pairs whose gap shrank, and of those whose gap grew, the clearest. Its p-value allows for all pairs.

        A gap is `group` minus `reference`, which makes it positive where it is widest.
        """
        if self._statistic.ideal is not None or len(self._attribute.groups) > MAX_PAIRED_GROUPS:
            return
        for index in self._shown:
            tested = np.flatnonzero(~np.isnan(self._change.variance[:, index]))
            if len(tested) < 2:
                continue
            first, second = (tested[each] for each in np.nonzero(~np.eye(len(tested), dtype=bool)))
            gaps = self._gaps(first, second, index)
            p_value, midpoint_p = multiplicity.smallest_of(gaps.p_value(), len(first) // 2), gaps.midpoint_p(0)
            is_positive = gaps.value + gaps.baseline_value >= 0
            for moved in (gaps.difference < 0, gaps.difference > 0):
                if len(candidates := np.flatnonzero(moved & is_positive)):
                    pair = candidates[p_value[candidates].argmin()]
                    figures = gaps.value, gaps.baseline_value, gaps.difference, p_value, midpoint_p
                    names = "value", "baseline_value", "difference", "p_value", "midpoint_p"
                    row = {name: each[pair].item() for name, each in zip(names, figures, strict=True)}
                    yield self._place(first[pair], index) | row | {"reference": self._attribute.groups[second[pair]]}

    def _gaps(self, first: np.ndarray, second: np.ndarray, index: int) -> Change:
        ours, theirs = (Change(*(field[groups, index] for field in self._change)) for groups in (first, second))
        variances = []
        for found in self._found:
            variance = found.both.variance[0, first, index] + found.both.variance[0, second, index]
            if found.covariance is not None:
                variance = (variance - 2 * found.covariance[first, second, index]).clip(0)
            variances.append(variance)
        variances[0] += self._unseen[first, index] + self._unseen[second, index]
        noise = ours.variance**2 / ours.freedom + theirs.variance**2 / theirs.freedom
        freedom = np.fmax(variances[0] ** 2 / noise, np.minimum(ours.freedom, theirs.freedom))  # Welch's
        values = ours.value - theirs.value, ours.baseline_value - theirs.baseline_value
        return Change(*values, variances[0], variances[1], variances[2], freedom)
