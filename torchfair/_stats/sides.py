"""Each group beside its reference: both values, their variances, and what patients in both have in common.

A side's error is a sum over rows of their influence. So a mean over labels is a mean of influences, a change from a
baseline is a difference of influences, and case mix is a weight on them.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, final

import numpy as np

from torchfair._stats.estimates import MAX_PAIRED_GROUPS
from torchfair._stats.influence import Expansion, Sizes, Support
from torchfair._stats.samples import Grouped, Samples
from torchfair._stats.statistic import Statistic
from torchfair._stats.strata import standardised
from torchfair._stats.visits import Visits, finite, inner_products, sum_of_others

_MUCH_OF_THE_POOL = 0.25

Figures = dict[str, np.ndarray]
"""The fields of `Estimates` and a few more, each as (2, classes, groups): the groups, then their references.

With several classes, the last is their mean.
"""


class Model(NamedTuple):
    """One model's samples of one class."""

    samples: Samples
    rows: np.ndarray | None  # their positions in the study's table; None for all of it, in order


class Part(NamedTuple):
    """A label or an organ."""

    models: list[Model]  # the report's own, and any baseline
    strata: np.ndarray | None = None  # of the table's rows, from 0; -1 for none


@dataclass(frozen=True)
class Study:
    parts: list[Part]
    subjects: np.ndarray | None  # of the table's rows
    count: np.ndarray | None
    joint: bool  # False where each class has rows of its own, so that nothing says how the classes go together
    within_groups: bool = False  # for a statistic that compares pairs, a reference is the mean of its groups' values


class _Term(NamedTuple):
    """In the comparison of group `g`, a visit's influence is the sum over terms of `factor[g] * by_visit`."""

    by_visit: np.ndarray
    factor: np.ndarray


class _Sides(NamedTuple):
    support: Support  # (2, groups)
    own_value: np.ndarray  # (2, groups): of the report's own model, where `support.value` is a change
    group: list[_Term]
    reference: list[_Term]  # of the whole pool; a group's own visits are taken out later
    rough: np.ndarray  # (groups,) the reference's variance needs a layout of its own
    has_influence: bool = True


@final
class Layout:
    """Groups of a study's rows, each to be compared with the others in a pool. With strata, group 0 with group 1."""

    def __init__(self, study: Study, codes: np.ndarray, pool: np.ndarray) -> None:
        """`pool` is a mask over the groups. A row with no group has the code `len(pool)`."""
        self.study, self.codes, self.pool, self.size = study, codes, pool, len(pool)
        self._groupings: dict[tuple[Samples, bool], Grouped] = {}

    @cached_property
    def visits(self) -> Visits:
        return Visits(self.codes, self.size, self.study.subjects, self.study.count)

    def only(self, group: int) -> "Layout":
        """That group as group 0, and its reference as group 1."""
        sides = np.append(np.where(self.pool, 1, 2), 2)
        sides[group] = 0
        return Layout(self.study, sides.take(self.codes), np.array([False, True]))

    def grouped(self, part: Part, model: Model, pooled: bool = False) -> Grouped:
        key = model.samples, pooled
        if key not in self._groupings:
            codes, size = self.codes, self.size
            if pooled:
                codes, size = np.append(~self.pool, True).astype(np.int64).take(codes), 1
            elif part.strata is not None:
                size = 2 * (int(part.strata.max(initial=0)) + 1)
                codes = np.where((codes < 2) & (part.strata >= 0), 2 * part.strata + codes, size)
            if model.rows is not None:
                codes = codes[model.rows]
            self._groupings[key] = Grouped(model.samples, codes, size)
        return self._groupings[key]

    def figures(self, statistic: Statistic) -> Figures:
        each = [self._of_part(statistic, part) for part in self.study.parts]
        found = [self._figures(sides) for sides in each]
        if len(each) > 1:
            found.append(self._over_classes(each, found))
        return {name: np.stack([figures[name] for figures in found], 1) for name in found[0]}

    def _of_part(self, statistic: Statistic, part: Part) -> _Sides:
        for samples, _ in part.models:
            if not samples.size or any(map(samples.lacks, statistic.columns)):
                blank = np.full((2, self.size), np.nan)
                return _Sides(Support(*[blank] * len(Support._fields)), blank, [], [], np.zeros(self.size, bool))
        sides = [self._of_model(statistic, part, model) for model in part.models]
        if len(sides) == 1:
            return sides[0]
        return _change(*sides)

    def _of_model(self, statistic: Statistic, part: Part, model: Model) -> _Sides:
        groups = Expansion(statistic, self.grouped(part, model))
        if part.strata is not None:
            support, influence = standardised(groups)
        else:
            support, influence = groups.support(groups.value, groups.sizes), groups.influence()
        own = _Term(self._by_visit(influence, model), np.ones(self.size))
        rough = np.zeros(self.size, bool)
        if self.pool.sum() == 1:
            reference = Support(*np.array(support)[:, self.pool].repeat(self.size, 1))
            terms = [_Term(own.by_visit * self._visits_in_pool, own.factor)]
        elif self.averages(statistic):
            reference, terms = self._mean_of_rest(groups, model)
        else:
            everyone = Expansion(statistic, self.grouped(part, model, pooled=True))
            reference, terms, rough = self._rest_of_pool(groups, everyone, model)
        both = Support(*np.stack([support, reference], 1))
        if not groups.has_influence:
            return _Sides(both, both.value, [], [], rough, has_influence=False)
        return _Sides(both, both.value, [own], terms, rough)

    def averages(self, statistic: Statistic) -> bool:
        """Whether a reference of several groups is the mean of their values, and not their samples pooled."""
        return self.study.within_groups and statistic.compares_pairs

    def _mean_of_rest(self, groups: Expansion, model: Model) -> tuple[Support, list[_Term]]:
        """The mean of the other groups in the pool, weighted as strata are: by their cases, for AUC."""
        known = self.pool & ~np.isnan(groups.value)
        sizes = Sizes(*sum_of_others(np.where(known, groups.sizes, 0)))
        weight, own_value = np.where(known, groups.sizes.total[0], 0), np.where(known, groups.value, 0)
        total = np.where(sizes.total[0] > 0, sizes.total[0], np.nan)
        value = (sum_of_others(weight * own_value) / total).clip(*groups.statistic.range)
        # The weights are estimates too, which matters where the groups' values are unlike.
        base = groups.weighted(groups.terms[0].base) * groups.grouped.for_each_sample(known)
        moved = groups.influence(weight) + base * groups.grouped.for_each_sample(own_value)
        terms = [_Term(self._by_visit(moved, model), 1 / total), _Term(self._by_visit(base, model), -value / total)]
        return groups.support(value, sizes), terms

    @cached_property
    def _visits_in_pool(self) -> np.ndarray:
        return self.visits.of_own_group(self.pool)

    def _rest_of_pool(
        self, groups: Expansion, everyone: Expansion, model: Model
    ) -> tuple[Support, list[_Term], np.ndarray]:
        """The pool without each group in turn, from the pool's influence function: in one pass for all groups.

        For a mean or a rate that is exact, and it is known to be so where the same step finds the group's own value.
        Otherwise the value is computed anew, and the variance is `rough` if the group is much of the pool.
        """
        sizes = Sizes(*sum_of_others(np.where(self.pool, groups.sizes, 0)))
        value, own_value, terms = everyone.value, everyone.value, []
        for (deviation, base), own_total, total in zip(
            everyone.weighted_terms(), groups.sizes.total, sizes.total, strict=True
        ):
            of_group = groups.sums(deviation)
            shift = -of_group / total  # deviations add up to 0 over the pool
            value, own_value = value + shift, own_value + of_group / own_total
            terms += [_Term(self._by_visit(deviation, model), 1 / total)]
            terms += [_Term(self._by_visit(base, model), -shift / total)]
        rounding = 1e-11 * np.abs(everyone.value)
        value = np.where(np.abs(value) <= rounding, 0, value).clip(*groups.statistic.range)
        linear = np.abs(own_value - groups.value) <= rounding + 1e-11 * np.abs(groups.value)
        curved = ~(linear & everyone.has_influence) & self.pool & ~np.isnan(groups.value)
        if not everyone.has_influence:
            value[curved] = np.nan
        share = (groups.sizes.total / (groups.sizes.total + sizes.total)).max(0)
        largest = np.argsort(-share, kind="stable")
        for group in largest[curved[largest]][:MAX_PAIRED_GROUPS]:  # for smaller ones, first order is near enough
            rest = everyone.grouped.codes | (groups.grouped.codes == group)
            value[group] = groups.statistic.value(Grouped(model.samples, rest, 1))[0]
        value = np.where((sizes.total > 0).all(0) & np.isfinite(value), value, np.nan)
        return groups.support(value, sizes), terms, curved & (share > _MUCH_OF_THE_POOL) & everyone.has_influence

    def _by_visit(self, by_sample: np.ndarray, model: Model) -> np.ndarray:
        if model.rows is None:
            return self.visits.totals(by_sample)
        by_row = np.zeros(len(self.codes))
        by_row[model.rows] = by_sample
        return self.visits.totals(by_row)

    def _over_classes(self, each: list[_Sides], found: list[Figures]) -> Figures:
        """For each group, the mean over the classes in which both it and its reference have a value."""
        supports = Support(*np.stack([sides.support for sides in each], 1))
        known = ~np.isnan(supports.value).any(1)
        weights = finite(known / known.sum(0))
        both = weights[:, None] * np.ones((2, 1))
        own_values = supports._replace(value=np.array([sides.own_value for sides in each]))
        group, reference = [], []
        for sides, weight in zip(each, weights, strict=True):
            group += _scaled(sides.group, weight)
            reference += _scaled(sides.reference, weight)
        rough = np.any([sides.rough for sides in each], 0)
        mean = supports.mean(both, same_patients=True)
        own_value = own_values.mean(both, same_patients=True).value
        has_influence = all(sides.has_influence for sides in each)
        figures = self._figures(_Sides(mean, own_value, group, reference, rough, has_influence))
        figures["classes"] = known.sum(0) * np.ones((2, 1))
        if not self.study.joint:  # the worst case: their errors all move as one
            deviations = finite(np.sqrt([of_class["variance"] for of_class in found]))
            figures["variance"] = np.square((both * deviations).sum(0))
        return figures

    def _figures(self, sides: _Sides) -> Figures:
        own, reference, shared = self._moments(sides)
        support = sides.support
        estimates = support.estimates(np.stack([own, reference]))
        if len(self.study.parts[0].models) > 1:
            # One more sample on which the models disagree, as in `overlap`. A change is no count of hits.
            variance = estimates.variance + np.square(estimates.step)
            estimates = estimates._replace(variance=variance, step=np.zeros_like(variance))
        fields = estimates._asdict() | {
            "covariance": shared * np.sqrt(support.inflation.prod(0)),
            "own_value": sides.own_value,
            "n": support.n,
            "fewest": support.fewest,
            "plain": support.plain,
            "rough": sides.rough,
            "has_influence": sides.has_influence,
            "classes": 1,
        }
        return dict(zip(fields, np.array(np.broadcast_arrays(*fields.values()), np.float64), strict=True))

    def _moments(self, sides: _Sides) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sums over patients of the squared influence on each group, of that on its reference, and of their product."""
        visits, nothing = self.visits, np.zeros(self.size)
        if not sides.group:
            return nothing, nothing, nothing

        def combined(terms: list[_Term]) -> np.ndarray:
            return reduce(np.add, (by_visit * visits.of_own_group(factor) for by_visit, factor in terms))

        own = combined(sides.group)
        own_squares = visits.by_group(np.square(own))
        by_patient = [visits.by_patient(term.by_visit) for term in sides.reference]
        factors = finite(np.array([term.factor for term in sides.reference]))
        reference = np.einsum("ig,ig->g", np.einsum("ij,jg->ig", inner_products(by_patient), factors), factors)
        if visits.patient is None:
            if self.pool.sum() > 1:
                reference -= visits.by_group(np.square(combined(sides.reference)))
            return own_squares, reference, nothing
        whole = combined(
            [_Term(each[visits.patient], factor) for each, factor in zip(by_patient, factors, strict=True)]
        )
        elsewhere = whole - combined(sides.reference)
        reference -= visits.by_group(np.square(whole) - np.square(elsewhere))
        return own_squares, reference, visits.by_group(own * elsewhere)


def positions(rows: np.ndarray | None) -> np.ndarray | slice:
    """An index for `Model.rows`."""
    if rows is None:
        return slice(None)
    return rows


def _scaled(terms: list[_Term], factor: np.ndarray | float) -> list[_Term]:
    return [_Term(term.by_visit, term.factor * factor) for term in terms]


def _change(model: _Sides, baseline: _Sides) -> _Sides:
    """Each side's value in one model minus that in another, on the same samples."""
    ours, theirs = model.support, baseline.support
    support = ours._replace(
        value=ours.value - theirs.value,
        floor=ours.floor - theirs.ceiling,
        ceiling=ours.ceiling - theirs.floor,
        fewest=np.minimum(ours.fewest, theirs.fewest),
        plain=np.zeros_like(ours.plain),
    )
    group, reference = model.group + _scaled(baseline.group, -1), model.reference + _scaled(baseline.reference, -1)
    rough = model.rough | baseline.rough
    return _Sides(support, ours.value, group, reference, rough, model.has_influence)
