"""Options after checking: one frozen object that a class, its function and a report all read."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Self

from torchfair._errors import listed
from torchfair._inputs.grouping import PER_ATTRIBUTE, Grouping, is_by_attribute, require_integer
from torchfair._inputs.values import Value, as_number, identity, plain

MAX_CLASSES = 10_000
ROUNDING = 1e-6
"""How far outside [0, 1] float arithmetic may leave a probability."""

WITH_LABELS = "best_f1"
WITHOUT_LABELS = 0.5
"""The default thresholds of statistics that do, and do not, compare with labels."""

_SCORE_TYPES = ("auto", "probability", "logit")


def logit(probability: float) -> float:
    if 0 < probability < 1:
        return math.log(probability / (1 - probability))
    return math.inf if probability >= 1 else -math.inf


def _builtin(value: Any) -> Any:
    """Lists, dicts and Python scalars in place of tuples, arrays and config containers."""
    if isinstance(value, Mapping):
        return {_builtin(key): _builtin(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return value
    return [_builtin(item) for item in (sorted(value, key=str) if isinstance(value, set | frozenset) else value)]


def _describe(value: Any) -> str:
    return getattr(value, "__qualname__", type(value).__name__) if callable(value) else str(value)


@dataclass(frozen=True, kw_only=True)
class Settings:
    num_groups: Any = None
    group_names: Any = None
    bins: Any = None
    privileged: Any = None
    min_group_size: Any = None
    missing: Any = None
    undefined: str = "nan"

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                close = get_close_matches(name, known, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"The options are {', '.join(known)}."
                raise TypeError(f"There is no option {name!r} for this kind of metric. {hint}")
        return cls(**_builtin(options))

    def __post_init__(self) -> None:
        self._require_choice("undefined", ("nan", "raise"))
        for attribute in self.named_attributes or [""]:
            self.grouping(attribute)

    @cached_property
    def _by_attribute(self) -> dict[str, dict[str, Any]]:
        options = {name: getattr(self, name) for name in PER_ATTRIBUTE}
        return {
            name: {str(attribute): item for attribute, item in value.items()}
            for name, value in options.items()
            if is_by_attribute(name, value)
        }

    @cached_property
    def named_attributes(self) -> frozenset[str]:
        """The attributes that a dict option mentions."""
        return frozenset(attribute for values in self._by_attribute.values() for attribute in values)

    @cached_property
    def _groupings(self) -> dict[str, Grouping]:
        return {}

    def grouping(self, attribute: str) -> Grouping:
        if attribute not in self._groupings:
            by_attribute = self._by_attribute
            self._groupings[attribute] = Grouping.of(
                **{
                    name: by_attribute[name].get(attribute) if name in by_attribute else getattr(self, name)
                    for name in PER_ATTRIBUTE
                }
            )
        return self._groupings[attribute]

    def chosen(self) -> dict[str, Any]:
        """The options that differ from their defaults, as JSON values. New options therefore leave it unchanged."""
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "undefined"}
        changed = {name: value for name, value in values.items() if value != getattr(type(self), name)}
        return json.loads(json.dumps(changed, default=_describe), parse_constant=str)

    def _require_choice(self, option: str, choices: tuple[Any, ...]) -> None:
        if getattr(self, option) not in choices:
            raise ValueError(f"{option} must be one of {listed(choices)}, but it is {getattr(self, option)!r}.")

    def _require_integer(self, option: str, low: int, high: int | None = None) -> None:
        if getattr(self, option) is not None:
            require_integer(option, getattr(self, option), low, high)


def _is_number(value: Any, low: float = -math.inf, high: float = math.inf) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high


def _check_class_names(names: Any, counts: Iterable[int]) -> None:
    if names is None:
        return
    if not isinstance(names, list) or len(set(map(identity, names))) < len(names):
        raise ValueError(f"class_names must be a list of different names, but it is {names!r}.")
    if len(names) not in counts:
        raise ValueError(
            f"class_names has {len(names)} names. Set num_classes or num_labels, and name each class once."
        )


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
        self._require_choice("score_type", _SCORE_TYPES)
        self._require_choice("favorable_outcome", (0, 1))
        self._require_choice("binning", ("range", "unit", "quantile"))
        self._require_choice("norm", ("abs", "squared", "rmse"))
        self._require_choice("average", ("macro", "worst", None))
        self._require_integer("score_column", 0)
        self._require_integer("num_bins", 1, 1000)
        self._require_integer("num_labels", 1, MAX_CLASSES)
        self._require_integer("num_classes", 2, MAX_CLASSES)
        self._require_integer("score_bins", 2, 2**16)
        _check_class_names(self.class_names, [self.classes])
        if self.epsilon is not None and not (_is_number(self.epsilon, 0, 1) and self.epsilon > 0):
            raise ValueError(f"epsilon must be a small positive rate or None, but it is {self.epsilon!r}.")
        if not isinstance(self.ignore_index, int | float | str | None):
            raise TypeError(f"ignore_index must be one label, but it is {self.ignore_index!r}.")
        if isinstance(self.pos_label, list | dict):
            raise TypeError(f"pos_label must be one label, but it is {self.pos_label!r}.")
        if self.regression_split not in (None, "mean") and not _is_number(self.regression_split):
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
            if not all(_is_number(value, low, high) for value in (given if isinstance(given, list) else [given])):
                raise ValueError(f"{option} must be {meaning}, but it is {given!r}.")

    def _refuse_together(self, *options: str) -> None:
        given = [option for option in options if getattr(self, option) is not None]
        if len(given) > 1:
            raise ValueError(f"{given[0]} and {given[1]} cannot be used together. Leave one out.")


def sigmoid(value: float) -> float:
    return 1 / (1 + math.exp(-value)) if value > -700 else math.exp(value)


@dataclass(frozen=True, kw_only=True)
class SegmentationSettings(Settings):
    num_classes: int | None = None
    class_names: list[Any] | None = None
    label: int | None = None
    score_type: str = "auto"
    mask_threshold: float = 0.5
    include_background: bool = False
    multilabel: bool = False
    spatial_dims: int | None = None
    empty_score: float = 1.0
    ignore_index: int | None = None
    variant: str = "std"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("score_type", _SCORE_TYPES)
        self._require_choice("variant", ("std", "fairseg"))
        self._require_choice("include_background", (False, True))
        self._require_choice("multilabel", (False, True))
        self._require_integer("num_classes", 1, MAX_CLASSES)
        self._require_integer("label", 0, self.num_classes - 1 if self.num_classes else None)
        self._require_integer("spatial_dims", 1)
        self._require_integer("ignore_index", -(2**31))
        if self.num_classes:  # the background's name may be left out
            _check_class_names(self.class_names, [self.num_classes, self.num_classes - (not self.counts_class_0)])
        if not (_is_number(self.mask_threshold, 0, 1) and self.mask_threshold > 0):
            raise ValueError(f"mask_threshold must be a probability above 0, but it is {self.mask_threshold!r}.")
        if not _is_number(self.empty_score, 0, 1) and self.empty_score == self.empty_score:
            raise ValueError(f"empty_score must be from 0 to 1, or float('nan'), but it is {self.empty_score!r}.")

    @property
    def counts_class_0(self) -> bool:
        return self.include_background or self.multilabel
