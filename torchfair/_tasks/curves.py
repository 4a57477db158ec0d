"""`CurvePlot`: a plot that a task brings, with a curve for each group. It gives numbers; a report draws them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from torchfair._stats.samples import Grouped, Samples
from torchfair._stats.statistic import Statistic

FEWEST_IN_A_POINT = 10
"""With fewer samples, a point could give away someone's own value."""


class Curve(NamedTuple):
    """One group's. It must not have a point for each sample, because pages are passed around."""

    x: np.ndarray
    y: np.ndarray
    bars: tuple[np.ndarray, np.ndarray] | None = None  # each point's interval
    dotted: np.ndarray | None = None  # a second y
    marker: tuple[float, float] | None = None
    value: float | None = None  # for the legend, in place of the statistic's


class Labels(NamedTuple):
    title: str
    x: str
    y: str
    note: str = ""
    legend: str = ""  # the name of `Curve.value`
    upright: float | None = None  # the x of a vertical line


class CurvePlot(ABC):
    statistic: Statistic  # a group has a curve if it has this
    on_page: bool = False
    diagonal: bool = False
    log_x: bool = False
    x_range: tuple[float, float] | None = (0, 1)  # None to fit the curves
    y_range: tuple[float, float] | None = (0, 1)

    @abstractmethod
    def labels(self, grouped: Grouped) -> Labels: ...

    @abstractmethod
    def curve(self, grouped: Grouped, group: int, min_size: int) -> Curve | None:
        """None if the group has too few samples for one."""

    def why_unavailable(self, samples: Samples) -> str | None:
        return next(filter(None, map(samples.lacks, self.statistic.columns)), None)

    def of(self, statistic: Statistic) -> "CurvePlot | None":
        """This plot of a statistic that the user chose. None if it cannot show that one."""
        if statistic == self.statistic:
            return self
        return None


def columns_of_group(grouped: Grouped, group: int, *columns: np.ndarray) -> list[np.ndarray]:
    """The weights of a group's samples that have any, then their entries in `columns`."""
    weight = grouped.samples.weight
    if weight is None:
        weight = np.ones_like(grouped.codes)
    inside = (grouped.codes == group) & (weight > 0)
    return [column[inside] for column in (weight, *columns)]


def merged_bins(bins: np.ndarray, count: np.ndarray | None, min_size: int) -> np.ndarray | None:
    """Each sample's bin, once thin ones have joined their neighbours. None if all together are too thin."""
    starts, held = [0], 0
    for index, size in enumerate(np.bincount(bins, count)):
        held += size
        if held >= max(FEWEST_IN_A_POINT, min_size):
            starts.append(index + 1)
            held = 0
    if len(starts) == 1:
        return None
    return np.searchsorted(starts[:-1], bins, "right") - 1
