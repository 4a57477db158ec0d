"""Options. Each is declared once, as a field of a `Settings` class; signatures and docstrings are made from that."""

import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal, Self, cast

from torchfair._data.groups.grouping import PER_ATTRIBUTE, Grouping, combinations, is_by_attribute
from torchfair._data.values import identity, require_integer
from torchfair._errors import listed

MAX_CLASSES = 10_000
ROUNDING = 1e-6
"""How far outside [0, 1] float arithmetic may leave a probability."""

SCORE_TYPES = ("auto", "probability", "logit")


def logit(probability: float) -> float:
    if 0 < probability < 1:
        return math.log(probability / (1 - probability))
    if probability >= 1:
        return math.inf
    return -math.inf


def _builtin(value: Any) -> Any:
    """Lists, dicts and Python scalars in place of tuples, arrays and config containers."""
    if isinstance(value, Mapping):
        return {_builtin(key): _builtin(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return value
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return [_builtin(item) for item in value]


def _describe(value: Any) -> str:
    return getattr(value, "__qualname__", type(value).__name__) if callable(value) else str(value)


class Scope:
    """The metrics whose result an option can change: those that use a column, statistic or metric of these names."""

    def __init__(self, title: str, *names: str, needs: Collection[str] = ()) -> None:
        """They must also use all of `needs`."""
        self.title, self.names, self.needs = title, frozenset(names), frozenset(needs)

    def covers(self, uses: Collection[str]) -> bool:
        return not self.names.isdisjoint(uses) and self.needs.issubset(uses)


GROUPS = Scope("metrics that compare groups", "groups")
REPORTS = Scope("reports")


def option(
    default: Any,
    description: str,
    *,
    accepts: Any = None,
    only_for: Scope | None = None,
    in_compute: bool = False,
    same_in: Collection[Literal["runs", "models"]] = (),
) -> Any:
    """A field of `Settings`.

    Args:
        default: The value when it is left out.
        description: What `help()` and editors show.
        accepts: The type that users may pass, where that is not the field's own annotation.
        only_for: Other metrics neither offer nor take it. A report takes every option.
        in_compute: It leaves what `update` stores as it is, so metrics that differ in it can share a state.
        same_in: It changes what a contrast means, so it must agree between "runs" that are combined, or between
            "models" that are paired.
    """
    metadata = {"description": description, "accepts": accepts, "only_for": only_for}
    metadata |= {"in_compute": in_compute, "same_in": same_in}
    return field(default=default, metadata=metadata)


_GroupNames = Sequence[str] | dict[int, str]
_ABOUT_THE_ANSWER = ("intersectional", "metrics", "primary", "undefined")  # and not about how samples are read


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of every task."""

    average = cast("str | None", "macro")  # over classes; a task that has some makes it an option

    intersectional: Any = option(
        False,
        "Add a row for the combination of all attributes, or for each of [('sex', 'race')].",
        accepts=bool | Sequence[Sequence[str]],
        only_for=REPORTS,
    )
    metrics: Any = option(
        None,
        "Limit the report, and its work, to these columns: names such as 'auc_gap', or `Disparity`s.",
        accepts=Sequence[Any] | None,
        only_for=REPORTS,
    )
    primary: Any = option(
        None,
        "The statistics that findings and the default checks rest on, in place of the task's own.",
        accepts=Sequence[Any] | None,
        only_for=REPORTS,
    )
    num_groups: Any = option(
        None,
        "Declares the codes 0 to num_groups - 1; -1 is missing. This and the next five options stand alone, for all"
        " attributes, or as a dict by attribute.",
        accepts=int | dict[str, int] | None,
        only_for=GROUPS,
    )
    group_names: Any = option(
        None,
        "Declares the groups by name: a list in the order of their codes, or a dict from code to name.",
        accepts=_GroupNames | dict[str, _GroupNames] | None,
        only_for=GROUPS,
    )
    bins: Any = option(
        None,
        "Cuts a measure into groups: at cut points such as [40, 60], or into this many quantiles.",
        accepts=int | Sequence[float] | dict[str, int | Sequence[float]] | None,
        only_for=GROUPS,
    )
    privileged: Any = option(
        None,
        "A group, a list of groups or a predicate. Signed metrics compare everyone else with them.",
        only_for=GROUPS,
        same_in=["runs"],
    )
    min_group_size: Any = option(
        None,
        "Smaller groups are listed but not compared, and show only their size.",
        accepts=int | dict[str, int] | None,
        only_for=GROUPS,
        in_compute=True,
    )
    missing: Any = option(
        None,
        "Values that mean 'not recorded', beside None, NaN and blank text. With [], -1 is a group.",
        only_for=GROUPS,
    )
    weighting: Literal["sample", "subject"] = option(
        "sample",
        "What counts once: each 'sample', or each 'subject' of subject_ids, however many samples they have.",
        only_for=Scope("metrics that take subject_ids", "subject_ids"),
        same_in=["runs"],
    )
    undefined: str = option(
        "nan",
        "What an undefined result does: 'nan' gives NaN with the reason, and 'raise' a ValueError.",
        accepts=Literal["nan", "raise"],
    )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        cls.require_offered(options)
        return cls(**_builtin(options))

    @classmethod
    def offered(cls, uses: Collection[str] | None = None) -> list[Field[Any]]:
        """The options of a metric that `uses` these columns, statistics and metrics. With None, all options."""
        if uses is None:
            return list(fields(cls))
        scopes = ((each, each.metadata["only_for"]) for each in fields(cls))
        return [each for each, scope in scopes if scope is None or scope.covers(uses)]

    @classmethod
    def require_offered(
        cls, options: Iterable[str], uses: Collection[str] | None = None, metric: str = "this kind of metric"
    ) -> None:
        offered = [each.name for each in cls.offered(uses)]
        for name in options:
            if name in offered:
                continue
            if name in cls.__dataclass_fields__:
                scope = cls.__dataclass_fields__[name].metadata["only_for"]
                raise TypeError(f"{name} cannot change {metric}: it is only for {scope.title}. Leave it out.")
            close = get_close_matches(name, offered, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The options are {', '.join(offered)}."
            raise TypeError(f"There is no option {name!r} for {metric}. {hint}")

    @classmethod
    def same_in(cls, others: Literal["runs", "models"]) -> list[str]:
        """The options that must agree. Where the data settle one, a cohort's metadata have the value used."""
        return [each.name for each in fields(cls) if others in each.metadata["same_in"]]

    @property
    def read_in_compute(self) -> set[str]:
        """The options that leave the rows of a state as they are."""
        return {each.name for each in fields(self) if each.metadata["in_compute"]}

    def __post_init__(self) -> None:
        self._require_choice("weighting", ("sample", "subject"))
        self._require_choice("undefined", ("nan", "raise"))
        combinations(self.intersectional, [])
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
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _ABOUT_THE_ANSWER}
        changed = {name: value for name, value in values.items() if value != getattr(type(self), name)}
        return json.loads(json.dumps(changed, default=_describe), parse_constant=str)

    @property
    def separate_classes(self) -> list[str]:
        """The classes that each get a value of their own."""
        return []

    def has_predicate(self) -> bool:
        """Whether `privileged` is a function for any attribute."""
        return any(map(callable, self._by_attribute.get("privileged", {"": self.privileged}).values()))

    def _require_choice(self, option: str, choices: tuple[Any, ...]) -> None:
        if getattr(self, option) not in choices:
            raise ValueError(f"{option} must be one of {listed(choices)}, but it is {getattr(self, option)!r}.")

    def _require_integer(self, option: str, low: int, high: int | None = None) -> None:
        if getattr(self, option) is not None:
            require_integer(option, getattr(self, option), low, high)


def is_number(value: Any, low: float = -math.inf, high: float = math.inf) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high


def check_class_names(names: Any, counts: Iterable[int]) -> None:
    if names is None:
        return
    if not isinstance(names, list) or len(set(map(identity, names))) < len(names):
        raise ValueError(f"class_names must be a list of different names, but it is {names!r}.")
    if len(names) not in counts:
        raise ValueError(
            f"class_names has {len(names)} names. Set num_classes or num_labels, and name each class once."
        )


def sigmoid(value: float) -> float:
    if value < -700:
        return math.exp(value)
    return 1 / (1 + math.exp(-value))
