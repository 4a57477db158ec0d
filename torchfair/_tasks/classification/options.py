"""The options of a classifier's metrics."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from torchfair._data.values import Value, as_list, as_number, identity, plain
from torchfair._options import (
    GROUPS,
    MAX_CLASSES,
    ROUNDING,
    SCORE_TYPES,
    Scope,
    Settings,
    check_class_names,
    is_number,
    logit,
    option,
    sigmoid,
)
from torchfair._tasks.classification.thresholds import OperatingPoint, operating_point
from torchfair._tasks.score_types import PROBABILITY_RANGE

_DECISIONS = Scope("metrics that make decisions", "decision")
_CALIBRATION = Scope("the calibration error", "ece")
_ASYMMETRIC = Scope(
    "rates that tell positive from negative",
    *("tpr", "tnr", "fpr", "fnr", "precision", "npv", "f1", "selection_rate", "theil_index", "net_benefit"),
)
_ANSWERS = {"no": 0, "yes": 1}
_GivenThreshold = float | Literal["best_f1", "youden"] | dict[Any, Any]


class Threshold(NamedTuple):
    """Scores above it are positive."""

    value: float  # a probability; or on the scores' own scale, if they are neither probabilities nor logits
    logit: float  # NaN on such a scale

    @classmethod
    def on_scale(cls, score: float, score_type: str) -> "Threshold":
        if score_type == "logit":
            return cls(sigmoid(score), score)
        if score_type == "probability":
            return cls(score, logit(score))
        return cls(score, math.nan)


@dataclass(frozen=True, kw_only=True)
class ClassificationSettings(Settings):
    pos_label: Any = option(
        None,
        "The positive class, against the rest. `preds` are its scores, or predicted classes.",
        accepts=int | float | str | None,
        same_in=["runs"],
    )
    score_column: int | None = option(
        None, "The positive class's column of a matrix. By default columns are in sorted class order."
    )
    score_type: str = option(
        "auto",
        "'probability', 'logit', or 'raw' for any other scale. 'auto' reads it from all the data, and gives no "
        "number that depends on it where that is unclear.",
        accepts=Literal["auto", "probability", "logit", "raw"],
    )
    threshold: Any = option(
        None,
        "A score above it is positive. A probability (or a raw score), 'best_f1', 'youden', {'sensitivity': 0.9}, "
        "{'specificity': 0.95} or {'selection_rate': 0.1}; or a list with one for each label. By default 'best_f1' "
        "where labels are used, and otherwise 0.5.",
        accepts=_GivenThreshold | Sequence[_GivenThreshold] | None,
        only_for=_DECISIONS,
        in_compute=True,
    )
    threshold_logit: Any = option(
        None,
        "The threshold as a logit.",
        accepts=float | dict[Any, Any] | Sequence[float | dict[Any, Any]] | None,
        only_for=_DECISIONS,
        in_compute=True,
    )
    threshold_by: str | None = option(
        None,
        "An attribute whose groups each have their own threshold. `threshold` is then a rule, which is applied in "
        "each group, or a dict by group such as {'F': 0.25, 'M': 0.4}.",
        only_for=Scope("metrics that compare the decisions of groups", "decision", needs=["groups"]),
        in_compute=True,
        same_in=["runs"],
    )
    favorable_outcome: int = option(
        1,
        "0 makes the negative class the favourable one. Rates and counts then call it positive.",
        only_for=_ASYMMETRIC,
        in_compute=True,
        same_in=["runs", "models"],
    )
    ignore_index: Any = option(
        None,
        "A label, or a list of labels, whose samples are left out. It may be NaN or text.",
        accepts=int | float | str | Sequence[int | float | str] | None,
    )
    epsilon: float | None = option(
        None,
        "Stands in for a privileged rate of 0 in disparate impact.",
        only_for=Scope("disparate impact", "disparate_impact"),
        in_compute=True,
    )
    num_bins: int = option(10, "The number of bins of the calibration error.", only_for=_CALIBRATION, in_compute=True)
    binning: str = option(
        "range",
        "They span each group's own scores ('range'), [0, 1] ('unit') or equal counts ('quantile').",
        accepts=Literal["range", "unit", "quantile"],
        only_for=_CALIBRATION,
        in_compute=True,
    )
    norm: str = option(
        "abs",
        "How the calibration error adds its bins up: 'abs', 'squared' or 'rmse'.",
        accepts=Literal["abs", "squared", "rmse"],
        only_for=_CALIBRATION,
        in_compute=True,
    )
    regression_split: Any = option(
        None,
        "A number, or 'mean' of the target. Values above it are positive, in `preds` and `target`.",
        accepts=float | Literal["mean"] | None,
    )
    num_labels: int | None = option(None, "`preds` and `target` have this many columns, each a problem of its own.")
    num_classes: int | None = option(None, "Each of this many classes is compared with the rest.")
    class_names: list[Any] | None = option(None, "The names of the labels or classes.", accepts=Sequence[str] | None)
    average: str | None = option(
        "macro",
        "Over labels or classes: 'macro', 'worst', or None for a value each.",
        accepts=Literal["macro", "worst"] | None,
        only_for=GROUPS,
        in_compute=True,
    )
    score_bins: int | None = option(
        None, "Keep counts in this many bins of the score, such as 4096, for constant memory."
    )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """With `threshold_by`, a Series of thresholds is by group. As a list it would pass for one by label."""
        by_group = {
            name: options[name].to_dict()
            for name in ("threshold", "threshold_logit")
            if options.get("threshold_by") is not None and hasattr(options.get(name), "to_dict")
        }
        return super().of({**options, **by_group})

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("score_type", (*SCORE_TYPES, "raw"))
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
        if not all(isinstance(label, int | float | str) for label in as_list(self.ignore_index)):
            raise TypeError(f"ignore_index must be a label or a list of labels, but it is {self.ignore_index!r}.")
        if isinstance(self.pos_label, list | dict):
            raise TypeError(f"pos_label must be one label, but it is {self.pos_label!r}.")
        if self.regression_split not in (None, "mean") and not is_number(self.regression_split):
            raise ValueError(f"regression_split must be 'mean' or a number, but it is {self.regression_split!r}.")
        self._check_thresholds()
        self._refuse_together("num_classes", "pos_label", "regression_split")
        self._refuse_together("num_labels", "num_classes", "score_column", "regression_split")
        self._refuse_together("threshold", "threshold_logit", "regression_split")
        self._refuse_together("threshold_by", "regression_split")
        self._refuse_together("score_bins", "regression_split")
        if self.score_type == "raw" and (self.threshold_logit is not None or self.score_bins is not None):
            raise ValueError("score_type='raw' has no logits, so it takes neither threshold_logit nor score_bins.")

    @cached_property
    def classes(self) -> int:
        """How many binary problems the samples pose at once; 0 for the plain binary case."""
        return self.num_labels or self.num_classes or 0

    @cached_property
    def names_of_classes(self) -> list[str]:
        return [str(name) for name in self.class_names or range(self.classes)]

    @property
    def separate_classes(self) -> list[str]:
        """The classes that each get a value of their own."""
        if self.average is None:
            return self.names_of_classes
        return []

    @cached_property
    def ignored(self) -> tuple[float, ...]:
        """`ignore_index` as labels are stored: text that spells no number becomes NaN."""
        numbers = map(as_number, as_list(self.ignore_index))
        return tuple(math.nan if isinstance(number, str) else number for number in numbers)

    @cached_property
    def ignored_texts(self) -> set[str]:
        """The identities of the labels in `ignore_index` that spell no number."""
        return {identity(label) for label in as_list(self.ignore_index) if isinstance(as_number(label), str)}

    @cached_property
    def positive(self) -> Value | None:
        """`pos_label` as labels are stored."""
        if self.pos_label is None:
            return None
        return self.as_label(plain(self.pos_label))

    def as_label(self, value: Value) -> Value:
        """Text that spells a number is that number. In a column for each label, so are "yes" and "no"."""
        if self.num_labels and identity(value) in _ANSWERS:
            return _ANSWERS[identity(value)]
        return as_number(value)

    @property
    def has_threshold(self) -> bool:
        return self.threshold is not None or self.threshold_logit is not None

    @cached_property
    def rules(self) -> list[OperatingPoint]:
        """Those of the thresholds that are chosen on the data."""
        return list(filter(None, map(operating_point, self._entries(self.threshold))))

    @cached_property
    def named_attributes(self) -> frozenset[str]:
        return super().named_attributes.union(as_list(self.threshold_by))

    @property
    def fixed_thresholds(self) -> list[Threshold]:
        """Those given as numbers, for any class and group."""
        return [each for each in map(self._read, self._entries(self._given)) if isinstance(each, Threshold)]

    def threshold_of(self, index: int, group: str = "") -> Threshold | OperatingPoint | None:
        """Class `index`'s threshold in a group of `threshold_by`, or the rule that chooses it. None if it has none."""
        given = self._given
        if isinstance(given, list):
            given = given[index]
        if self._is_by_group(given):
            given = {_group_key(name): each for name, each in given.items()}.get(identity(group))
        if isinstance(given, list):
            given = given[index]
        return self._read(given)

    @property
    def _given(self) -> Any:
        return self.threshold if self.threshold_logit is None else self.threshold_logit

    def _is_by_group(self, given: Any) -> bool:
        """A dict that spells a rule is that rule."""
        if self.threshold_by is None or not isinstance(given, dict):
            return False
        return self.threshold_logit is not None or operating_point(given) is None

    def _entries(self, option: Any) -> list[Any]:
        """Every number and rule in an option, which may be a list by label, a dict by group, or one of the other."""
        entries = []
        for given in as_list(option):
            if self._is_by_group(given):
                entries += [entry for of_group in given.values() for entry in as_list(of_group)]
            else:
                entries.append(given)
        return entries

    def _read(self, given: Any) -> Threshold | OperatingPoint | None:
        if not is_number(given):
            return operating_point(given)
        if self.threshold_logit is not None:
            return Threshold.on_scale(float(given), "logit")
        return Threshold.on_scale(float(given), "raw" if self.score_type == "raw" else "probability")

    def require_a_threshold_for_each_class(self) -> None:
        for name in ("threshold", "threshold_logit"):
            option = getattr(self, name)
            of_groups = [each for given in as_list(option) if self._is_by_group(given) for each in given.values()]
            for given in (option, *of_groups):
                if isinstance(given, list) and len(given) != self.classes:
                    hint = " Thresholds by group are a dict: {'F': 0.25, 'M': 0.4}." if self.threshold_by else ""
                    raise ValueError(f"{name} has {len(given)} values. Give one, or one for each of num_labels.{hint}")

    def _check_thresholds(self) -> None:
        if not isinstance(self.threshold_by, str | None):
            raise TypeError(f"threshold_by must be the name of one attribute, but it is {self.threshold_by!r}.")
        for given in filter(self._is_by_group, as_list(self._given)):
            if len(set(map(_group_key, given))) < len(given):
                raise ValueError(f"The thresholds name a group twice, in two spellings: {given!r}.")
        if self.classes:  # otherwise column names may still say how many labels there are
            self.require_a_threshold_for_each_class()
        # A report has None for a label that had no threshold, and its thresholds must be accepted back.
        if not all(value is None or is_number(value) for value in self._entries(self.threshold_logit)):
            raise ValueError(f"threshold_logit must be a number, but it is {self.threshold_logit!r}.")
        if not all(map(self._is_threshold, self._entries(self.threshold))):
            raise ValueError(
                "threshold must be a probability from 0 to 1, 'best_f1', 'youden', or a share above 0 as in "
                "{'sensitivity': 0.9}, {'specificity': 0.95} or {'selection_rate': 0.1}, but it is "
                f"{self.threshold!r}. For a logit, use threshold_logit; for another scale, pass score_type='raw'; "
                "for a dict by group, name the attribute in threshold_by."
            )

    def _is_threshold(self, value: Any) -> bool:
        if value is None or operating_point(value):
            return True
        if self.score_type == "raw":
            return is_number(value)
        # A chosen threshold lies outside [0, 1] if it makes a score of exactly 0 positive, or one of 1.01 negative.
        return is_number(value, PROBABILITY_RANGE[0] - 2 * ROUNDING, PROBABILITY_RANGE[1])

    def _refuse_together(self, *options: str) -> None:
        given = [name for name in options if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{given[0]} and {given[1]} cannot be used together. Leave one out.")


def _group_key(name: Any) -> str:
    """Equal for a key of a dict and the group that it names. A boolean's group is called "True", not 1."""
    return identity(str(name) if isinstance(name, bool) else plain(name))
