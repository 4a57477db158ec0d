"""`FairnessReport.plot`: from its arguments to panels, and from panels to a figure."""

from collections.abc import Callable, Iterable, Sequence

from torchfair._groups.grouping import require_integer
from torchfair._report.plots.figures import COLOURS, Plot, Sheet
from torchfair._report.plots.heatmap import crossed, draw_heatmap
from torchfair._report.plots.lines import draw_calibration, draw_roc
from torchfair._report.plots.panels import Panel, Panels, chosen
from torchfair._report.plots.rows import draw_dice, draw_groups

_MOST_GROUPS = {"groups": 40, "roc": len(COLOURS), "calibration": len(COLOURS), "dice": 40, "heatmap": 15}
_OWN_STATISTIC = {"roc": "auc", "calibration": "ece", "dice": "mean_dice"}
_FROM_SAMPLES = {"roc": draw_roc, "calibration": draw_calibration, "dice": draw_dice}
_MOST_CLASSES = 12

Names = str | Sequence[str] | None


def plot(
    report: Panels,
    kind: str,
    attribute: Names = None,
    statistic: str | None = None,
    class_name: Names = None,
    groups: Sequence[str] | None = None,
    max_groups: int | None = None,
    sheet: Sheet | None = None,
) -> Plot:
    limit = _MOST_GROUPS[chosen("kind", kind, _MOST_GROUPS)]
    if max_groups is not None:
        require_integer("max_groups", max_groups, 2, None)
    if not report.attributes:
        raise ValueError("There is nothing to plot: the report has no samples.")
    groups = None if groups is None else _as_list(groups)
    limit = max_groups or (len(groups) if groups else limit)
    attributes = _named("attribute", attribute, report.attributes) or report.attributes
    if groups is not None and (len(attributes) > 1 or kind == "heatmap"):
        raise ValueError("groups picks among one attribute's groups. Name the attribute, for any kind but 'heatmap'.")
    shown, sheet = _statistic(report, kind, statistic), sheet or Sheet()

    if kind == "heatmap":
        pair = attributes[:2] if attribute is None else attributes
        if len(set(pair)) != 2 or len(pair) != 2:
            raise ValueError(f"A heat map needs two attributes, as in attribute=('sex', 'age'), but has {pair!r}.")
        panels, classes, note = _by_class(report, class_name, lambda name: [crossed(report, pair, name, shown)])
        draw_heatmap(sheet, panels, _columns(classes), report, pair, limit)
        return sheet.finish(note)

    make = report.saved if kind == "groups" else report.measured
    panels, classes, note = _by_class(report, class_name, lambda name: [make(a, name, shown) for a in attributes])
    panels = [(panel if groups is None else panel.only(groups)).at_most(limit) for panel in panels]
    columns = _columns(len(panels) if classes == 1 and kind in ("roc", "calibration") else classes)
    if kind == "groups":
        draw_groups(sheet, [report.with_intervals(panel, shown) for panel in panels], columns)
    else:
        _FROM_SAMPLES[kind](sheet, panels, columns, report)
    return sheet.finish(note)


def _as_list(names: object) -> list[str]:
    return [str(name) for name in (names if isinstance(names, Iterable) and not isinstance(names, str) else [names])]


def _named(argument: str, given: Names, known: list[str]) -> list[str]:
    return [] if given is None else [chosen(argument, name, known) for name in _as_list(given)]


def _columns(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


def _statistic(report: Panels, kind: str, statistic: str | None) -> str:
    if kind not in _OWN_STATISTIC:
        return report.headline if statistic is None else chosen("statistic", statistic, report.titles)
    if statistic not in (None, _OWN_STATISTIC[kind]):
        raise ValueError(f"statistic is for the kinds 'groups' and 'heatmap', not for {kind!r}.")
    if kind == "dice" and report.data["task"] != "segmentation":
        raise ValueError("kind='dice' needs a segmentation report.")
    if kind != "dice" and (reason := report.why_no_curves(_OWN_STATISTIC[kind])):
        raise ValueError(f"kind={kind!r} needs a classifier's scores and labels, but {reason}.")
    return _OWN_STATISTIC[kind]


def _by_class(
    report: Panels, class_name: Names, make: Callable[[str | None], list[Panel]]
) -> tuple[list[Panel], int, str]:
    """The panels, attribute by attribute; how many classes they cover; and what to say if that is not all."""
    named = _named("class_name", class_name, report.classes)
    if not named and report.has_whole:
        return make(None), 1, ""
    each, note = [make(name) for name in named or report.classes], ""
    if not named and len(each) > _MOST_CLASSES:
        note = f"The {_MOST_CLASSES} of {len(each):,} classes with the widest gaps"
        each = sorted(each, key=lambda panels: -max(panel.gap for panel in panels))[:_MOST_CLASSES]
    return [panel for panels in zip(*each, strict=True) for panel in panels], len(each), note
