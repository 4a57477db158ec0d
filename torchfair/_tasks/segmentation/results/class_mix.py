"""What it does to a gap when the groups' samples hold different classes, and some classes are easier than others."""

from collections.abc import Sequence

import numpy as np

from torchfair._stats.evaluation import Evaluation
from torchfair._stats.statistic import Statistic

_NOTABLE = 0.02  # of the statistic's largest value


def notes_on_class_mix(evaluation: Evaluation, statistics: Sequence[Statistic]) -> list[str]:
    whole, classes = evaluation.cohort.whole, list(evaluation.cohort.classes.values())
    if whole is None or len(classes) < 2 or not statistics:
        return []
    statistic, notes = statistics[0], []
    for attribute in evaluation.cohort.attributes:
        compared = evaluation.compared(statistic, whole, attribute)
        values = np.array(
            [evaluation.values(statistic, evaluation.grouped(each, attribute)) for each in [whole, *classes]]
        )
        of_whole, by_class = values[0, compared], values[1:, compared]
        in_every_group = by_class[~np.isnan(by_class).any(1)]
        if len(of_whole) < 2 or not len(in_every_group):
            continue
        if np.ptp(of_whole - in_every_group.mean(0)) > _NOTABLE * np.abs(of_whole).max():
            notes.append(
                f"{attribute.name}: the groups' samples hold different classes, so the {statistic.title} of all "
                "classes together does not compare like with like. Read each class in class_contrasts()."
            )
    return notes
