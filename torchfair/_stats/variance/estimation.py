"""A design and a statistic -> `Estimates` of each group and of its reference.

An error is a sum over patients of their influence. So a mean over classes is a mean of influences, a change from a
baseline is a difference of influences, and case mix is a weight on them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._stats.estimates import MAX_PAIRED_GROUPS, Estimates
from torchfair._stats.evaluation import Evaluation, once
from torchfair._stats.results import IntervalOptions, NoIntervalError
from torchfair._stats.samples import Samples, finite
from torchfair._stats.statistic import Statistic, values_of
from torchfair._stats.variance.bootstrap import NOT_RESAMPLED, from_resamples
from torchfair._stats.variance.clusters import Clusters, inner_products, sum_of_others
from torchfair._stats.variance.design import Design, Model, design_of
from torchfair._stats.variance.influence import NO_RANGE, Expansion, Sizes, Support


class Term(NamedTuple):
    """A cluster's influence on the reference of group `g` is the sum over terms of `factor[g] * by_cluster`."""

    by_cluster: np.ndarray
    factor: np.ndarray


class FirstOrder(NamedTuple):
    """One class's values, and how much each cluster moves them."""

    support: Support  # (2, groups)
    model_value: np.ndarray  # (2, groups): of the report's own model, where `support.value` is a change
    own: np.ndarray | None = None  # each cluster's influence on its group; None without an influence function
    reference: tuple[Term, ...] = ()  # of the whole pool; none where the design has partners
    totals: np.ndarray | None = None  # for a statistic of one term, each group's weight among the others
    moments: np.ndarray | None = None  # those of `_moments`, where they are known already


@dataclass(frozen=True, eq=False)
class Estimation:
    """A statistic on a design. With `has_mean`, the last class is the mean of the others."""

    both: Estimates  # (2, groups, classes): each group, and the weighted mean of the others in the pool
    covariance: np.ndarray | None  # (groups, groups, classes) with a zero diagonal; None if no patient is in two
    totals: list[np.ndarray | None]  # of each class
    reason: str  # why a value has no limits
    largest: np.ndarray | None = None  # (groups, classes) with a baseline: the most that one patient moves a change


Expand = Callable[[int, Model], FirstOrder]
"""From a class's position, and one of its models."""


def estimation_of(
    evaluation: Evaluation,
    statistic: Statistic,
    classes: tuple[Samples, ...],
    attribute: Attribute | None,
    options: IntervalOptions,
) -> Estimation:
    """Each group against all the others, worked out once for every table and confidence."""
    return _estimation_of(evaluation, statistic, classes, attribute, options.resamples, options.seed)


@once
def _estimation_of(
    evaluation: Evaluation,
    statistic: Statistic,
    classes: tuple[Samples, ...],
    attribute: Attribute | None,
    resamples: int,
    seed: int,
) -> Estimation:
    design = design_of(evaluation, classes, attribute)
    return estimate(design, statistic, IntervalOptions(resamples=resamples, seed=seed))


def estimate(
    design: Design,
    statistic: Statistic,
    options: IntervalOptions,
    *,
    expand: Expand | None = None,
    averaged: np.ndarray | None = None,
    repeats: int = 1,
) -> Estimation:
    """`averaged` marks the classes of the mean: by default, those in which any group has a value.

    `repeats` is the number of such calls that share the limit on resamples.
    """
    is_crude = expand is None and not design.has_baseline
    if expand is None:
        design = design.merged(statistic.columns)
    with np.errstate(all="ignore"):
        each = [_of_class(design, statistic, index, expand) for index in range(len(design.classes))]
        totals = [of_class.totals for of_class in each]
        if averaged is None:
            averaged = np.array([not np.isnan(of_class.model_value[0]).all() for of_class in each])
        if design.has_mean:
            each.append(_mean([of_class for of_class, used in zip(each, averaged, strict=True) if used] or each))
        both = _with_variances(design, each)
        if design.has_mean and not design.joint and averaged.any():  # the worst case: all errors move as one
            both.variance[..., -1] = np.square(np.sqrt(both.variance[..., :-1][..., averaged]).mean(-1))
        found = Estimation(both, _covariance(design, each), totals, statistic.no_interval or NO_RANGE)
        if design.has_baseline:
            return replace(found, largest=np.stack([_largest(design.clusters, of_class) for of_class in each], -1))
        if is_crude and not statistic.no_interval and all(of_class.own is None for of_class in each):
            return _resampled(found, design, statistic, options, repeats)
    return found


def _of_class(design: Design, statistic: Statistic, index: int, expand: Expand | None) -> FirstOrder:
    def of_model(model: Model) -> FirstOrder:
        if not design.can_give(statistic.columns, model):
            blank = np.full((2, design.size), np.nan)
            return FirstOrder(Support(*[blank] * len(Support._fields)), blank)
        if expand is None:
            return _against_the_rest(design, statistic, model)
        return expand(index, model)

    return reduce(_change, map(of_model, design.classes[index]))


def _against_the_rest(design: Design, statistic: Statistic, model: Model) -> FirstOrder:
    """The others weigh what they have of the statistic's first term: their cases, for sensitivity and for AUC.

    For a mean, a rate or any other ratio of two sums, that is the value of their samples pooled.
    """
    groups = Expansion(statistic, model.grouped, design.clusters if model.grouped.codes is design.codes else None)
    own = design.by_cluster(groups.influence(), model) if groups.has_influence else None
    if design.partner is not None:
        support = Support(*with_partners(np.array(groups.support(groups.value, groups.sizes)), design.partner))
        return FirstOrder(support, support.value, own)

    known = design.pool & ~np.isnan(groups.value)
    sizes = Sizes(*sum_of_others(np.where(known, groups.sizes, 0)))
    weight, values = np.where(known, groups.sizes.total[0], 0), np.where(known, groups.value, 0)
    total = np.where(sizes.total[0] > 0, sizes.total[0], np.nan)
    rest = (sum_of_others(weight * values) / total).clip(*statistic.range)
    support = groups.support(np.array([groups.value, rest]), Sizes(*np.stack([groups.sizes, sizes], 2)))
    if own is None:
        return FirstOrder(support, support.value)

    # A cluster moves its group's value, and its group's weight, which matters where the groups' values are unlike.
    centre = (weight * values).sum() / max(weight.sum(), np.finfo(float).tiny)
    apart, base = np.where(known, values - centre, 0), design.by_cluster(groups.weighted(groups.terms[0].base), model)
    clusters, squares = design.clusters, None
    terms: tuple[Term, ...] = ()
    if clusters.patient is not None or design.has_mean or design.has_baseline:
        base = base * clusters.of_own_group(known)
        moved = own * clusters.of_own_group(weight) + base * clusters.of_own_group(apart)
        terms = Term(moved, 1 / total), Term(base, (centre - rest) / total)
    if clusters.patient is None and not design.has_baseline:
        # Groups are independent, so the squares of those terms follow from sums within each group.
        own_squares, bases = clusters.by_group(np.square(own)), np.where(known, groups.sizes.second[0], 0)
        products = weight * clusters.by_group(own * base)
        moves = sum_of_others(weight**2 * own_squares + apart * (2 * products + apart * bases))
        shift = centre - rest
        shifts = shift * (2 * sum_of_others(products + apart * bases) + shift * sum_of_others(bases))
        squares = np.array([own_squares, (moves + shifts) / total**2, np.zeros(design.size)])
    return FirstOrder(support, support.value, own, terms, weight if len(groups.terms) == 1 else None, squares)


def with_partners(by_group: np.ndarray, partner: np.ndarray) -> np.ndarray:
    """From (fields, groups) to (fields, 2, groups): the groups, and then their partners. None is its own."""
    return np.stack([by_group, np.where(partner == np.arange(len(partner)), np.nan, by_group[:, partner])], 1)


def _change(model: FirstOrder, baseline: FirstOrder) -> FirstOrder:
    """Each value in one model minus that in another, on the same samples."""
    ours, theirs = model.support, baseline.support
    support = ours._replace(
        value=ours.value - theirs.value,
        floor=ours.floor - theirs.ceiling,
        ceiling=ours.ceiling - theirs.floor,
        fewest=np.minimum(ours.fewest, theirs.fewest),
        plain=np.zeros_like(ours.plain),
    )
    if model.own is None or baseline.own is None:
        return FirstOrder(support, ours.value)
    reference = (*model.reference, *(Term(by_cluster, -factor) for by_cluster, factor in baseline.reference))
    return FirstOrder(support, ours.value, model.own - baseline.own, reference, model.totals)


def _mean(classes: list[FirstOrder]) -> FirstOrder:
    """NaN for a group that lacks one of the classes, whose mean would be of other things."""
    share = 1 / len(classes)
    supports = Support(*np.stack([each.support for each in classes], 1))
    support = supports.mean(np.full(supports.value.shape, share), same_patients=True)
    model_value = np.mean([each.model_value for each in classes], 0)
    influences = [each.own for each in classes if each.own is not None]
    if len(influences) < len(classes):
        return FirstOrder(support, model_value)
    terms = [Term(by_cluster, share * finite(factor)) for each in classes for by_cluster, factor in each.reference]
    groups = model_value.shape[1]
    if groups < len(terms):  # a term for each group is then fewer to multiply in pairs
        combined = np.zeros((groups, len(influences[0])))
        for by_cluster, factor in terms:
            combined += factor[:, None] * by_cluster
        terms = list(map(Term, combined, np.eye(groups)))
    return FirstOrder(support, model_value, share * reduce(np.add, influences), tuple(terms))


def _with_variances(design: Design, classes: list[FirstOrder]) -> Estimates:
    own, reference, shared = np.stack([_moments(design, each) for each in classes], -1)
    support = Support(*np.stack([each.support for each in classes], -1))
    both = support.estimates(np.array([own, reference]))
    if design.has_baseline:
        # One more sample on which the models disagree, as in `overlap`. A change is no count of hits.
        both = both._replace(variance=both.variance + np.square(both.step), step=np.zeros_like(both.step))
    covariance = shared * np.sqrt(support.inflation.prod(0))
    model_value = np.stack([each.model_value for each in classes], -1)
    return Estimates(*np.array(both._replace(model_value=model_value, covariance=np.array([covariance] * 2)), float))


def _moments(design: Design, errors: FirstOrder) -> np.ndarray:
    """Sums over patients of the squared influence on each group, of that on its reference, and of their product."""
    if errors.moments is not None:
        return errors.moments
    clusters, own, shared = design.clusters, errors.own, np.zeros(design.size)
    if own is None:
        return np.full((3, design.size), np.nan)
    squares = clusters.by_group(np.square(own))
    if design.partner is not None:
        if clusters.patient is not None:
            in_pool = own * clusters.of_own_group(design.pool)
            shared = clusters.by_group(own * (clusters.by_patient(in_pool)[clusters.patient] - in_pool))
        return np.array([squares, squares[design.partner], shared])
    if not errors.reference:  # it has no samples
        return np.array([squares, np.full(design.size, np.nan), shared])

    # The sum over the whole pool, less what a group's own clusters have added to it.
    by_patient = [clusters.by_patient(term.by_cluster) for term in errors.reference]
    factors = finite(np.array([term.factor for term in errors.reference]))
    reference = np.einsum("ig,ig->g", np.einsum("ij,jg->ig", inner_products(by_patient), factors), factors)
    within = _for_own_group(clusters, [term.by_cluster for term in errors.reference], factors)
    if clusters.patient is None:
        return np.array([squares, reference - clusters.by_group(np.square(within)), shared])
    whole = _for_own_group(clusters, [each[clusters.patient] for each in by_patient], factors)
    elsewhere = whole - within
    reference -= clusters.by_group(np.square(whole) - np.square(elsewhere))
    return np.array([squares, reference, clusters.by_group(own * elsewhere)])


def _for_own_group(clusters: Clusters, vectors: list[np.ndarray], factors: np.ndarray) -> np.ndarray:
    return reduce(np.add, (each * clusters.of_own_group(factor) for each, factor in zip(vectors, factors, strict=True)))


def _covariance(design: Design, classes: list[FirstOrder]) -> np.ndarray | None:
    if design.clusters.patient is None or design.size > MAX_PAIRED_GROUPS:
        return None
    covariance = np.zeros((design.size, design.size, len(classes)))
    for index, each in enumerate(classes):
        if each.own is not None:
            inflation = np.sqrt(each.support.inflation[0])
            covariance[..., index] = design.clusters.covariance(each.own) * np.outer(inflation, inflation)
    return covariance


def _largest(clusters: Clusters, errors: FirstOrder) -> np.ndarray:
    largest = np.zeros(clusters.size + 1)
    if errors.own is not None:
        np.maximum.at(largest, clusters.group, np.abs(errors.own))
    return largest[:-1]


def _resampled(
    found: Estimation, design: Design, statistic: Statistic, options: IntervalOptions, repeats: int
) -> Estimation:
    """With the variances of each class's groups filled in. A reference has one only if it is a single group."""
    both = np.array(found.both)
    covariance = None if found.covariance is None else found.covariance.copy()
    for index, ((grouped, _),) in enumerate(design.classes):
        if np.isnan(found.both.value[0, :, index]).all():
            continue
        try:
            groups, shared = from_resamples(statistic, grouped, grouped.derived(values_of, statistic), options, repeats)
        except NoIntervalError as lack:
            return replace(found, reason=str(lack))
        if covariance is not None and shared is not None:
            covariance[..., index] = shared
            if design.partner is not None:
                groups = groups._replace(covariance=shared[np.arange(design.size), design.partner])
        both[:, 0, :, index] = groups
        if design.partner is not None:
            both[..., index] = with_partners(np.array(groups), design.partner)
    return Estimation(Estimates(*both), covariance, found.totals, NOT_RESAMPLED)
