"""A report as one HTML page."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from torchfair._report import text
from torchfair._report.aggregates import Aggregates
from torchfair._report.checks import Bands, checks, verdict_counts
from torchfair._report.html import tables
from torchfair._report.html.axis import Scale
from torchfair._report.html.forest import forests
from torchfair._report.html.selection import Selection
from torchfair._report.paper.methods import Further, methods
from torchfair._report.paper.table import usual_statistics
from torchfair._report.plots import panels
from torchfair._report.subgroups import Searched
from torchfair._report.summary.findings import findings
from torchfair._report.summary.lines import reading, sentence, summary
from torchfair._stats.results import Row

if TYPE_CHECKING:
    import jinja2

_MOST_GROUPS_PLOTTED, _MOST_GROUPS_LISTED = 12, 100  # of an attribute
_MOST_CLASSES_PLOTTED, _MOST_CLASSES_LISTED = 30, 6


def _as_text(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.printable(value)
    return value


@cache
def html_environment() -> "jinja2.Environment":
    """For any page. Its template extends "base.html.j2", and draws with the macros of "parts.html.j2"."""
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("torchfair._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def page(
    report: Aggregates,
    title: str,
    bands: Bands | None = None,
    adjust_for: Sequence[str] = (),
    adjusted: list[Row] | None = None,
    subgroups: Sequence[Searched] = (),
    whole_page: bool = True,
) -> str:
    """`adjusted` are the contrasts with the case mix `adjust_for`. Without `whole_page`, it is for a notebook."""
    opening = summary(report)
    attributes = [line.attribute for line in opening.lines]
    plotted = Selection(report, attributes, _MOST_GROUPS_PLOTTED, _MOST_CLASSES_PLOTTED)
    listed = Selection(report, report.attributes, _MOST_GROUPS_LISTED, _MOST_CLASSES_LISTED)
    verdicts = checks(report, bands)
    contrasts = []
    if rows := [row for attribute in report.attributes for row in report.tests(attribute)]:
        contrasts.append(tables.of_contrasts(report, listed, rows))
    if adjust_for and adjusted:
        contrasts.append(tables.of_contrasts(report, listed, adjusted, f"Standardised for {text.joined(adjust_for)}"))
    calibration = _calibration(report, listed.classes)
    calibrated = [name for name in listed.classes or [*report.classes, None][:1] if calibration]
    return (
        html_environment()
        .get_template("report.html.j2")
        .render(
            whole_page=whole_page,
            title=title,
            report=report,
            level=text.percent(report.confidence),
            class_nouns=text.class_noun(report.options),
            summary=opening,
            reading=reading(report),
            messages=[message for message in report.messages if message.code != "reading"],
            findings=[sentence(report, finding) for finding in findings(report)],
            plotted=plotted,
            listed=listed,
            forests=forests(report, plotted) if report.attributes else [],
            heat_maps=tables.heat_maps(report, plotted),
            groups=[tables.of_groups(report, listed, name) for name in [None, *listed.classes]],
            contrasts=contrasts,
            subgroups=[tables.of_subgroups(report, each) for each in subgroups],
            calibration=[tables.of_calibration(report, listed, calibration, name) for name in calibrated],
            charts=[(chart, *_axes(chart)) for chart in _charts(report, next(iter(plotted.ranked_classes), None))],
            colours=panels.COLOURS,
            checks=tables.of_checks(verdicts),
            verdict_counts=verdict_counts(verdicts),
            metrics=tables.of_metrics(report),
            methods=methods(report, Further({}, adjust_for, False), bool(calibration), bool(subgroups)),
            definitions=_definitions(report, [*plotted.statistics, *usual_statistics(report), *report.other_counts]),
        )
    )


def _calibration(report: Aggregates, classes: list[str]) -> list[Row]:
    """Fitting it for every class would be most of the wait for a page of many."""
    if not classes:
        return report.intervals("calibration") or []
    return [row for name in classes for row in report.intervals("calibration", name) or []]


def listed_classes(report: Aggregates) -> list[str]:
    """Those that have tables of their own."""
    return Selection(report, report.attributes, _MOST_GROUPS_LISTED, _MOST_CLASSES_LISTED).classes


def _charts(report: Aggregates, class_name: str | None) -> list[panels.Chart]:
    """The task's own plots, for each attribute that has few enough groups."""
    if report.analysis is None or not report.attributes:
        return []
    samples = panels.samples_of(report, class_name)
    plots = [plot for plot in panels.task_plots(report).values() if plot.on_page and not plot.why_unavailable(samples)]
    attributes = [name for name in report.attributes if len(report.rows(name)) <= _MOST_GROUPS_PLOTTED]
    charts = []
    for plot in plots:
        for attribute in attributes:
            panel = panels.measured(report, attribute, class_name, plot.statistic).at_most(len(panels.COLOURS))
            charts.append(panels.chart(report, plot, panel))
    return [chart for chart in charts if any(chart.curves)]


def _axes(chart: panels.Chart) -> tuple[Scale, Scale]:
    curves = [curve for curve in chart.curves if curve is not None]
    x = chart.plot.x_range or [number for curve in curves for number in curve.x]
    y = chart.plot.y_range or [number for curve in curves for number in curve.y]
    return Scale.around(x, chart.plot.log_x), Scale.around(y)


def _definitions(report: Aggregates, columns: Sequence[str]) -> dict[str, str]:
    entries = [report.glossary[name] for name in columns]
    return {text.capitalised(entry.title): entry.description for entry in entries}
