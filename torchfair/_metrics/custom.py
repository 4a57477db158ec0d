"""Metrics for statistics that have no class of their own."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, final

from torch import Tensor

from torchfair._errors import listed
from torchfair._keywords import Data
from torchfair._metrics.single import SingleMetric
from torchfair._signatures import spelt_out
from torchfair._stats.comparison import disparity
from torchfair._stats.statistic import Statistic
from torchfair._tasks.catalog import ALIASES, STATISTICS
from torchfair._tasks.classification.statistics.custom import OfEachGroup
from torchfair._tasks.scores import OneScore, mean_score

ComparisonName = Literal["gap", "ratio", "worst", "std"]


@final
class Disparity(SingleMetric):
    """Any statistic, compared between groups.

    Args:
        statistic: A name, such as "precision" or "iou"; a `Statistic` of your own; or a function from one group's
            `(preds, target)` to a number. The function gets host tensors: the scores as they were passed (a matrix as
            one score for each sample) and 0/1 labels.
        comparison: "gap", "ratio" (smallest over largest), "worst" or "std".
        higher_is_better: Which way is better, for a function. "worst" needs it.
        name: The column's name in a report. By default such as "precision_gap" or "worst_group_precision".
        options: Those of the task that the statistic belongs to: see `AUCGap`, `DiceGap` or `RegressionFairness`.

    >>> Disparity("precision", "worst", threshold=0.5)([0.9, 0.8, 0.7], [1, 0, 1], ["F", "F", "M"])
    tensor(0.5000)
    """

    def __init__(
        self,
        statistic: str | Statistic | Callable[[Tensor, Tensor], Any],
        comparison: ComparisonName = "gap",
        *,
        higher_is_better: bool | None = None,
        name: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(disparity(_statistic(statistic, higher_is_better, name), comparison, name), **options)
        self._comparison = comparison

    def extra_repr(self) -> str:
        own = [repr(self.definition.statistics[0].name), repr(self._comparison), super().extra_repr()]
        return ", ".join(filter(None, own))

    def update(self, *args: Data, **keywords: Data) -> None:
        """Add a batch, as for a named metric of the same kind: `(preds, target, groups)` and its keywords."""
        if len(args) > len(self._positional):
            raise TypeError(f"update takes {listed(self._positional)} by position, and the rest by keyword.")
        self._add(dict(**dict(zip(self._positional, args, strict=False)), **keywords))

    def _filter_kwargs(self, **kwargs: Any) -> dict[str, Any]:
        return {name: value for name, value in kwargs.items() if name in self._task.arguments}


def _statistic(
    given: str | Statistic | Callable[[Tensor, Tensor], Any], higher_is_better: bool | None, name: str | None
) -> Statistic:
    if isinstance(given, type) and issubclass(given, Statistic):
        raise TypeError(f"statistic is a class. Pass an instance: {given.__name__}().")
    if isinstance(given, Statistic):
        statistic = _checked(given)
    elif callable(given):
        name = name or _name_of(given)
        return OfEachGroup(name=name, title=name, function=given, higher_is_better=higher_is_better)
    elif ALIASES.get(given, given) in STATISTICS:
        statistic = STATISTICS[ALIASES.get(given, given)]
    else:
        raise ValueError(
            f"statistic must be a Statistic, a function or one of {listed(STATISTICS, 40)}, but it is {given!r}."
        )
    if higher_is_better not in (None, statistic.higher_is_better):
        raise ValueError(
            f"higher_is_better is for functions. For {statistic.name!r} it is {statistic.higher_is_better}."
        )
    return statistic


def _checked(statistic: Statistic) -> Statistic:
    kind = type(statistic).__name__
    if not hasattr(statistic, "name") or not isinstance(getattr(statistic, "columns", None), tuple | list):
        raise TypeError(f"{kind} needs a name, and the columns that it reads: columns = ('label', 'decision').")
    if not isinstance(statistic, Hashable):
        raise TypeError(f"{kind} cannot be hashed. Declare it with @dataclass(frozen=True).")
    if not statistic.title:
        object.__setattr__(statistic, "title", statistic.name)
    return statistic


def _name_of(function: Callable[..., Any]) -> str:
    name = getattr(function, "__name__", "").strip("_")
    return name if name.isidentifier() else "statistic"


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

    @spelt_out(OneScore, ["groups", "subject_ids"])
    def __init__(
        self,
        comparison: ComparisonName = "gap",
        *,
        higher_is_better: bool | None = None,
        **options: Any,
    ) -> None:
        statistic = mean_score("mean", "mean score", "values", higher_is_better)
        super().__init__(disparity(statistic, comparison, f"score_{comparison}"), **options)
        self._comparison = comparison

    def extra_repr(self) -> str:
        return ", ".join(filter(None, [repr(self._comparison), super().extra_repr()]))

    def update(
        self,
        values: Data,
        groups: Data,
        *,
        covariates: Data = None,
        sample_ids: Data = None,
        subject_ids: Data = None,
        sample_weight: Data = None,
    ) -> None:
        """Add a batch of (N,) `values`. NaN is left out, with a warning. The rest is as for any metric."""
        self._add(
            {
                "values": values,
                "groups": groups,
                "covariates": covariates,
                "sample_ids": sample_ids,
                "subject_ids": subject_ids,
                "sample_weight": sample_weight,
            }
        )
