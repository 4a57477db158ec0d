"""Metrics for statistics that have no class of their own."""

from collections.abc import Callable
from typing import Any, Literal, Unpack, final

from torch import Tensor

from torchfair._core.comparison import disparity
from torchfair._core.statistic import STATISTICS, OnEachGroup, Statistic, mean_value
from torchfair._errors import listed
from torchfair._keywords import Data, GroupMetricOptions
from torchfair._metrics.single import SingleMetric

ComparisonName = Literal["gap", "ratio", "worst", "std"]
_ALIASES = {"dice": "mean_dice", "iou": "mean_iou", "brier_score": "brier", "recall": "tpr", "ppv": "precision"}


@final
class Disparity(SingleMetric):
    """Any statistic, compared between groups.

    Args:
        statistic: A name, such as "precision" or "iou", or a function from one group's `(preds, target)` to a number.
            The function gets scores as they were passed (a matrix as one score for each sample) and 0/1 labels.
        comparison: "gap", "ratio" (smallest over largest), "worst" or "std".
        higher_is_better: Which way is better, for a function. "worst" needs it.
        name: The column's name in a report. By default such as "precision_gap" or "worst_group_precision".
        options: Those of the named classification or Dice metrics, whichever the statistic belongs to.

    >>> Disparity("precision", "worst", threshold=0.5)([0.9, 0.8, 0.7], [1, 0, 1], ["F", "F", "M"])
    tensor(0.5000)
    """

    def __init__(
        self,
        statistic: str | Callable[[Tensor, Tensor], Any],
        comparison: ComparisonName = "gap",
        *,
        higher_is_better: bool | None = None,
        name: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(disparity(_statistic(statistic, higher_is_better, name), comparison, name), options)

    def update(self, preds: Data = None, target: Data = None, groups: Data = None, **keywords: Data) -> None:
        """Add a batch, as for a named metric of the same kind."""
        self._add({"preds": preds, "target": target, "groups": groups, **keywords})

    def _filter_kwargs(self, **kwargs: Any) -> dict[str, Any]:
        return {name: value for name, value in kwargs.items() if name in self._task.arguments}


def _statistic(
    statistic: str | Callable[[Tensor, Tensor], Any], higher_is_better: bool | None, name: str | None
) -> Statistic:
    if callable(statistic):
        own_name = getattr(statistic, "__name__", "<").strip("_")
        name = name or ("statistic" if own_name.startswith("<") else own_name)
        return Statistic(name, name, OnEachGroup(statistic), higher_is_better, "scores", "the function gave NaN")
    found = STATISTICS.get(_ALIASES.get(statistic, statistic))
    if found is None:
        raise ValueError(f"statistic must be a function or one of {listed(STATISTICS, 30)}, but it is {statistic!r}.")
    if higher_is_better not in (None, found.higher_is_better):
        raise ValueError(f"higher_is_better is for functions. For {statistic!r} it is {found.higher_is_better}.")
    return found


@final
class ScoreGap(SingleMetric):
    """The groups' means of any number computed for each sample, such as HD95 or a loss, compared.

    Args:
        comparison: "gap", "ratio" (smallest over largest), "worst" or "std".
        higher_is_better: Whether a higher score is better. "worst" needs it.

    >>> ScoreGap()([1.0, 3.0, 5.0], ["F", "F", "M"])
    tensor(3.)
    """

    higher_is_better = False

    def __init__(
        self,
        comparison: ComparisonName = "gap",
        *,
        higher_is_better: bool | None = None,
        **options: Unpack[GroupMetricOptions],
    ) -> None:
        statistic = Statistic("mean", "mean score", mean_value, higher_is_better, "values")
        super().__init__(disparity(statistic, comparison, f"score_{comparison}"), options)

    def update(
        self,
        values: Data,
        groups: Data,
        *,
        sample_ids: Data = None,
        subject_ids: Data = None,
        sample_weight: Data = None,
    ) -> None:
        """Add a batch of (N,) `values`. NaN is left out. The other arguments are those of any metric."""
        self._add(
            {
                "values": values,
                "groups": groups,
                "sample_ids": sample_ids,
                "subject_ids": subject_ids,
                "sample_weight": sample_weight,
            }
        )
