"""Each validation of a `fit`, as a table and as a plot."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from torchfair._errors import listed, require_matplotlib
from torchfair._lightning.scalars import Scalars
from torchfair._report.report import FairnessReport
from torchfair._stats.comparison import Context, Definition, disparity
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.statistic import Statistic
from torchfair._tasks.catalog import STATISTICS


class Record(TypedDict):
    """One loader's validation, in plain values, so that a checkpoint can hold it."""

    epoch: int
    step: int
    loader: int | None  # None where there is only one
    summary: dict[str, dict[str, float]]  # by attribute and column
    overall: dict[str, float]  # by primary statistic
    worst: dict[str, dict[str, float]]  # the worst group's, by primary statistic and attribute


def extended(
    records: Sequence[Record], trainer: Any, loader: int | None, report: FairnessReport, values: Scalars
) -> list[Record]:
    """With the validation that has just ended. A run that was resumed may have repeated its last one."""
    analysis = report._analysis
    assert analysis is not None
    summary: dict[str, dict[str, float]] = {}
    for (attribute, column, *more), value in values.items():
        if not more:
            summary.setdefault(attribute, {})[column] = value
    overall = report.overall
    record = Record(
        epoch=trainer.current_epoch,
        step=trainer.global_step,
        loader=loader,
        summary=summary,
        overall={statistic.name: float(overall[statistic.name]) for statistic in analysis.primary},
        worst={statistic.name: _worst_values(analysis.evaluation, statistic) for statistic in analysis.primary},
    )
    return [*(each for each in records if _when(each) != _when(record)), record]


def _when(record: Record) -> tuple[int, int, int | None]:
    return record["epoch"], record["step"], record["loader"]


def _worst_values(evaluation: Evaluation, statistic: Statistic) -> dict[str, float]:
    definition = _worst_group(statistic)
    return {each.name: float(evaluation.measure(definition, each).value) for each in evaluation.cohort.attributes}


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
    defined = (name for each in records for name, value in each["overall"].items() if not math.isnan(value))
    known = list(dict.fromkeys(defined))
    if not known:
        raise ValueError(f"There is nothing to plot: no validation in a fit has given a value for loader {loader}.")
    if unknown := [name for name in statistics or () if name not in known]:
        raise ValueError(f"The history has {listed(known)}, but not {listed(unknown)}. primary= chooses them.")
    sheet, names = Sheet(), statistics or known
    for axes, name in zip(sheet.grid(4.2, [3.0] * len(names), 2), names, strict=True):
        _draw(sheet, axes, records, name)
    return sheet.finish()


def _draw(sheet: Any, axes: Any, records: Sequence[Record], statistic: str) -> None:
    from torchfair._report.plots.figures import FAINT, FONT_SIZE, INK
    from torchfair._report.plots.fonts import fitted
    from torchfair._report.plots.panels import COLOURS

    unit, times = "epoch", [each["epoch"] for each in records]
    if len(set(times)) < len(times):
        unit, times = "step", [each["step"] for each in records]
    axes.plot(times, [each["overall"].get(statistic, math.nan) for each in records], ".--", color=INK, label="overall")
    worst = pd.DataFrame([each["worst"].get(statistic, {}) for each in records])
    for (attribute, values), colour in zip(worst.items(), itertools.cycle(COLOURS)):
        axes.plot(times, values.to_numpy(), ".-", color=colour, label=fitted(f"worst group by {attribute}"))
    axes.locator_params(axis="x", integer=True)
    axes.grid(True, axis="y", color=FAINT)
    axes.legend(frameon=False, fontsize=FONT_SIZE)
    sheet.label(axes, getattr(STATISTICS.get(statistic), "title", statistic), [unit])
