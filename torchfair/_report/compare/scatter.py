"""Overall against worst-group performance, as plain data. matplotlib and the page both draw from it."""

import math
from typing import NamedTuple

from torchfair._report.compare.models import GroupValue, Models
from torchfair._report.compare.tables import heading
from torchfair._report.plots.panels import COLOURS
from torchfair._stats.results import IntervalOptions


class Marker(NamedTuple):
    number: int  # the model's, from 1
    overall: GroupValue
    worst: GroupValue


class Scatter(NamedTuple):
    title: str
    x_label: str
    y_label: str
    hint: str
    markers: list[Marker]  # of the models that have both values


def colour_of(number: int) -> str:
    """The baseline's is its own."""
    if number == 1:
        return COLOURS[-1]
    return COLOURS[(number - 2) % (len(COLOURS) - 1)]


def scatter(models: Models, attribute: str, statistic: str, options: IntervalOptions) -> Scatter:
    entry, markers = models.glossary[statistic], []
    for number, model in enumerate(models.reports, 1):
        standing = models.standing(model, statistic, options)
        if not math.isnan(standing.overall.value + standing.worst[attribute].value):
            markers.append(Marker(number, standing.overall, standing.worst[attribute]))
    y_label = "Worst group" if entry.direction else "Lowest group"
    return Scatter(f"{heading(models, statistic)}, by {attribute}", "All samples", y_label, entry.direction, markers)
