"""A comparison, drawn with matplotlib."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from torchfair._report.compare.scatter import Scatter, colour_of
from torchfair._report.plots.figures import CHARACTER, FAINT, FONT_SIZE, INK, MUTED, Plot, Sheet
from torchfair._report.plots.fonts import fitted, width

_PANEL, _COLUMNS, _LEGEND_LINE = 3.8, 3, 0.2  # inches, but for the columns


def plot(scatters: Sequence[Scatter], models: Sequence[str], level: str) -> Plot:
    sheet = Sheet()
    for axes, shown in zip(sheet.grid(_PANEL, [_PANEL] * len(scatters), _COLUMNS), scatters, strict=True):
        _draw(axes, shown)
        sheet.label(axes, shown.title, [shown.x_label, shown.hint], shown.y_label)
    labels = [f"{number}  {fitted(model, 40, 1)}" for number, model in enumerate(models, 1)]
    labels[0] += " (baseline)"
    handles = [Line2D([], [], marker="o", linestyle="", color=colour_of(k + 1)) for k in range(len(models))]
    wide, high = sheet.figure.get_size_inches()
    columns = math.ceil(len(models) * _LEGEND_LINE / (high - 0.6))
    sheet.figure.set_size_inches(wide + columns * (CHARACTER * max(map(width, labels)) + 0.6), high + 0.3)
    style = {"frameon": False, "fontsize": FONT_SIZE, "labelcolor": INK, "handletextpad": 0.2}
    sheet.figure.legend(handles, labels, loc="outside right upper", ncols=columns, **style)
    sheet.note(f"Bars are {level} intervals. On the dashed line, the group equals all samples.")
    return sheet.finish()


def _draw(axes: Axes, shown: Scatter) -> None:
    axes.grid(True, color=FAINT)
    for number, overall, worst in shown.markers:
        colour = colour_of(number)
        axes.plot([overall.value] * 2, [worst.low, worst.high], color=colour, linewidth=1, alpha=0.45)
        axes.plot([overall.low, overall.high], [worst.value] * 2, color=colour, linewidth=1, alpha=0.45)
        layer = 3 + number / 1000  # a number is covered together with its marker
        area = 290 if number == 1 else 150  # the baseline still shows under a model that equals it
        axes.scatter(overall.value, worst.value, area, colour, edgecolors="white", linewidths=0.6, zorder=layer)
        style = {"color": "white", "fontsize": FONT_SIZE - 2, "fontweight": "bold"}
        axes.text(overall.value, worst.value, str(number), style, ha="center", va="center_baseline", zorder=layer)
    if shown.markers:
        axes.margins(0.08)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.8, linestyle="--")
        axes.locator_params(nbins=5)
    else:
        axes.text(0.5, 0.5, "undefined", color=MUTED, ha="center", transform=axes.transAxes)
