"""The range of each metric that counts as fair, and which metrics are checked."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from torchfair._errors import listed
from torchfair._report.glossary import glossary_of, is_built_in
from torchfair._tasks.catalog import DEFINITIONS

Bands = Mapping[str, float | Sequence[float] | None]

_ROUNDING = 1e-12  # 0.4 - 0.3 is on the edge of a band of 0.1, not past it


class Band(NamedTuple):
    low: float
    high: float

    def holds(self, low: float, high: float) -> bool:
        return self.low - _ROUNDING <= low and high <= self.high + _ROUNDING

    def excludes(self, low: float, high: float) -> bool:
        return high < self.low - _ROUNDING or low > self.high + _ROUNDING


_TEN_POINTS = Band(-0.1, 0.1)
_OF_ERRORS = {
    "accuracy_gap": _TEN_POINTS,
    "equal_opportunity_difference": _TEN_POINTS,
    "false_positive_rate_difference": _TEN_POINTS,
    "equalized_odds_difference": _TEN_POINTS,
    "average_odds_difference": _TEN_POINTS,
    "equalized_odds_score": Band(0.9, 1.0),
}
# A perfect diagnosis fails these wherever prevalence differs.
_OF_PARITY = {"statistical_parity_difference": _TEN_POINTS, "disparate_impact": Band(0.8, 1.2)}


def bands_of(data: Mapping[str, Any], bands: Bands | None) -> dict[tuple[str, str], Band]:
    """The band of each (attribute, metric) that is checked: the defaults, changed by `bands`."""
    given = _given(bands or {}, data["findings"])
    uses_labels = any(e.reads_labels and data["overall"][name] is not None for name, e in glossary_of(data).items())
    wants_parity = not uses_labels or data["metadata"]["options"].get("favorable_outcome") == 0
    result = {}
    for finding in data["findings"]:
        defaults = dict(_OF_ERRORS)
        if wants_parity or finding["signed"]:
            defaults |= _OF_PARITY
        if not is_built_in(finding):
            defaults = {}
        if band := given.get(finding["metric"], defaults.get(finding["metric"])):
            result[finding["attribute"], finding["metric"]] = band
    return result


def _given(bands: Bands, findings: Sequence[Mapping[str, Any]]) -> dict[str, Band | None]:
    higher_is_better = {name: definition.higher_is_better for name, definition in DEFINITIONS.items()}
    higher_is_better |= {finding["metric"]: finding["higher_is_better"] for finding in findings}
    for metric in bands:
        if metric not in higher_is_better:
            raise ValueError(f"bands names {metric!r}, which is none of {listed(sorted(higher_is_better), 30)}.")
    return {metric: _band(metric, band, higher_is_better[metric]) for metric, band in bands.items()}


def _band(metric: str, band: float | Sequence[float] | None, higher_is_better: bool | None) -> Band | None:
    """From a pair, one number for a metric that is best at 0, or None for no check."""
    if band is None:
        return None
    ends = np.asarray(band, dtype=float).ravel().tolist()
    if len(ends) == 1 and higher_is_better:
        raise ValueError(f"{metric!r} is not best at 0, so its band must be (low, high), such as (0.8, 1.25).")
    if len(ends) == 1:
        ends = [-ends[0], ends[0]]
    if len(ends) != 2 or not ends[0] <= ends[1]:
        raise ValueError(f"The band of {metric!r} must be (low, high) or a positive number, but it is {band!r}.")
    return Band(*ends)
