"""Every statistic and metric of masks."""

from collections.abc import Sequence
from functools import cache

from torchfair._stats.catalog import Catalog
from torchfair._stats.comparison import Definition, best, disparity, equity_scaled_dice, pooled_value, skewness, std
from torchfair._stats.quantiles import Median
from torchfair._stats.statistic import Count, Mean, Statistic
from torchfair._tasks.segmentation.measures.definitions import MEASURES, Measure
from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES

FAILED = "failed"
_ALSO_OF_CLASSIFIERS = ("sensitivity", "precision")


def _mean(measure: Measure) -> Mean:
    undefined_when = Statistic.undefined_when
    if measure.name in LESION_MEASURES:
        undefined_when = "no true lesion of min_lesion_size or more, or no weight"
    elif not measure.is_overlap:
        undefined_when = "only empty true masks, or no weight"
    return Mean(
        name=f"mean_{measure.name}",
        title=f"mean {measure.title}",
        description=measure.description,
        column=measure.name,
        higher_is_better=measure.higher_is_better,
        range=measure.range,
        is_distance=measure.has_unit and measure.range != (0, 1),
        undefined_when=undefined_when,
        best_at_zero=measure.higher_is_better is None,
        when_lower="volumes that are too small" if measure.name == "volume_error" else "",
        when_higher="volumes that are too large" if measure.name == "volume_error" else "",
    )


def _median(measure: Measure) -> Median:
    return Median(
        name=f"median_{measure.name}",
        title=f"median {measure.title}",
        description=f"The middle sample's {measure.title}. Unlike the mean, one missed structure hardly moves it.",
        column=measure.name,
        higher_is_better=measure.higher_is_better,
        is_distance=MEANS[measure.name].is_distance,
        undefined_when=MEANS[measure.name].undefined_when,
    )


MEANS = {name: _mean(measure) for name, measure in MEASURES.items()}
MEDIANS = {name: _median(MEASURES[name]) for name in ("hd95", "assd")}
MEAN_DICE = MEANS["dice"]
FAILURE_RATE = Mean(
    name="failure_rate",
    title="failure rate",
    description=(
        "The share of samples whose Dice is under failure_below. For all classes together, the share of each sample's "
        "classes."
    ),
    column=FAILED,
    higher_is_better=False,
    range=(0.0, 1.0),
    discrete=True,
)
EMPTY_MASKS = Count(
    name="n_empty", title="empty masks", description="The number of samples whose true mask is empty.", column="empty"
)
MISSED = Count(
    name="n_missed",
    title="missed",
    description="The number of samples with a structure that is in only one of the two masks. It scores the worst.",
    column="missed",
)

_OF_DICE = [
    Definition("dice_std", "deviation of the groups' Dice", (MEAN_DICE,), std, False),
    Definition("dice_skewness", "Dice skewness", (MEAN_DICE,), skewness, False),
    Definition("equity_scaled_dice", "equity-scaled Dice", (MEAN_DICE,), equity_scaled_dice, True),
]
_BEST_DICE = Definition("best_group_dice", "best group's Dice", (MEAN_DICE,), best, True)


def _gap_and_worst(statistic: Statistic, name: str, title: str) -> list[Definition]:
    return [
        disparity(statistic, "gap", f"{name}_gap", title),
        disparity(statistic, "worst", f"worst_group_{name}", title),
    ]


@cache
def catalog_of(measures: Sequence[str], has_failures: bool) -> Catalog:
    statistics: list[Statistic] = []
    metrics, context = [], []
    for name in measures:
        mean = MEANS[name]
        statistics.append(mean)
        if name in MEDIANS:
            statistics.append(MEDIANS[name])
        metrics += _gap_and_worst(mean, name, MEASURES[name].title)
        context.append(pooled_value(mean))
        if mean is MEAN_DICE:
            metrics += _OF_DICE
            context.append(_BEST_DICE)
    if has_failures:
        statistics.append(FAILURE_RATE)
        metrics += _gap_and_worst(FAILURE_RATE, FAILURE_RATE.name, FAILURE_RATE.title)
        context.append(pooled_value(FAILURE_RATE))
    counts = [EMPTY_MASKS]
    if set(measures) - {MEAN_DICE.column}:
        counts.append(MISSED)
    return Catalog(
        task="segmentation",
        columns=frozenset([*MEASURES, FAILED, "empty", "missed", "true_volume"]),
        metrics=metrics,
        context=context,
        by_group=statistics,
        primary=[each for each in statistics if not isinstance(each, Median)],
        later_counts=counts,
        aliases={name: MEANS[name].name for name in measures if name not in _ALSO_OF_CLASSIFIERS},
    )


SEGMENTATION = catalog_of(tuple(MEASURES), True)
"""With every measure."""
