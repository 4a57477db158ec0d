"""Each metric against the band that counts as fair."""

from collections.abc import Mapping, Sequence

import numpy as np

from torchfair._core.comparison import DEFINITIONS
from torchfair._errors import listed
from torchfair._report.build import Row

Bands = Mapping[str, float | Sequence[float] | None]

_RATE_DIFFERENCES = (
    "accuracy_gap",
    "equal_opportunity_difference",
    "false_positive_rate_difference",
    "equalized_odds_difference",
    "average_odds_difference",
    "statistical_parity_difference",
)
DEFAULT_BANDS = dict.fromkeys(_RATE_DIFFERENCES, (-0.1, 0.1)) | {
    "equalized_odds_score": (0.9, 1.0),
    "disparate_impact": (0.8, 1.2),
}
_ROUNDING = 1e-12  # 0.4 - 0.3 is on the edge of a band of 0.1, not past it


def checked_bands(bands: Bands | None, findings: Sequence[Row]) -> dict[str, tuple[float, float]]:
    """The defaults, changed by `bands`: a pair, one number for a metric that is best at 0, or None for no check."""
    known = {name: definition.higher_is_better for name, definition in DEFINITIONS.items()}
    known |= {finding["metric"]: finding["higher_is_better"] for finding in findings}
    result = dict(DEFAULT_BANDS)
    for metric, band in (bands or {}).items():
        if metric not in known:
            raise ValueError(f"bands names {metric!r}, which is none of {listed(sorted(known), 30)}.")
        if band is None:
            result.pop(metric, None)
            continue
        limits = np.asarray(band, dtype=float).ravel().tolist()
        if len(limits) == 1 and known[metric]:
            raise ValueError(f"{metric!r} is not best at 0, so its band must be (low, high), such as (0.8, 1.25).")
        ends = [-limits[0], *limits] if len(limits) == 1 else limits
        if len(ends) != 2 or not ends[0] <= ends[1]:
            raise ValueError(f"The band of {metric!r} must be (low, high) or a positive number, but it is {band!r}.")
        result[metric] = ends[0], ends[1]
    return result


def judge(finding: Row, interval: Row | None, band: tuple[float, float]) -> Row:
    # The signed parts of the average odds difference can cancel, so it is judged by their size.
    prefix = "size_" if finding["metric"] == "average_odds_difference" else ""
    value = finding["size" if prefix else "value"]
    low, high = (None if interval is None else interval[prefix + end] for end in ("low", "high"))
    verdict, note = _verdict(finding, value, low, high, (band[0] - _ROUNDING, band[1] + _ROUNDING))
    if note is None and interval is not None and low is None:
        note = f"no interval: {interval['reason']}"
    elif note is None and interval is None:
        note = "no interval: the report was saved without one"
    place = {"attribute": finding["attribute"], "metric": finding["metric"]}
    limits = {"low": low, "high": high, "band_low": float(band[0]), "band_high": float(band[1])}
    return place | {"value": value, "verdict": verdict} | limits | {"note": note}


def _verdict(
    finding: Row, value: float, low: float | None, high: float | None, band: tuple[float, float]
) -> tuple[str, str | None]:
    if finding["reason"]:
        return "undefined", finding["reason"]
    if finding["uninformative"]:
        return "undefined", "everyone gets the same decision, which is not evidence of fairness"
    inside = band[0] <= value <= band[1]
    if low is None or high is None:
        return "within" if inside else "outside", None
    if inside:
        certain = band[0] <= low and high <= band[1]
        return "within", None if certain else "too little data to be sure: the interval reaches outside the band"
    if low <= band[1] and high >= band[0]:
        return "inconclusive", "the value is outside the band, but its interval reaches into it"
    return "outside", None
