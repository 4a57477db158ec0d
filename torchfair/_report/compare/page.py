"""A comparison as one HTML page."""

import math

from torchfair._report import text
from torchfair._report.compare import tables
from torchfair._report.compare.models import Models
from torchfair._report.compare.scatter import Scatter, colour_of, scatter
from torchfair._report.compare.summary import Explanation
from torchfair._report.html.axis import Scale
from torchfair._report.html.page import html_environment
from torchfair._stats.results import IntervalOptions

_MOST_CHARTS, _MOST_OPEN_MODELS = 12, 6


def page(models: Models, options: IntervalOptions, title: str, whole_page: bool = True) -> str:
    summary = Explanation(models, options)
    places = [(attribute, statistic) for attribute in models.attributes for statistic in models.primary]
    scatters = [scatter(models, *place, options) for place in places[:_MOST_CHARTS]]
    return (
        html_environment()
        .get_template("compare.html.j2")
        .render(
            whole_page=whole_page,
            title=title,
            level=text.percent(options.confidence),
            summary=summary,
            is_brief=len(models.reports) > _MOST_OPEN_MODELS,
            charts=[(each, *_axes(each)) for each in scatters if each.markers],
            more_charts=len(places) - len(scatters),
            colour_of=colour_of,
            isfinite=math.isfinite,
            models=tables.of_models(models, models.primary, options),
            changes={model: tables.of_changes(models, summary, model) for model in models.others},
        )
    )


def _axes(shown: Scatter) -> tuple[Scale, Scale]:
    x = [number for marker in shown.markers for number in marker.overall[1:]]
    y = [number for marker in shown.markers for number in marker.worst[1:]]
    return Scale.around(x), Scale.around(y)
