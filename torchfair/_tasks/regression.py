"""A regression's errors."""

import math
from collections.abc import Mapping
from typing import Any, final

import numpy as np

from torchfair._data.builder import BatchBuilder
from torchfair._data.groups.inputs import add_groups
from torchfair._data.host import HostBatch
from torchfair._data.roles import Role, Roles
from torchfair._errors import UnsettledError
from torchfair._stats.catalog import Catalog
from torchfair._stats.comparison import disparity, pooled_value
from torchfair._stats.samples import Cohort, Grouped, Influence, Samples
from torchfair._stats.statistic import Mean, Statistic
from torchfair._tasks.ids import SampleSelector
from torchfair._tasks.task import SHARED_ARGUMENTS, Task


@final
class RootMeanSquaredError(Statistic):
    name = "rmse"
    title = "root mean squared error"
    description = (
        "The square root of the mean squared error, in the target's unit. Large errors weigh more. 0 is perfect."
    )
    columns = ("error",)
    higher_is_better = False
    range = (0.0, math.inf)

    def value(self, grouped: Grouped) -> np.ndarray:
        return np.sqrt(grouped.mean(np.square(grouped["error"])))

    def influence(self, grouped: Grouped) -> list[Influence]:
        on_mean = grouped.influence_on_mean(np.square(grouped["error"]))
        slope_of_root = grouped.for_each_sample(0.5 / self.value(grouped))
        return [Influence(on_mean.deviation * slope_of_root, on_mean.base)]


_MAE = Mean(
    name="mae",
    title="mean absolute error",
    description="How far a prediction is from its target on average, in the target's unit. 0 is perfect.",
    column="absolute_error",
    higher_is_better=False,
    range=(0.0, math.inf),
)
_RMSE = RootMeanSquaredError()
_BIAS = Mean(
    name="bias",
    title="bias",
    description="The mean of the prediction minus the target. Above 0, the model predicts too much.",
    column="error",
    higher_is_better=None,
    best_at_zero=True,
    when_lower="predictions that are too low",
    when_higher="predictions that are too high",
)

REGRESSION = Catalog(
    task="regression",
    columns=frozenset(["preds", "target", "error", "absolute_error"]),
    metrics=[
        disparity(_MAE, "gap"),
        disparity(_MAE, "worst"),
        disparity(_RMSE, "gap"),
        disparity(_RMSE, "worst"),
        disparity(_BIAS, "gap"),
    ],
    context=[pooled_value(statistic) for statistic in (_MAE, _RMSE, _BIAS)],
    by_group=[_MAE, _RMSE, _BIAS],
    primary=[_MAE, _BIAS],
)


@final
class Regression(Task):
    name = "regression"
    arguments = ("preds", "target", *SHARED_ARGUMENTS)
    roles = Roles({"preds": Role.OUTPUT, "target": Role.FACT})
    catalog = REGRESSION

    def _read_outputs(self, builder: BatchBuilder, data: Mapping[str, Any]) -> int:
        for name in ("preds", "target"):
            if name not in data:
                raise TypeError(f"{name} is required for a regression. Pass (preds, target, groups).")
            builder.add_numbers(name, data[name])
        add_groups(builder, data.get("groups"), self.settings)
        return 0

    def _read_samples(self, batch: HostBatch, cohort: Cohort) -> HostBatch:
        preds, target = (batch.columns[name].astype(np.float64) for name in ("preds", "target"))
        batch.refuse(
            ~np.isfinite(preds), preds, "preds is not finite", "Check the model's output for overflow.", UnsettledError
        )
        batch.refuse(~np.isfinite(target), target, "target is not finite", "Leave out samples that have no target.")
        columns = {"preds": preds, "target": target, "error": preds - target, "absolute_error": np.abs(preds - target)}
        cohort.everyone = cohort.whole = Samples(**SampleSelector(batch).fields(None, columns))
        return batch
