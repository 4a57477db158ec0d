"""Group values -> one number. Each metric is a `Definition`: statistics, and how their groups are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from torchfair._core.statistic import STATISTICS, Statistic


class Context(NamedTuple):
    """What a comparison may need beside the groups' values."""

    pooled: Callable[[], Any]  # the statistic on all the attribute's samples
    higher_is_better: bool | None
    settings: Any


Comparison = Callable[[np.ndarray, Context], np.ndarray]
"""Reduces the last axis, which runs over groups. NaN or infinity where a denominator is zero."""


def gap(values: np.ndarray, context: Context) -> np.ndarray:
    return values.max(-1) - values.min(-1)


def ratio(values: np.ndarray, context: Context) -> np.ndarray:
    return np.where(values.min(-1) < 0, np.nan, values.min(-1) / values.max(-1))


def worst(values: np.ndarray, context: Context) -> np.ndarray:
    return values.min(-1) if context.higher_is_better else values.max(-1)


def best(values: np.ndarray, context: Context) -> np.ndarray:
    return values.max(-1) if context.higher_is_better else values.min(-1)


def std(values: np.ndarray, context: Context) -> np.ndarray:
    return values.std(-1)


def skewness(values: np.ndarray, context: Context) -> np.ndarray:
    return (1 - values.min(-1)) / (1 - values.max(-1))


def pooled(values: np.ndarray, context: Context) -> np.ndarray:
    return np.asarray(context.pooled())


def equity_scaled(values: np.ndarray, context: Context) -> np.ndarray:
    overall = pooled(values, context)
    return overall / (1 + np.abs(values - overall[..., None]).sum(-1))


def equity_scaled_dice(values: np.ndarray, context: Context) -> np.ndarray:
    if context.settings.variant == "fairseg":
        return equity_scaled(values, context)
    return pooled(values, context) / (1 + std(values, context))


def signed_difference(sides: np.ndarray, context: Context) -> np.ndarray:
    """Everyone else minus the privileged."""
    return sides[..., 1] - sides[..., 0]


def signed_ratio(sides: np.ndarray, context: Context) -> np.ndarray:
    """Everyone else over the privileged."""
    epsilon = getattr(context.settings, "epsilon", None) or 0.0
    return sides[..., 1] / np.where(sides[..., 0] == 0, epsilon, sides[..., 0])


def mean_of(parts: np.ndarray) -> np.ndarray:
    return parts.mean(0)


def largest_of(parts: np.ndarray) -> np.ndarray:
    return parts.max(0)


def one_minus_mean_of(parts: np.ndarray) -> np.ndarray:
    return 1 - parts.mean(0)


@dataclass(frozen=True)
class Definition:
    name: str
    title: str
    statistics: tuple[Statistic, ...]
    comparison: Comparison
    higher_is_better: bool | None
    signed: Comparison | None = None  # takes over with `privileged`
    combine: Callable[[np.ndarray], np.ndarray] = mean_of  # reduces the first axis, which runs over `statistics`

    @property
    def task(self) -> Literal["classification", "segmentation", "values"]:
        needs = self.statistics[0].needs
        return "segmentation" if needs == "overlap" else "values" if needs == "values" else "classification"

    @property
    def needs_labels(self) -> bool:
        return any(statistic.needs_labels for statistic in self.statistics)

    def size_of(self, signed_parts: np.ndarray) -> np.ndarray:
        """A signed result without its direction, so that opposite differences cannot cancel."""
        if self.signed is signed_ratio:
            return self.combine(np.minimum(signed_parts, 1 / signed_parts))
        return self.combine(np.abs(signed_parts))


def _define(name: str, title: str, statistics: str, comparison: Comparison, higher: bool, **more: Any) -> Definition:
    return Definition(name, title, tuple(STATISTICS[key] for key in statistics.split()), comparison, higher, **more)


DEFINITIONS = {
    definition.name: definition
    for definition in (
        _define("auc_gap", "AUC gap", "auc", gap, False),
        _define("worst_group_auc", "worst group's AUC", "auc", worst, True),
        _define("equity_scaled_auc", "equity-scaled AUC", "auc", equity_scaled, True),
        _define("bce_gap", "cross-entropy gap", "bce", gap, False),
        _define("ece_gap", "calibration error gap", "ece", gap, False),
        _define("accuracy_gap", "accuracy gap", "accuracy", gap, False),
        _define("equalized_odds_score", "equalized odds score", "tpr tnr", gap, True, combine=one_minus_mean_of),
        _define(
            "equal_opportunity_difference", "equal opportunity difference", "tpr", gap, False, signed=signed_difference
        ),
        _define(
            "false_positive_rate_difference",
            "false positive rate difference",
            "fpr",
            gap,
            False,
            signed=signed_difference,
        ),
        _define("equalized_odds_difference", "equalized odds difference", "tpr fpr", gap, False, combine=largest_of),
        _define("average_odds_difference", "average odds difference", "tpr fpr", gap, False, signed=signed_difference),
        _define(
            "statistical_parity_difference",
            "statistical parity difference",
            "selection_rate",
            gap,
            False,
            signed=signed_difference,
        ),
        _define("disparate_impact", "disparate impact", "selection_rate", ratio, True, signed=signed_ratio),
        _define("theil_index", "Theil index", "theil_index", pooled, False),
        _define("dice_gap", "Dice gap", "mean_dice", gap, False),
        _define("worst_group_dice", "worst group's Dice", "mean_dice", worst, True),
        _define("dice_std", "deviation of the groups' Dice", "mean_dice", std, False),
        _define("dice_skewness", "Dice skewness", "mean_dice", skewness, False),
        _define("equity_scaled_dice", "equity-scaled Dice", "mean_dice", equity_scaled_dice, True),
    )
}

CONTEXT_COLUMNS = {
    definition.name: definition
    for definition in (
        _define("auc", "AUC", "auc", pooled, True),
        _define("accuracy", "accuracy", "accuracy", pooled, True),
        _define("bce", "cross-entropy", "bce", pooled, False),
        _define("ece", "calibration error", "ece", pooled, False),
        _define("mean_dice", "mean Dice", "mean_dice", pooled, True),
        _define("best_group_dice", "best group's Dice", "mean_dice", best, True),
    )
}
"""The columns of a report's summary that set the scene, and are no fairness metrics themselves."""

_COMPARISONS: dict[str, Comparison] = {"gap": gap, "ratio": ratio, "worst": worst, "std": std}


def disparity(statistic: Statistic, comparison: str, name: str | None = None) -> Definition:
    if comparison not in _COMPARISONS:
        raise ValueError(f"comparison must be 'gap', 'ratio', 'worst' or 'std', but it is {comparison!r}.")
    if comparison == "worst":
        if statistic.higher_is_better is None:
            raise ValueError("'worst' must know which way is worse. Pass higher_is_better=True or False.")
        name, title = name or f"worst_group_{statistic.name}", f"worst group's {statistic.title}"
        return Definition(name, title, (statistic,), worst, statistic.higher_is_better)
    title = f"{statistic.title} {'deviation' if comparison == 'std' else comparison}"
    higher_is_better = comparison == "ratio"
    return Definition(
        name or f"{statistic.name}_{comparison}", title, (statistic,), _COMPARISONS[comparison], higher_is_better
    )
