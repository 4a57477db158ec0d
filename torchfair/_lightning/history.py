"""Each validation of a `fit`, as a table and as a plot."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from torchfair._errors import listed, require_matplotlib
from torchfair._stats.comparison import Context, Definition, disparity, pooled_value
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.statistic import Statistic


class Record(TypedDict):
    """One loader's validation, in plain values, so that a checkpoint can hold it."""

    epoch: int
    step: int
    loader: int | None  # None where there is only one
    summary: dict[str, dict[str, float]]  # by attribute and column
    curves: dict[str, dict[str, list[float]]]  # by statistic and attribute: the overall and the worst group's value


def curves_of(evaluation: Evaluation, primary: Iterable[Statistic]) -> dict[str, dict[str, list[float]]]:
    return {
        statistic.name: {
            attribute.name: [
                float(evaluation.measure(definition, attribute).value)
                for definition in (pooled_value(statistic), _worst_group(statistic))
            ]
            for attribute in evaluation.cohort.attributes
        }
        for statistic in primary
    }


def _worst_group(statistic: Statistic) -> Definition:
    if statistic.higher_is_better is None and statistic.ideal is None:
        return Definition(f"lowest_{statistic.name}", statistic.title, (statistic,), _lowest, None)
    return disparity(statistic, "worst")


def _lowest(values: np.ndarray, context: Context) -> np.ndarray:
    return values.min(-1)


def as_frame(records: Sequence[Record]) -> pd.DataFrame:
    rows = [
        {"epoch": each["epoch"], "attribute": attribute, "step": each["step"], "loader": each["loader"], **columns}
        for each in records
        for attribute, columns in each["summary"].items()
    ]
    frame = pd.DataFrame(rows or dict.fromkeys(["epoch", "attribute", "step", "loader"], ()))
    if frame["loader"].isna().all():
        frame = frame.drop(columns="loader")
    return frame.set_index(["epoch", "attribute"])


def plot(records: Sequence[Record], statistics: Sequence[str] | None, loader: int) -> Any:
    require_matplotlib()
    from torchfair._report.plots.figures import Sheet

    records = [each for each in records if (each["loader"] or 0) == loader]
    defined = (name for each in records for name, curves in each["curves"].items() if _has_a_value(curves))
    known = list(dict.fromkeys(defined))
    if not known:
        raise ValueError(f"There is nothing to plot: no validation in a fit has given a value for loader {loader}.")
    if unknown := [name for name in statistics or () if name not in known]:
        raise ValueError(f"The history has {listed(known)}, but not {listed(unknown)}. primary= chooses them.")
    sheet, names = Sheet(), statistics or known
    for axes, name in zip(sheet.grid(4.2, [3.0] * len(names), 2), names, strict=True):
        _draw(sheet, axes, records, name)
    return sheet.finish()


def _has_a_value(curves: Mapping[str, list[float]]) -> bool:
    return not np.isnan(list(curves.values())).all()


def _draw(sheet: Any, axes: Any, records: Sequence[Record], statistic: str) -> None:
    from torchfair._report.plots.figures import FAINT, FONT_SIZE, INK
    from torchfair._report.plots.fonts import fitted
    from torchfair._report.plots.panels import COLOURS

    unit, times = "epoch", [each["epoch"] for each in records]
    if len(set(times)) < len(times):
        unit, times = "step", [each["step"] for each in records]
    curves = [each["curves"].get(statistic, {}) for each in records]
    attributes = list(dict.fromkeys(attribute for each in curves for attribute in each))
    values = np.array([[each.get(attribute, [math.nan] * 2) for each in curves] for attribute in attributes])
    axes.plot(times, values[0, :, 0], ".--", color=INK, label="overall")
    for index, attribute in enumerate(attributes):
        label = fitted(f"worst group by {attribute}")
        axes.plot(times, values[index, :, 1], ".-", color=COLOURS[index % len(COLOURS)], label=label)
    axes.locator_params(axis="x", integer=True)
    axes.grid(True, axis="y", color=FAINT)
    axes.legend(frameon=False, fontsize=FONT_SIZE)
    sheet.label(axes, statistic, [unit])
