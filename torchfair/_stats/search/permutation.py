"""The rules whose samples have the worst mean, with a permutation test that allows for the whole search.

The test is our adaptation of max-T (Westfall and Young, Resampling-Based Multiple Testing, 1993).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.search.conditions import columns_of
from torchfair._stats.search.rules import Rule, Rules, count_rules, members

FOLDS = 5
_BINS = (10, 5, 4)  # of a number: the most that give no more than `_USUAL_RULES`
_USUAL_RULES, _MOST_RULES = 50_000, 1_000_000
_MOST_SETS, _MOST_SETS_BY_SAMPLES = 5_000, 300_000_000  # sets of columns
_ENOUGH_EXCEEDING = 20  # permutations, after which p is plainly large (Besag and Clifford, Biometrika 78:301, 1991)
_NEARLY = 0.05
_ROTATED_FROM = 5_000  # patients
_AT_ONCE, _MOST_SUMS = 25, 2**24  # permutations, and the numbers that they may take


class Outcomes(NamedTuple):
    """The samples that a mean rests on."""

    rows: np.ndarray  # positions in the batch
    values: np.ndarray  # higher is worse; or with `two_sided`, further from 0
    weights: np.ndarray  # as in the test, where each patient counts once
    shown_weights: np.ndarray  # as in the values that a report shows
    subjects: np.ndarray | None
    ties: np.ndarray  # equal for two samples only if nothing else tells them apart
    two_sided: bool


class Subgroup(NamedTuple):
    rule: Rule
    adjusted_p: float
    held_out: np.ndarray  # marks the rows that meet the rule which was found without their fold


class _Units(NamedTuple):
    """What is permuted: each sample, or the mean of a patient's samples in one cell. A patient's are adjacent."""

    cell: np.ndarray
    value: np.ndarray
    weight: np.ndarray
    samples: np.ndarray
    subject: np.ndarray

    def take(self, index: np.ndarray) -> "_Units":
        return _Units(*(field[index] for field in self))


def search(
    evaluation: Evaluation, outcomes: Outcomes, depth: int, top: int, resamples: int, seed: int
) -> list[Subgroup]:
    """Each subgroup after the first is sought and tested among the samples that are in none before it."""
    patients = len(outcomes.rows) if outcomes.subjects is None else len(np.unique(outcomes.subjects))
    fewest_units = int(np.clip(patients // 50, 5, 30))  # smaller rules are many, and cost all the others their power
    fewest_samples = max(fewest_units, *(attribute.min_size for attribute in evaluation.cohort.attributes))
    rules = _rules(evaluation, outcomes.rows, depth, fewest_samples)
    if rules is None:
        return []
    generator = np.random.default_rng(seed)
    units, unit_of_row = _units(outcomes, rules.cell_of_row, generator)
    fold = (generator.permutation(patients) % FOLDS)[units.subject]
    fold_of_row = np.full(evaluation.cohort.size, -1)
    fold_of_row[outcomes.rows] = fold[unit_of_row]

    sizes = _sums(rules, [(units.cell, units.samples)])[:, 0]
    allowed = np.minimum(sizes, len(outcomes.rows) - sizes) >= fewest_samples
    is_worse = _worse_than_all_others(rules, outcomes)
    weight_of_patient = np.bincount(units.subject, units.weight)
    is_left = np.ones(len(units.cell), bool)
    subgroups: list[Subgroup] = []
    while len(subgroups) < top and _varies(units.value[is_left]):
        left = units.take(is_left)
        counts = _sums(rules, [(units.cell, is_left)])[:, 0]
        candidates = np.flatnonzero(allowed & (np.minimum(counts, len(left.cell) - counts) >= fewest_units))
        test = _Test(rules, candidates, left, outcomes.two_sided)
        best = test.best(fold[is_left], is_worse[candidates])
        if best is None:
            break
        t, number, without_each_fold = best
        generator = np.random.default_rng([seed, len(subgroups) + 1])
        p_values = [test.p_value(t, resamples, generator), *(earlier.adjusted_p for earlier in subgroups)]
        if resamples and _varies(weight_of_patient):
            # Permuting spreads heavy weights over all rules, which thins t's tails. Real weights may follow a group.
            unweighted = left._replace(weight=left.weight / weight_of_patient[left.subject])
            p_values.append(_Test(rules, candidates, unweighted, outcomes.two_sided).p_value(t, resamples, generator))
        held_out = [members(rules[each]) & (fold_of_row == index) for index, each in enumerate(without_each_fold)]
        subgroups.append(Subgroup(rules[number], float(np.max(p_values)), np.logical_or.reduce(held_out)))

        inside = np.zeros(len(units.cell), bool)
        inside[unit_of_row] = members(rules[number])[outcomes.rows]
        shared = _sums(rules, [(units.cell, units.samples * inside)])[:, 0]
        allowed &= 2 * shared < np.minimum(sizes, sizes[number])
        is_left &= ~inside
    return subgroups


def _rules(evaluation: Evaluation, rows: np.ndarray, depth: int, least: int) -> Rules | None:
    for bins in _BINS:
        columns = columns_of(evaluation, rows, least, bins)
        size, sets = count_rules(list(map(len, columns)), depth), count_rules([1] * len(columns), depth)
        if sets > (most_sets := min(_MOST_SETS, _MOST_SETS_BY_SAMPLES // len(rows))):
            raise _too_large(f"{len(columns)} columns give {sets:,} sets of up to {depth}", most_sets)
        if size <= _USUAL_RULES:
            break
    if size > _MOST_RULES:
        widest = max(columns, key=len)
        raise _too_large(f"there are {size:,} rules ({widest.name!r} has {len(widest):,} conditions)", _MOST_RULES)
    if not columns:
        return None
    return Rules(columns, rows, depth)


def _worse_than_all_others(rules: Rules, outcomes: Outcomes) -> np.ndarray:
    """The worst of the samples that are left may still be better than those that are not."""
    moments = outcomes.shown_weights * outcomes.values, outcomes.shown_weights
    by_cell = np.array([group_sums(rules.cell_of_row, rules.cells, moment) for moment in moments]).T
    inside = rules.sums(by_cell)
    with np.errstate(divide="ignore", invalid="ignore"):
        own, others = (total / weight for total, weight in (inside.T, (by_cell.sum(0) - inside).T))
    if outcomes.two_sided:
        return np.abs(own) > np.abs(others)
    return own > others


def _too_large(cause: str, limit: int) -> ValueError:
    return ValueError(
        f"The search is too large: {cause}, and the limit is {limit:,}. Lower depth, pass fewer attributes and "
        "covariates, or merge categories."
    )


def _units(outcomes: Outcomes, cells: np.ndarray, generator: np.random.Generator) -> tuple[_Units, np.ndarray]:
    """In an order that does not depend on that of the rows; and each row's unit."""
    size, weights = len(cells), outcomes.weights / outcomes.weights.max()
    if outcomes.subjects is None:
        order = np.lexsort([outcomes.ties, weights, outcomes.values, cells])
        units = _Units(cells[order], outcomes.values[order], weights[order], np.ones(size), np.arange(size))
        unit_of_row = np.empty(size, np.int64)
        unit_of_row[order] = units.subject
        return units, unit_of_row
    subjects, span = np.unique(outcomes.subjects, return_inverse=True)[1], cells.max() + 1
    keys, unit_of_row, samples = np.unique(subjects * span + cells, return_inverse=True, return_counts=True)
    weight = group_sums(unit_of_row, len(keys), weights)
    value = group_sums(unit_of_row, len(keys), weights * outcomes.values) / weight
    units = _Units(keys % span, value, weight, samples, keys // span)
    # Were each patient's left eye first, swapping patients would never break a difference between eyes.
    order = np.lexsort([generator.random(len(keys)), units.subject])
    return units.take(order), order.argsort()[unit_of_row]


def _varies(values: np.ndarray) -> bool:
    return len(values) > 0 and np.ptp(values) > 1e-12 * np.abs(values).max()


def _sums(rules: Rules, columns: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """(rules, columns). A column is each unit's cell, and its number."""
    return rules.sums(np.array([np.bincount(cells, numbers, rules.cells) for cells, numbers in columns]).T)


def _summable(values: np.ndarray) -> np.ndarray:
    """On a grid so coarse that no sum of them rounds, so that equal rules tie exactly on any machine."""
    step = math.ldexp(1.0, math.frexp(np.abs(values).sum())[1] - 51)
    return np.round(values / step) * step


@final
class _Test:
    """Of the `candidates` among the rules. Its moments are each unit's weighted deviation and weight, and squares."""

    def __init__(self, rules: Rules, candidates: np.ndarray, units: _Units, two_sided: bool) -> None:
        self._rules, self._candidates, self._units, self._two_sided = rules, candidates, units, two_sided
        mean = np.average(units.value, weights=units.weight)
        scale = np.abs(units.value - mean).max()
        deviation = units.weight * (units.value - mean) / scale
        self._mean = mean / scale
        self._moments = list(map(_summable, [deviation, deviation**2, units.weight, units.weight**2]))
        self._totals = np.array([moment.sum() for moment in self._moments])
        self._observed = self._by_candidate(self._moments)

    def _by_candidate(self, columns: list[np.ndarray]) -> np.ndarray:
        return _sums(self._rules, [(self._units.cell, column) for column in columns]).T[:, self._candidates]

    def best(self, fold: np.ndarray, may_win: np.ndarray) -> tuple[float, int, list[int]] | None:
        """The winner's t, its rule, and the rule that is found without each fold. None if no rule is worse."""
        signed = _t(self._observed, self._totals)
        t = signed
        if self._two_sided:  # only a mean that is further from 0 than the others' is worse
            deviation, _, weight, _ = self._observed
            with np.errstate(divide="ignore", invalid="ignore"):
                midway = self._mean + (deviation / weight - deviation / (self._totals[2] - weight)) / 2
            t = np.nan_to_num(signed * np.sign(midway))
        t = np.where(may_win, t, -np.inf)
        if not t.max(initial=0) > 1e-6:
            return None
        winner = _winner(t, self._observed, self._totals)
        cells = self._units.cell * FOLDS + fold
        by_cell = np.array([np.bincount(cells, moment, self._rules.cells * FOLDS) for moment in self._moments])
        by_cell = by_cell.reshape(len(self._moments), -1, FOLDS)
        by_rule = self._rules.sums(np.hstack(list(by_cell)))[self._candidates].T.reshape(len(by_cell), FOLDS, -1)
        without_each_fold = []
        for index, in_fold in enumerate(by_cell.sum(1).T):
            inside, totals = self._observed - by_rule[:, index], self._totals - in_fold
            t_without = np.where(may_win, np.sign(signed[winner]) * _t(inside, totals), -np.inf)
            without_each_fold.append(_winner(t_without, inside, totals))
        return t[winner], self._candidates[winner], self._candidates[without_each_fold].tolist()

    def p_value(self, t: float, resamples: int, generator: np.random.Generator) -> float:
        """How often the best of all the candidates is as bad in permuted data."""
        if not resamples:
            return math.nan
        exceeding = 0
        for draws, exceeds in enumerate(self._exceedances(t * (1 - 1e-9), resamples, generator), 1):
            exceeding += exceeds
            if exceeding == _ENOUGH_EXCEEDING:
                return exceeding / draws
        return (exceeding + 1) / (resamples + 1)

    def _exceedances(self, t: float, resamples: int, generator: np.random.Generator) -> Iterator[bool]:
        """Whether any candidate reaches `t`, in each permutation."""
        strata = [generator.permutation(stratum) for stratum in _strata(self._units)]
        cells = [self._units.cell[stratum] for stratum in strata]
        is_weighted = _varies(self._units.weight)
        moving = self._moments if is_weighted else self._moments[:2]
        moving = [moment[np.concatenate(strata, axis=None)] for moment in moving]
        # Under the pooled variance t is at its largest. Most permutations fall short of even that, and need no more.
        needed = np.full((self._rules.size, 1), np.inf)
        weight, size = self._observed[2], self._totals[2]
        needed[self._candidates, 0] = 0.999 * t * np.sqrt(self._totals[1] * weight * (size - weight)) / size
        step = int(np.clip(_MOST_SUMS // (len(moving) * max(self._rules.size, len(moving[0]))), 1, _AT_ONCE))
        for start in range(0, resamples, step):
            swaps = [_swapped(cells, generator) for _ in range(min(step, resamples - start))]
            exceeds = np.ones(len(swaps), bool)
            if not is_weighted:
                deviations = _sums(self._rules, [(swap, moving[0]) for swap in swaps])
                exceeds[:] = ((np.abs(deviations) if self._two_sided else deviations) >= needed).any(0)
            if len(draws := np.flatnonzero(exceeds)):
                sums = _sums(self._rules, [(swaps[draw], moment) for draw in draws for moment in moving])
                for draw, moments in zip(draws, np.split(sums[self._candidates].T, len(draws)), strict=True):
                    permuted = _t([*moments, *self._observed[len(moving) :]], self._totals)
                    exceeds[draw] = (np.abs(permuted) if self._two_sided else permuted).max() >= t
            yield from exceeds.tolist()


def _swapped(strata: list[np.ndarray], generator: np.random.Generator) -> np.ndarray:
    """Of many patients in a random order, a rotation is as good as a shuffle, and far quicker.

    Rotations are a group, so the test stays exact.
    """
    swapped = [
        np.roll(each, generator.integers(len(each)), 0)
        if len(each) >= _ROTATED_FROM
        else each[generator.permutation(len(each))]
        for each in strata
    ]
    return np.concatenate(swapped, axis=None)


def _strata(units: _Units) -> list[np.ndarray]:
    """The positions of patients that may be swapped whole, as (patients, units).

    They have as many units, and as many samples to within a factor of two, so their means are about as precise.
    """
    first = np.flatnonzero(np.diff(units.subject, prepend=-1))
    widths = np.diff(first, append=len(units.subject))
    kinds = widths * 64 + np.frexp(np.add.reduceat(units.samples, first))[1]
    return [first[kinds == kind, None] + np.arange(kind // 64) for kind in np.flatnonzero(np.bincount(kinds))]


def _winner(t: np.ndarray, inside: np.ndarray, totals: np.ndarray) -> int:
    """Of the rules whose t is nearly the largest, the one that explains most of the variance.

    Rare failures raise their subgroup's own variance, so the largest t is often that of a wider, diluted rule.
    """
    near = np.flatnonzero(t >= t.max() - _NEARLY * abs(t.max()))
    deviation, _, weight, _ = inside[:, near]
    excess = deviation - weight * totals[0] / totals[2]
    return int(near[(excess**2 / (weight * (totals[2] - weight)).clip(1e-300)).argmax()])


def _t(inside: np.ndarray | list[np.ndarray], totals: np.ndarray) -> np.ndarray:
    """Each rule's mean minus the others', over its standard error; 0 where there is none.

    Each side has the larger of its own and the pooled variance. The pooled one alone accuses a noisy subgroup, and its
    own alone one whose few values happen to agree.
    """
    outside = [total - part for total, part in zip(totals, inside, strict=True)]
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = totals[1] / totals[3] - (totals[0] / totals[2]) ** 2
        means, variances = [], []
        for deviation, square, weight, square_weight in (inside, outside):
            means.append(deviation / weight)
            own = square / square_weight - means[-1] ** 2
            variances.append(np.maximum(own, pooled) * (square_weight / weight**2))
        t = (means[0] - means[1]) / np.sqrt(variances[0] + variances[1])
    t[~np.isfinite(t)] = 0
    return t
