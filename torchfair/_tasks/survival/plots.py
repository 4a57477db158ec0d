"""Each group's Kaplan-Meier curve."""

from typing import final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.samples import Grouped
from torchfair._tasks.curves import FEWEST_IN_A_POINT, Curve, CurvePlot, Labels, columns_of_group
from torchfair._tasks.survival.catalog import N_EVENTS
from torchfair._tasks.survival.samples import followed

_POINTS = 101


@final
class KaplanMeier(CurvePlot):
    statistic = N_EVENTS
    on_page = True
    x_range = None

    def labels(self, grouped: Grouped) -> Labels:
        note = f"The upright line is the horizon. Curves end before fewer than {FEWEST_IN_A_POINT} are at risk."
        return Labels("Kaplan-Meier curves", "Time", "Share without the event", note, upright=followed(grouped).horizon)

    def curve(self, grouped: Grouped, group: int, min_size: int) -> Curve | None:
        weight, time, event = columns_of_group(grouped, group, grouped["time"], grouped["event"])
        fewest = max(FEWEST_IN_A_POINT, min_size)
        if len(time) < fewest:
            return None
        times, step = np.unique(time, return_inverse=True)
        at_risk = group_sums(step, len(times), weight)[::-1].cumsum()[::-1]
        survival = np.append(1, (1 - group_sums(step, len(times), weight * event) / at_risk).cumprod())
        # One grid for all groups, so that no point shows a person's own time.
        grid = np.linspace(0, np.sort(grouped["time"])[-fewest], _POINTS)
        grid = grid[grid <= np.sort(time)[-fewest]]
        return Curve(grid, survival[times.searchsorted(grid, "right")], value=int(event.sum()))


PLOTS = {"survival": KaplanMeier()}
