"""The options of a classifier's metrics."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torchfair._options import (
    MAX_CLASSES,
    ROUNDING,
    SCORE_TYPES,
    Settings,
    check_class_names,
    is_number,
    logit,
    sigmoid,
)
from torchfair._table.values import Value, as_number, plain


@dataclass(frozen=True, kw_only=True)
class ClassificationSettings(Settings):
    pos_label: Any = None
    score_column: int | None = None
    score_type: str = "auto"
    threshold: Any = None
    threshold_logit: Any = None
    favorable_outcome: int = 1
    ignore_index: float | str | None = None
    epsilon: float | None = None
    num_bins: int = 10
    binning: str = "range"
    norm: str = "abs"
    regression_split: Any = None
    num_labels: int | None = None
    num_classes: int | None = None
    class_names: list[Any] | None = None
    average: str | None = "macro"
    score_bins: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("score_type", SCORE_TYPES)
        self._require_choice("favorable_outcome", (0, 1))
        self._require_choice("binning", ("range", "unit", "quantile"))
        self._require_choice("norm", ("abs", "squared", "rmse"))
        self._require_choice("average", ("macro", "worst", None))
        self._require_integer("score_column", 0)
        self._require_integer("num_bins", 1, 1000)
        self._require_integer("num_labels", 1, MAX_CLASSES)
        self._require_integer("num_classes", 2, MAX_CLASSES)
        self._require_integer("score_bins", 2, 2**16)
        check_class_names(self.class_names, [self.classes])
        if self.epsilon is not None and not (is_number(self.epsilon, 0, 1) and self.epsilon > 0):
            raise ValueError(f"epsilon must be a small positive rate or None, but it is {self.epsilon!r}.")
        if not isinstance(self.ignore_index, int | float | str | None):
            raise TypeError(f"ignore_index must be one label, but it is {self.ignore_index!r}.")
        if isinstance(self.pos_label, list | dict):
            raise TypeError(f"pos_label must be one label, but it is {self.pos_label!r}.")
        if self.regression_split not in (None, "mean") and not is_number(self.regression_split):
            raise ValueError(f"regression_split must be 'mean' or a number, but it is {self.regression_split!r}.")
        self._check_thresholds()
        self._refuse_together("num_labels", "num_classes", "pos_label", "regression_split")
        self._refuse_together("num_labels", "num_classes", "score_column", "regression_split")
        self._refuse_together("threshold", "threshold_logit", "regression_split")
        self._refuse_together("score_bins", "regression_split")

    @property
    def classes(self) -> int:
        """How many binary problems the samples pose at once; 0 for the plain binary case."""
        return self.num_labels or self.num_classes or 0

    @property
    def names_of_classes(self) -> list[str]:
        return [str(name) for name in self.class_names or range(self.classes)]

    @property
    def separate_classes(self) -> list[str]:
        """The classes that each get a value of their own."""
        return self.names_of_classes if self.average is None else []

    @cached_property
    def ignored(self) -> float | None:
        """`ignore_index` as labels are stored: text that spells no number becomes NaN."""
        number = as_number(self.ignore_index) if isinstance(self.ignore_index, str) else self.ignore_index
        return math.nan if isinstance(number, str) else number

    @cached_property
    def positive(self) -> Value | None:
        """`pos_label` as labels are stored."""
        return None if self.pos_label is None else as_number(plain(self.pos_label))

    def cut(self, index: int, default: float | str) -> tuple[float, float] | None:
        """Class `index`'s threshold as (probability, logit); None where the best F1 decides it."""
        given = next(value for value in (self.threshold_logit, self.threshold, default) if value is not None)
        if given == "best_f1":
            return None
        value = float(given[index] if isinstance(given, list) else given)
        if self.threshold_logit is None:
            return value, logit(value)
        return sigmoid(value), value

    def _check_thresholds(self) -> None:
        # A best-F1 cut that makes a score of exactly 0 positive lies just below 0, and must be accepted back.
        for option, low, high, meaning in (
            (
                "threshold",
                -2 * ROUNDING,
                1,
                "a probability from 0 to 1 or 'best_f1' (for a logit, use threshold_logit)",
            ),
            ("threshold_logit", -math.inf, math.inf, "a number"),
        ):
            given = getattr(self, option)
            if given is None or (option, given) == ("threshold", "best_f1"):
                continue
            if isinstance(given, list) and len(given) != self.classes:
                raise ValueError(f"{option} has {len(given)} values. Give one, or one for each of num_labels.")
            if not all(is_number(value, low, high) for value in (given if isinstance(given, list) else [given])):
                raise ValueError(f"{option} must be {meaning}, but it is {given!r}.")

    def _refuse_together(self, *options: str) -> None:
        given = [option for option in options if getattr(self, option) is not None]
        if len(given) > 1:
            raise ValueError(f"{given[0]} and {given[1]} cannot be used together. Leave one out.")
