"""The options that say what an attribute's groups are, checked and resolved for each attribute."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import inf, isfinite, nextafter
from typing import Any, NamedTuple

from torchfair._data.values import Value, as_list, as_number, identity, plain, require_integer
from torchfair._errors import listed

MAX_GROUPS = 10_000
_PRINTED_CODE = re.compile(r"-1|-?(0|[1-9][0-9]*)\.0")  # as a column of floats is saved
_NUMBER = r"(\d+(?:\.\d+)?)"
_ABOVE = re.compile(rf"(?:>=?|≥) ?{_NUMBER}|{_NUMBER} ?\+")
_BELOW, _AT_MOST = re.compile(rf"< ?{_NUMBER}"), re.compile(rf"(?:<=|≤) ?{_NUMBER}")
_YEARS, _DICOM_AGE = re.compile(rf"{_NUMBER} ?(?:y|yrs?|years?)"), re.compile(r"(\d{3})([DWM])")
_IN_A_YEAR = {"D": 365.25, "W": 365.25 / 7, "M": 12}
PER_ATTRIBUTE = ("num_groups", "group_names", "bins", "privileged", "min_group_size", "missing")


def is_by_attribute(option: str, value: Any) -> bool:
    """Whether an option is a dict by attribute. `group_names={1: "M"}` is not: it names codes."""
    if not isinstance(value, Mapping):
        return False
    return option != "group_names" or all(isinstance(names, list | Mapping) for names in value.values())


def combinations(intersectional: Any, attributes: list[str]) -> list[list[str]]:
    """The attributes of each combination that the option asks for."""
    if isinstance(intersectional, int | None):
        return [attributes] if intersectional and len(attributes) > 1 else []
    chosen = as_list(intersectional)
    if chosen and all(isinstance(name, str) for name in chosen):
        chosen = [chosen]
    if not all(map(_is_combination, chosen)):
        raise ValueError(
            "intersectional must be True, False, or combinations of two or more attributes such as "
            f"[('sex', 'race')], but it is {intersectional!r}."
        )
    if attributes and (unknown := sorted({name for names in chosen for name in names} - set(attributes))):
        raise ValueError(f"intersectional names {listed(unknown)}, but groups holds {listed(attributes)}.")
    return [list(names) for names in dict.fromkeys(map(tuple, chosen))]


def _is_combination(names: Any) -> bool:
    are_names = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return are_names and len(set(names)) == len(names) > 1


def bin_names(cut_points: list[float]) -> list[str]:
    """`<40`, `40-60`, `>=60`, with as many digits as it takes to tell the cut points apart."""
    for digits in (6, 17):
        shown = [str(plain(float(f"{point:.{digits}g}") if point % 1 else point)) for point in cut_points]
        if len(set(shown)) == len(shown):
            break
    return [f"<{shown[0]}", *(f"{low}-{high}" for low, high in pairwise(shown)), f">={shown[-1]}"]


@dataclass(frozen=True)
class Grouping:
    """How one attribute's values become groups."""

    names: Mapping[int, str] | None  # declared groups, by code
    named: bool  # the names are the user's, not the codes spelled out
    bins: list[float] | int | None
    privileged: frozenset[str] | Callable[[Any], Any] | None  # identities, or a predicate
    min_size: int
    missing: tuple[Value, ...]
    sized: bool  # min_group_size was given, so small groups are expected
    keeps_minus_one: bool  # missing=[] says that no number stands for a missing value

    @classmethod
    def of(
        cls,
        num_groups: Any = None,
        group_names: Any = None,
        bins: Any = None,
        privileged: Any = None,
        min_group_size: Any = None,
        missing: Any = None,
    ) -> "Grouping":
        names = _declared_names(num_groups, group_names)
        if bins is not None and names is not None:
            raise ValueError(
                "An attribute takes either bins or declared groups (num_groups, group_names), not both. "
                "With several attributes, give each option as a dict by attribute: bins={'age': [40, 60]}."
            )
        bins = _checked_bins(bins)
        absent = list(map(plain, as_list(missing)))
        if names:  # a declared group that is marked missing is so by its name and by its code
            marked = set(map(identity, absent))
            dropped = {code: name for code, name in names.items() if {identity(code), identity(name)} & marked}
            names = {code: name for code, name in names.items() if code not in dropped}
            absent += [*dropped, *dropped.values()]
        return cls(
            names=names,
            named=group_names is not None,
            bins=bins,
            privileged=_checked_privileged(privileged, names, bins),
            min_size=1 if min_group_size is None else require_integer("min_group_size", min_group_size, 0),
            missing=tuple(absent),
            sized=min_group_size is not None,
            keeps_minus_one=missing == [],
        )

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The numbers that mean "not recorded", apart from NaN and -1."""
        return [number for number in map(as_number, self.missing) if not isinstance(number, str)]

    @cached_property
    def numeric_names(self) -> dict[float, int]:
        """The code of each declared name that is a number, such as a year, since a tensor may hold the names."""
        numbers = {as_number(name): code for code, name in (self.names or {}).items() if self.named}
        return {number: code for number, code in numbers.items() if not isinstance(number, str)}

    @cached_property
    def positions(self) -> dict[Value, int]:
        """Each declared group's position, by its code or its numeric name. The missing value comes last."""
        by_code: dict[Value, int] = {code: index for index, code in enumerate(self.names or {})}
        by_name: dict[Value, int] = {number: by_code[code] for number, code in self.numeric_names.items()}
        return by_name | by_code | {"": len(by_code)}

    @cached_property
    def _missing_identities(self) -> set[str]:
        return set(map(identity, self.missing))

    @cached_property
    def _code_of_name(self) -> dict[str, int]:
        return {identity(name): code for code, name in (self.names or {}).items()}

    def translate(self, value: Value) -> Value:
        """What a value typed on the host is stored as: a declared name as its code, a missing value as ""."""
        if identity(value) in self._missing_identities:
            return ""
        if not isinstance(value, str):
            return value
        if identity(value) in self._code_of_name:
            return self._code_of_name[identity(value)]
        if self.bins is not None and (years := age_in_years(value)) is not None:
            return years
        if isinstance(self.bins, list) and not callable(self.privileged):
            return _in_outer_bin(value, self.bins)
        numeric = self.names is not None or self.bins is not None or callable(self.privileged)
        if numeric or _PRINTED_CODE.fullmatch(value):
            return as_number(value)
        return value


def age_in_years(text: str) -> Value | None:
    """What an age with its unit says: "45 years", or DICOM's "045Y" and "006M"."""
    if found := _YEARS.fullmatch(identity(text)):
        return as_number(found[1])
    if found := _DICOM_AGE.fullmatch(text):
        return plain(int(found[1]) / _IN_A_YEAR[found[2]])
    return None


class OpenEnd(NamedTuple):
    """A number that is known only to lie beyond a bound, as ages over 89 are in de-identified data."""

    bound: float
    above: bool


def open_end(text: str) -> OpenEnd | None:
    """What text such as ">89", "90+" or "<1" says."""
    text = identity(text)
    if found := _ABOVE.fullmatch(text):
        return OpenEnd(float(found[1] or found[2]), True)
    if found := _BELOW.fullmatch(text):
        return OpenEnd(nextafter(float(found[1]), -inf), False)
    if found := _AT_MOST.fullmatch(text):
        return OpenEnd(float(found[1]), False)
    return None


def _in_outer_bin(text: str, cut_points: list[float]) -> Value:
    """The number that text spells; or for an open end whose bin is certain, a number in that bin."""
    end = open_end(text)
    if end is None:
        return as_number(text)
    if end.above and end.bound >= cut_points[-1]:
        return plain(end.bound)
    if not end.above and 0 <= end.bound < cut_points[0]:
        return cut_points[0] / 2
    return text


def _declared_names(num_groups: Any, group_names: Any) -> dict[int, str] | None:
    if num_groups is not None:
        require_integer("num_groups", num_groups, 1, MAX_GROUPS)
    if group_names is None and num_groups is None:
        return None
    if group_names is None:
        return {code: str(code) for code in range(num_groups)}
    if not isinstance(group_names, list | Mapping):
        raise TypeError(f"group_names must be a list of names or a dict from code to name, but it is {group_names!r}.")
    names = {}
    for code, name in group_names.items() if isinstance(group_names, Mapping) else enumerate(group_names):
        number = as_number(plain(code))
        if not isinstance(number, int):
            raise ValueError(
                f"The keys of group_names must be whole-number codes, as in {{1: 'M'}}, but one is {code!r}."
            )
        names[number] = str(name if isinstance(name, bool) else plain(name))
    if num_groups is not None and num_groups != len(names):
        raise ValueError(f"num_groups is {num_groups} but group_names has {len(names)} names. Name each group once.")
    require_integer("The number of group_names", len(names), 1, MAX_GROUPS)
    if "" in names.values() or len(set(map(identity, names.values()))) < len(names):
        raise ValueError(
            f"group_names must not be blank or repeat in any letter case, but they are {listed(names.values())}."
        )
    if any(as_number(name) in names and as_number(name) != code for code, name in names.items()):
        raise ValueError(
            f"group_names {listed(names.values())} are also codes of other groups, so a value could be either. "
            "Give a dict from each code to its name, as in {1: '1', 2: '2'}."
        )
    return names


def _checked_bins(bins: Any) -> list[float] | int | None:
    if bins is None:
        return None
    if isinstance(bins, int):
        return require_integer("bins", bins, 2, MAX_GROUPS)
    if isinstance(bins, list) and 0 < len(bins) < MAX_GROUPS:
        finite = all(isinstance(point, int | float) and isfinite(point) for point in bins)
        if finite and all(low < high for low, high in pairwise(bins)):
            return bins
    raise ValueError(
        f"bins must be a number of quantiles, or finite cut points in increasing order such as [40, 60], "
        f"but it is {bins!r:.80}. The outer bins are open, so they need no cut point."
    )


def _checked_privileged(
    privileged: Any, names: Mapping[int, str] | None, bins: list[float] | int | None
) -> frozenset[str] | Callable[[Any], Any] | None:
    if privileged is None or callable(privileged):
        return privileged
    values = list(map(plain, as_list(privileged)))
    if not values or "" in values:
        raise ValueError(f"privileged must be a group, a list of groups or a predicate, but it is {privileged!r}.")
    if bins is not None and not all(isinstance(value, str) for value in values):
        raise ValueError("With bins, privileged must name bins, such as '40-60', or be a predicate on the value.")
    known = None
    if names:
        known = list(names.values())
        values = [names.get(value, value) for value in values]  # type: ignore[arg-type]
    elif isinstance(bins, list):
        known = bin_names(bins)
    chosen = frozenset(map(identity, values))
    if known and not chosen < set(map(identity, known)):
        raise ValueError(f"privileged={privileged!r} must be some, but not all, of the groups {listed(known)}.")
    return chosen
