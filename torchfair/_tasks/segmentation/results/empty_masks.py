"""What empty true masks do to a gap. Each scores 0 or 1 for free, which is no difference in outlining."""

from collections.abc import Sequence

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._errors import listed
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Samples
from torchfair._stats.statistic import Statistic
from torchfair._tasks.segmentation.catalog import MEAN_DICE, MEANS

_NEGLIGIBLE = 5e-4
_MOST_GROUPS = 20


def notes_on_empty_masks(evaluation: Evaluation, statistics: Sequence[Statistic]) -> list[str]:
    cohort, notes = evaluation.cohort, []
    if cohort.everyone is None or cohort.everyone.lacks("empty"):
        return []
    parts = {name: samples for name, samples in cohort.classes.items() if len(cohort.classes) > 1}
    for attribute in cohort.attributes:
        if cohort.whole is not None and MEAN_DICE in statistics:
            notes += _effect_on_dice(evaluation, cohort.whole, attribute)
        notes += _left_out(evaluation, statistics, cohort.everyone, attribute, attribute.name)
        for name, samples in parts.items():
            notes += _left_out(evaluation, statistics, samples, attribute, f"{attribute.name}, class {name!r}")
    return notes


def _left_out(
    evaluation: Evaluation, statistics: Sequence[Statistic], samples: Samples, attribute: Attribute, place: str
) -> list[str]:
    """How many of each group's samples lack a measure. Measures that the same samples lack share a note."""
    grouped = evaluation.grouped(samples, attribute)
    by_counts: dict[tuple[int, ...], list[str]] = {}
    for name, mean in MEANS.items():
        if mean in statistics and not samples.lacks(name):
            lacking = grouped.count(np.isnan(samples[name])) * (grouped.n >= attribute.min_size)
            by_counts.setdefault(tuple(lacking.tolist()), []).append(name)
    notes = []
    for counts, names in by_counts.items():
        groups = zip(counts, grouped.n.tolist(), attribute.groups, strict=True)
        if shares := [f"{count} of {size} in {group!r}" for count, size, group in groups if count][:_MOST_GROUPS]:
            notes.append(f"{place}: left out of {listed(names, 10)} for an empty true mask: {', '.join(shares)}.")
    return notes


def _effect_on_dice(evaluation: Evaluation, samples: Samples, attribute: Attribute) -> list[str]:
    if not samples["empty"].any():
        return []
    grouped, compared = evaluation.grouped(samples, attribute), evaluation.compared(MEAN_DICE, samples, attribute)
    if compared.sum() < 2:
        return []
    with np.errstate(invalid="ignore"):
        without = grouped.mean(samples["dice"], among=~samples["empty"])[compared]
    if np.isnan(without).any():
        return [f"{attribute.name}: in some group every true mask is empty, so its Dice says nothing about outlining."]
    gap, rest = np.ptp(evaluation.values(MEAN_DICE, grouped)[compared]), np.ptp(without)
    if abs(gap - rest) < _NEGLIGIBLE:
        return []
    effect = "hide"
    if rest < gap:
        effect = "explain"
    sizes = f"it is {gap:.3f} with them and {rest:.3f} without"
    return [f"{attribute.name}: empty true masks {effect} part of the Dice gap: {sizes}."]
