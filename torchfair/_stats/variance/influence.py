"""A statistic's influence function -> what each group's value rests on, and how much each sample moves it."""

import math
from functools import cached_property, reduce
from typing import NamedTuple, final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.estimates import Estimates
from torchfair._stats.samples import Grouped, Influence, finite
from torchfair._stats.statistic import Statistic, values_of
from torchfair._stats.variance.clusters import Clusters, clusters_of

_FEWEST_FOR_A_RANGE = 4
NO_RANGE = (
    f"every sample has the same value, or fewer than {_FEWEST_FOR_A_RANGE} are independent, and the value has no "
    "known range, so nothing says how far it could vary"
)


class Sizes(NamedTuple):
    """Sums that add up over groups, as (terms, groups)."""

    total: np.ndarray  # weight times base
    by_sample: np.ndarray  # that times weight
    by_patient: np.ndarray  # the same, with a patient's samples taken as one
    second: np.ndarray  # this and the next are powers of each patient's total
    third: np.ndarray
    fourth: np.ndarray
    fifth: np.ndarray
    samples: np.ndarray  # those that any term rests on


class Support(NamedTuple):
    """What values rest on, in a form that carries over to their weighted mean. Arrays of one shape."""

    value: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray  # both are the value where nothing gives a range
    concentration: np.ndarray  # 1 over the effective number of subjects
    visible: np.ndarray  # the part of it that deviations from a fitted value can show
    step: np.ndarray
    noise: np.ndarray  # the variance of an estimated variance, up to a factor
    patients: np.ndarray  # as many of equal weight as they are worth
    fewest: np.ndarray  # patients, in the smallest part of a mean
    n: np.ndarray
    plain: np.ndarray  # not 0 for one count over another

    @property
    def inflation(self) -> np.ndarray:
        """What makes a sum of squared influences an unbiased variance: n / (n - 1), for a plain mean."""
        return np.where(self.visible > 0, self.concentration / self.visible, 1)

    def mean(self, weights: np.ndarray, same_patients: bool) -> "Support":
        """Over the first axis. The parts are other patients, as strata are, or the same ones, as labels are."""
        used = weights > 0

        def total(field: np.ndarray, power: int) -> np.ndarray:
            return np.where(used, field * weights**power, 0).sum(0)

        patients = total(self.patients, 0)
        if same_patients:
            patients = np.where(used, self.patients, 0).max(0)
        value, floor, ceiling = (total(field, 1) for field in (self.value, self.floor, self.ceiling))
        return Support(
            np.where(used.any(0), value, np.nan),
            np.minimum(floor, value),
            np.maximum(ceiling, value),
            total(self.concentration, 2),
            total(self.visible, 2),
            total(self.step, 2),
            total(self.noise, 4),
            patients,
            np.where(used, self.fewest, np.inf).min(0),
            total(self.n, 0),
            np.zeros_like(value),
        )

    def estimates(self, squared_influence: np.ndarray) -> Estimates:
        """The variance is NaN where `squared_influence` is."""
        subjects = 1 / self.concentration
        freedom = np.nan_to_num(self.visible**2 / self.noise)  # Satterthwaite, Biometrics Bulletin 2:110, 1946
        binomial = (self.plain != 0) & (np.abs(subjects - self.n) < 1e-9 * self.n)
        is_rounding = squared_influence <= np.square(1e-13 * self.value)
        # Without its last digits, a variance is the same whether a state kept rows or counted them.
        digits, exponent = np.frexp(np.where(is_rounding, 0, squared_influence) * self.inflation)
        return Estimates(
            self.value,
            np.ldexp(digits.round(9), exponent),
            np.where(binomial, self.n, subjects),
            self.patients,
            np.minimum(freedom, (self.patients - 1).clip(0)),
            self.step,
            binomial,
            self.floor,
            self.ceiling,
            self.n,
            self.fewest,
            self.plain,
            self.value,
            np.zeros_like(self.value),
        )


@final
class Expansion:
    """A statistic on some groups, to first order. One without an influence function has values and sizes only."""

    def __init__(self, statistic: Statistic, grouped: Grouped, clusters: Clusters | None = None) -> None:
        """`clusters` are those of `grouped`, where several classes share them."""
        self.statistic, self.grouped, self._clusters = statistic, grouped, clusters
        self.value = grouped.derived(values_of, statistic)
        terms = None
        if not statistic.no_interval:
            terms = statistic.influence(grouped)
        self.has_influence = terms is not None
        if terms is None:
            terms = [Influence(np.zeros(len(grouped.codes)), np.ones(len(grouped.codes), bool))]
        self.terms = [Influence(finite(deviation), _as_mask(base)) for deviation, base in terms]
        self._weight = grouped.derived(_weight)

    def weighted(self, by_row: np.ndarray) -> np.ndarray:
        if self._weight is None:
            return by_row
        return by_row * self._weight

    def sums(self, by_row: np.ndarray) -> np.ndarray:
        return group_sums(self.grouped.codes, self.grouped.size + 1, by_row)[:-1].astype(np.float64)

    def influence(self, factor: np.ndarray | float = 1.0) -> np.ndarray:
        """How much each row moves its group's value, times that group's `factor`."""
        parts = (
            term.deviation * self.grouped.for_each_sample(factor / total)
            for term, total in zip(self.terms, self.sizes.total, strict=True)
        )
        return self.weighted(reduce(np.add, parts))

    def base(self, factor: np.ndarray) -> np.ndarray:
        """How much each row adds to its group's total of the first term, times that group's `factor`."""
        return self.weighted(self.terms[0].base * self.grouped.for_each_sample(factor))

    @cached_property
    def sizes(self) -> Sizes:
        used = [self._counting(term.base) for term in self.terms]
        counts = [self.grouped.count(each) for each in used]
        samples = counts[0]
        if len(used) > 1:
            samples = self.grouped.count(np.logical_or.reduce(used))
        each = zip(self.terms, used, counts, strict=True)
        return Sizes(*np.stack([(*self._sizes(term.base, *rest), samples) for term, *rest in each], 1))

    def _counting(self, base: np.ndarray) -> np.ndarray:
        if self._weight is None:
            return base.astype(bool, copy=False)
        return (base != 0) & (self._weight > 0)

    def _sizes(self, base: np.ndarray, used: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, ...]:
        samples, weighted = self.grouped.samples, self.weighted(base)
        total = by_sample = count
        if weighted is not used:
            total = by_sample = self.sums(weighted)
        if samples.weight is not samples.count:
            by_sample = self.sums(self.weighted(weighted))
        if samples.subjects is None and weighted is used:
            return (count,) * 7
        clusters = self._clusters or self.grouped.derived(clusters_of)
        if samples.count is not None:
            return total, by_sample, by_sample, *clusters.powers(base)
        if samples.subjects is None:
            return total, by_sample, by_sample, *clusters.powers(weighted)
        by_cluster = weight = clusters.totals(weighted)
        if base.dtype != bool:
            weight = clusters.totals(self.weighted(used))
        return total, by_sample, clusters.by_group(by_cluster * weight), *clusters.powers(by_cluster)

    def support(self, value: np.ndarray, sizes: Sizes) -> Support:
        """Of these groups, or of unions of them."""
        floor, ceiling = self._range
        concentration = sizes.by_patient / sizes.total / sizes.total
        visible, noise = _visible_and_noise(sizes)
        # A rate is never more precise than a binomial. For AUC, with two terms, the least is an eighth of a coin flip's
        # dispersion, which is about that of normal scores at an AUC of 0.99.
        step = (sizes.by_sample / sizes.total / sizes.total).sum(0) / len(self.terms) ** 3
        counts = self.statistic.discrete and (floor, ceiling) == (0, 1)
        plain = counts and len(self.terms) == 1 and self._is_share
        patients = _patients(sizes).min(0)
        return Support(
            value,
            np.fmin(floor, value),
            np.fmax(ceiling, value),
            concentration.sum(0),
            (concentration * visible).sum(0),
            step * self.statistic.discrete,
            (concentration**2 * noise).sum(0),
            patients,
            patients,
            sizes.samples[0],
            np.full(value.shape, float(plain)),
        )

    @cached_property
    def _is_share(self) -> bool:
        """Whether each sample of the first term counts once, and is either a hit or a miss."""
        if self.statistic.counted:
            return True
        deviation, base = self.terms[0]
        if base.dtype != bool:
            return False
        hit = deviation + self.grouped.for_each_sample(self.value) * base
        return bool(np.abs(hit * (1 - hit)).max(initial=0) < 1e-9)

    @cached_property
    def _range(self) -> tuple[float, float]:
        """For a continuous value, that of the samples of all groups, with room for the next one. NaN if it has none."""
        floor, ceiling = self.statistic.range
        bounded = math.isfinite(ceiling - floor)
        if bounded and (self.statistic.discrete or not self.has_influence):
            return floor, ceiling
        low, high = self._extremes()
        patients = finite(_patients(self.sizes)).max(0).sum()
        if high - low > 1e-12 * abs(high) and patients >= _FEWEST_FOR_A_RANGE:
            room = (high - low) / (patients - 1)
            return max(low - room, floor), min(high + room, ceiling)
        if bounded:
            return floor, ceiling
        return math.nan, math.nan

    def _extremes(self) -> tuple[float, float]:
        """Of what each sample alone would make of the statistic. For a mean, that is the sample's own value."""
        alone, used = np.append(self.value, np.nan).take(self.grouped.codes), np.False_
        for (deviation, base), total in zip(self.terms, self.sizes.total, strict=True):
            counting = self._counting(base)
            if base.dtype != bool:
                deviation = deviation * self.grouped.for_each_sample(self.sums(self.weighted(counting)) / total)
            alone, used = alone + deviation, used | counting
        alone = alone[used & np.isfinite(alone)]
        return float(alone.min(initial=np.inf)), float(alone.max(initial=-np.inf))


def _as_mask(base: np.ndarray) -> np.ndarray:
    """A base of zeros and ones only needs counting."""
    mask = base.astype(bool, copy=False)
    if mask is base or np.array_equal(base, mask):
        return mask
    return base


def _patients(sizes: Sizes) -> np.ndarray:
    """Kish's effective number, without the rounding that would put 3 equal patients below 3."""
    return (sizes.total**2 / sizes.second).round(6)


def _visible_and_noise(sizes: Sizes) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and half the variance, of a sum of squared deviations over the true variance.

    It is short of 1 because the value is fitted to the patients, the more so the more a few of them weigh. This is the
    case where a patient's samples are alike (Bell and McCaffrey, Survey Methodology 28:169, 2002). For n equal patients
    they are (n - 1) / n and (n - 1) / n ** 2.
    """
    powers = sizes.second, sizes.third, sizes.fourth, sizes.fifth
    two, three, four, five = (power / sizes.total**exponent for exponent, power in enumerate(powers, 2))
    mean = two - 2 * three + two**2
    squares = four * (1 + 4 * two) - 4 * five + 2 * three**2 - 4 * two**2 * three + two**4
    several = two < 1 - 1e-6
    return np.where(several, mean / two, 0), np.where(several, squares.clip(0) / two**2, 0)


def _weight(grouped: Grouped) -> np.ndarray | None:
    """Of each row: how many samples it stands for, or its sample_weight over the largest."""
    samples = grouped.samples
    if samples.weight is None or samples.weight is samples.count:
        return samples.weight
    return samples.weight / max(samples.weight.max(initial=0), 1)
