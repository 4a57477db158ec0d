"""A measure against the true volume, which shows whether a gap is just one of smaller structures."""

from typing import final

import numpy as np

from torchfair._data.sums import group_sums
from torchfair._stats.samples import Grouped, Samples
from torchfair._stats.statistic import Mean, Statistic
from torchfair._tasks.curves import Curve, CurvePlot, Labels, columns_of_group, merged_bins
from torchfair._tasks.segmentation.catalog import MEAN_DICE

_VOLUME = "true_volume"
_BINS = 8


@final
class BySize(CurvePlot):
    on_page = log_x = True
    x_range = y_range = None

    def __init__(self, statistic: Statistic) -> None:
        self.statistic = statistic

    def of(self, statistic: Statistic) -> CurvePlot | None:
        return BySize(statistic) if isinstance(statistic, Mean) else None

    def why_unavailable(self, samples: Samples) -> str | None:
        if self.statistic.columns[0] not in samples.columns:
            return f"the report has no {self.statistic.title}; name another statistic"
        if _VOLUME not in samples.columns or not (samples[_VOLUME] > 0).any():
            return "no true volumes are known; pass masks, not their scores"
        return None

    def labels(self, grouped: Grouped) -> Labels:
        title = self.statistic.title
        return Labels(
            f"{title} against size",
            "True volume",
            title[0].upper() + title[1:],
            "Each point is a bin of 10 or more samples.",
        )

    def curve(self, grouped: Grouped, group: int, min_size: int) -> Curve | None:
        volumes, values = grouped[_VOLUME], grouped[self.statistic.columns[0]]
        known = (volumes > 0) & ~np.isnan(values)
        if not known.any():
            return None
        edges = np.quantile(volumes[known], np.arange(1, _BINS) / _BINS)
        weight, volume, value, known = columns_of_group(grouped, group, volumes, values, known)
        weight, volume, value = weight[known], volume[known], value[known]
        bins = merged_bins(edges.searchsorted(volume), None, min_size)
        if bins is None:
            return None
        size, weight = bins.max() + 1, weight / weight.max()
        mass = group_sums(bins, size, weight)
        log_volume, mean = (group_sums(bins, size, weight * each) / mass for each in (np.log(volume), value))
        return Curve(np.exp(log_volume), mean)


PLOTS = {"size": BySize(MEAN_DICE)}
