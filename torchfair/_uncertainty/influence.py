"""How much each sample moves each built-in statistic."""

import numpy as np
import torch
from torch import Tensor

from torchfair._classification.ranking import GROUP_SHIFT, score_ranks
from torchfair._core.grouped import Confusion, Grouped
from torchfair._core.statistic import STATISTICS, Statistic
from torchfair._uncertainty.estimates import Estimates, Scale
from torchfair._uncertainty.results import NoIntervalError
from torchfair._uncertainty.rows import Rows, Term, counting_rows, sums

_RATE = Scale()
# Rates take a whole unseen subject. Continuous values in [0, 1] cover with half of one, and are much tighter for it.
_BOUNDED = Scale(unseen=0.5)
_CELLS = Confusion(*np.eye(4))


def from_influence(statistic: Statistic, grouped: Grouped, value: np.ndarray) -> Estimates:
    keep = counting_rows(grouped)
    rows = Rows.of(grouped, keep)
    if statistic.default_threshold is not None:
        return _of_decisions(statistic, grouped, rows, keep, value)
    if statistic.name in ("auc", "average_precision"):
        return _of_ranks(statistic, grouped, rows, keep, value)
    numbers = _averaged(statistic, grouped)[keep].cpu().numpy()
    bounded = statistic.needs == "overlap" or statistic.name == "brier"
    scale = _BOUNDED if bounded else _observed_scale(numbers, rows)
    return rows.estimates(
        value, [Term(numbers - np.nan_to_num(value)[rows.codes], np.ones_like(numbers))], scale, False
    )


def _averaged(statistic: Statistic, grouped: Grouped) -> Tensor:
    if statistic.name == "bce":
        return grouped.problem.cross_entropy
    if statistic.name == "brier":
        return (grouped.problem.probability - grouped.problem.label.double()).square()
    if statistic.name == "mean_iou" and grouped.values.iou is not None:
        return grouped.values.iou
    if statistic.needs in ("overlap", "values"):
        return grouped.values.value
    raise NoIntervalError(
        f"the {statistic.title} is biased, the more so the smaller the group, so it has no valid interval or test"
    )


def _observed_scale(numbers: np.ndarray, rows: Rows) -> Scale:
    """For numbers with no known range: that of all groups together, and more the fewer subjects there are."""
    low, high = float(numbers.min()), float(numbers.max())
    subjects = int(rows.count.sum()) if rows.subjects is None else len(np.unique(rows.subjects))
    if low == high or subjects < 4:
        lack = "every sample has the same value" if low == high else "there are fewer than 4 independent samples"
        raise NoIntervalError(f"{lack}, and the value has no known range, so nothing says how far it could vary")
    room = (high - low) * 4 / subjects
    return Scale(low - room if low < 0 else max(low - room, 0), high + room)


def _of_decisions(statistic: Statistic, grouped: Grouped, rows: Rows, keep: Tensor, value: np.ndarray) -> Estimates:
    problem, samples = grouped.problem, grouped.samples
    assert statistic.default_threshold is not None
    decisions = problem.decisions(statistic.default_threshold)
    assert decisions is not None
    cell = decisions.long().add_(problem.label if statistic.needs_labels else decisions, alpha=2)[keep].cpu().numpy()
    cell = cell if problem.settings.favorable_outcome else 3 - cell
    if samples.subjects is None and samples.weight is samples.count:
        # The same tally whether the state holds rows or counts, so that both give the same bits.
        counts = sums(rows.codes * 4 + cell, 4 * rows.groups, rows.count)
        filled = np.flatnonzero(counts)
        rows, cell = Rows(rows.groups, filled // 4, counts[filled], counts[filled]), filled % 4

    def rate(numerator: np.ndarray, denominator: np.ndarray, share: float = 1.0) -> Term:
        hits, base = numerator[cell], denominator[cell]
        return Term(share * (hits - rows.mean(hits, base) * base), base)

    if statistic.name == "theil_index":
        # One more false negative moves the index by 1 / n, and no sample moves it up further.
        return rows.estimates(value, [_theil_term(rows, cell)], Scale(0, 1 + np.nanmax(value)), False)
    if statistic.name == "balanced_accuracy":
        fractions = [STATISTICS[name].fraction for name in ("tpr", "tnr")]
        terms = [rate(*fraction(_CELLS), 0.5) for fraction in fractions if fraction]
    else:
        terms = [rate(*statistic.fraction(_CELLS)) if statistic.fraction else rate(_CELLS.tp, np.ones(4))]
    return rows.estimates(value, terms, _RATE, True)


def _theil_term(rows: Rows, cell: np.ndarray) -> Term:
    """The index is mean(b ln b) / mean(b) - ln mean(b)."""
    ones, benefit, entropy = np.ones(len(cell)), (1 + _CELLS.fp - _CELLS.fn)[cell], 2 * np.log(2) * _CELLS.fp[cell]
    mean = rows.mean(benefit, ones)
    deviation = entropy - rows.mean(entropy, benefit) * benefit - (benefit - mean)
    return Term(deviation / np.where(mean > 0, mean, 1), ones)


def _of_ranks(statistic: Statistic, grouped: Grouped, rows: Rows, keep: Tensor, value: np.ndarray) -> Estimates:
    problem = grouped.problem
    label = problem.label[keep].cpu().numpy()
    keys = torch.add(score_ranks(problem.samples.score), grouped.codes, alpha=1 << GROUP_SHIFT)[keep].cpu().numpy()
    ties, tie = np.unique(keys, return_inverse=True)  # a tie is one group's samples with one score
    group = ties >> GROUP_SHIFT
    bounds = np.searchsorted(group, np.arange(rows.groups + 1))

    def around(amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The total of each tie's group below it, and above it."""
        running = np.concatenate([np.zeros(1, amounts.dtype), amounts.cumsum()])
        return running[:-1] - running[bounds[group]], running[bounds[group + 1]] - running[1:]

    positives, negatives = (sums(tie, len(ties), rows.weight * side) for side in (label, ~label))
    (positives_below, positives_above), (negatives_below, negatives_above) = around(positives), around(negatives)
    centre = np.nan_to_num(value)[rows.codes]
    if statistic.name == "auc":  # DeLong's placements: the share of the other label that a sample is ordered right with
        beaten = (negatives_below + negatives / 2) / np.maximum(negatives_below + negatives + negatives_above, 1)
        beating = (positives_above + positives / 2) / np.maximum(positives_below + positives + positives_above, 1)
        terms = [Term((beaten[tie] - centre) * label, label), Term((beating[tie] - centre) * ~label, ~label)]
        return rows.estimates(value, terms, _BOUNDED, True)
    # A positive brings its own precision, and every sample changes that of the positives at or below its score.
    called = positives + positives_above + negatives + negatives_above
    precision, pull = (positives + positives_above) / called, positives / called
    gain, loss = (around(amounts)[0] + amounts for amounts in (pull, pull * precision))
    deviation = label * (precision[tie] - centre + gain[tie]) - loss[tie]
    return rows.estimates(value, [Term(deviation, label)], _RATE, False)
