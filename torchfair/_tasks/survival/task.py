"""Reading risks, times and events, and choosing the horizon."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, final

import numpy as np

from torchfair._data.batch import Batch
from torchfair._data.builder import BatchBuilder
from torchfair._data.groups.attributes import Attribute
from torchfair._data.groups.inputs import add_groups
from torchfair._data.host import HostBatch, equal_to_any
from torchfair._data.roles import Role, Roles
from torchfair._errors import Message, UnsettledError, listed, plural
from torchfair._options import Scope, Settings, is_number, option
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Cohort, Grouped
from torchfair._stats.statistic import Statistic
from torchfair._tasks.ids import SampleSelector
from torchfair._tasks.score_types import PROBABILITY_RANGE
from torchfair._tasks.survival.catalog import AUC, C_INDEX, SURVIVAL
from torchfair._tasks.survival.methods import METHODS
from torchfair._tasks.survival.plots import PLOTS
from torchfair._tasks.survival.samples import FollowedSamples, last_times
from torchfair._tasks.task import SHARED_ARGUMENTS, Task

_FLOAT32_ROUNDING = 2.0**-24
_READINGS = {
    "probability": "Risks were read as probabilities of an event by the horizon.",
    "logit": "Risks were read as logits of an event by the horizon.",
    "raw": "Only the order of the risks was used.",
}


@dataclass(frozen=True, kw_only=True)
class SurvivalSettings(Settings):
    horizon: float | None = option(
        None,
        "The time up to which the model is judged, in the unit of `time`. By default the latest time that every"
        " compared group is followed to.",
        in_compute=True,
        same_in=["runs", "models"],
    )
    score_type: Literal["auto", "probability", "logit", "raw"] = option(
        "auto",
        "Whether `risk` is the 'probability' of an event by the horizon, its 'logit', or a 'raw' score such as a log"
        " hazard. With 'auto' and a horizon, risks within [-0.05, 1.05] are probabilities, and any others are raw.",
        only_for=Scope("calibration", "probability"),
        in_compute=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("score_type", ("auto", "probability", "logit", "raw"))
        if self.horizon is not None and not (is_number(self.horizon) and 0 < self.horizon < math.inf):
            raise ValueError(f"horizon must be one positive number, in the unit of time, but it is {self.horizon!r}.")
        if self.horizon is None and self.score_type in ("probability", "logit"):
            raise ValueError(f"score_type={self.score_type!r} needs horizon: the time that the probabilities are for.")


@final
class Survival(Task):
    name = "survival"
    arguments = ("risk", "time", "event", *SHARED_ARGUMENTS)
    roles = Roles({"risk": Role.OUTPUT, "time": Role.FACT, "event": Role.FACT})
    catalog, plots, methods = SURVIVAL, PLOTS, METHODS
    needs_probabilities = False
    settings: SurvivalSettings

    def _read_outputs(self, builder: BatchBuilder, data: Mapping[str, Any]) -> int:
        for name in ("risk", "time", "event"):
            if name not in data:
                raise TypeError(f"{name} is required for a survival model. Pass (risk, time, event, groups).")
        if getattr(getattr(data["time"], "dtype", None), "kind", None) in ("m", "M"):
            raise TypeError("time holds dates or durations. Pass numbers, such as (end - start).dt.days.")
        for name in ("risk", "time", "event"):
            builder.add_numbers(name, data[name])
        add_groups(builder, data.get("groups"), self.settings)
        return 0

    def _read_samples(self, batch: HostBatch, cohort: Cohort) -> HostBatch:
        _check_outcomes(batch)
        risk, time = (batch.columns[name].astype(np.float64) for name in ("risk", "time"))
        advice = "Check the model's output for overflow."
        batch.refuse(~np.isfinite(risk), risk, "risk is not finite", advice, UnsettledError)
        columns, lacking = {"risk": risk, "time": time, "event": batch.columns["event"] == 1}, {}
        score_type = cohort.metadata["score_type"] = self._score_type(batch, risk)
        if score_type == "raw":
            lacking["probability"] = (
                "risk was not read as the probability of an event by the horizon; see horizon and score_type"
            )
        else:
            columns["probability"] = _probabilities(risk, score_type)
        fields = SampleSelector(batch).fields(None, columns)
        cohort.whole = FollowedSamples(**fields, lacking=lacking, horizon=math.nan)
        return batch

    def _score_type(self, batch: HostBatch, risk: np.ndarray) -> str:
        outside, declared = (risk < PROBABILITY_RANGE[0]) | (risk > PROBABILITY_RANGE[1]), self.settings.score_type
        if declared == "probability":
            batch.refuse(outside, risk, "risk is outside [0, 1]", "Pass score_type='logit' or 'raw'.", UnsettledError)
        if declared != "auto":
            return declared
        if self.settings.horizon is None or outside.any():
            return "raw"
        return "probability"

    def evaluate(self, batch: Batch) -> Evaluation:
        """The horizon is set last, because by default it depends on the groups."""
        cohort = super().evaluate(batch).cohort
        if isinstance(samples := cohort.whole, FollowedSamples):
            horizon = self.settings.horizon
            if horizon is None:
                horizon, cohort.metadata["horizon_set_by"] = _shared_follow_up(samples, cohort.attributes)
            cohort.metadata["horizon"] = horizon
            cohort.everyone = cohort.whole = samples = _with_horizon(samples, float(horizon))
            horizon_used, direction = self.conventions(cohort)
            cohort.note("reading", horizon_used, f"{direction} {_READINGS[cohort.metadata['score_type']]}")
            for attribute in cohort.attributes:
                cohort.warn("follow_up", *_about_short_follow_up(samples, attribute))
        return Evaluation(cohort, self.settings)

    def describe(self, evaluation: Evaluation, statistics: Sequence[Statistic]) -> tuple[dict[str, Any], list[Message]]:
        samples = evaluation.cohort.whole
        if samples is None:
            return {}, []
        notes = []
        if self.settings.horizon is None and AUC in statistics:
            horizon = evaluation.cohort.metadata["horizon"]
            notes.append(f"The AUC at {horizon:,g} may rest on a group's last few samples. Pass an earlier horizon.")
        if C_INDEX in statistics and evaluation.values(C_INDEX, evaluation.grouped(samples, None))[0] < 0.5:
            notes.append(
                "The C-index is below 0.5. If the model predicts times or survival, pass the opposite; and "
                "check that event is 1 for an event, not for censoring."
            )
        return {}, [Message("note", "task", text) for text in notes]

    def conventions(self, cohort: Cohort) -> list[str]:
        """Follow-up and events stand beside the horizon, so that one in the wrong unit shows."""
        samples = cohort.whole
        if samples is None:
            return []
        horizon = f"The horizon was {cohort.metadata['horizon']:,g}"
        if shortest := cohort.metadata.get("horizon_set_by"):
            horizon += f", the latest time that every compared group was followed to (set by {shortest})"
        events = f"{samples['event_by_horizon'].sum():,} of {plural(int(samples['event'].sum()), 'event')}"
        return [
            f"{horizon}. Follow-up lasted up to {samples['time'].max():,g}, and {events} came by the horizon.",
            "A higher risk meant an earlier event.",
        ]


def _check_outcomes(batch: HostBatch) -> None:
    time, event = batch.columns["time"], batch.columns["event"]
    advice = "Pass 1 or True for an event, and 0 or False for a censored time. For one kind, pass `status == code`."
    if equal_to_any(time, [0, 1]).all():
        advice = "time holds only 0 and 1, so the two may be swapped. The order is (risk, time, event, groups)."
    batch.refuse(~equal_to_any(event, [0, 1]), event, "event is not 0 or 1", advice)
    batch.refuse(~np.isfinite(time), time, "time is not finite", "Give those without an event their last known time.")
    advice = "Count time from the start of each sample's follow-up, and mark censoring in event."
    batch.refuse(time < 0, time, "time is negative", advice)
    batch.require_unrounded("time", "time")


def _probabilities(risk: np.ndarray, score_type: str) -> np.ndarray:
    if score_type == "logit":
        return np.exp(-np.logaddexp(0, -risk))
    return risk.clip(0, 1)


def _with_horizon(samples: FollowedSamples, horizon: float) -> FollowedSamples:
    """A time of 0.3 is at the horizon 0.3, even if one of the two was once a float32."""
    is_at_horizon = np.abs(samples["time"] - horizon) <= _FLOAT32_ROUNDING * horizon
    time = np.where(is_at_horizon, horizon, samples["time"])
    columns = {**samples.columns, "time": time, "event_by_horizon": samples["event"] & (time <= horizon)}
    return replace(samples, columns=columns, horizon=horizon)


def _shared_follow_up(samples: FollowedSamples, attributes: Sequence[Attribute]) -> tuple[float, str | None]:
    """The earliest end of follow-up among the groups that could have a C-index at all, and whose it is."""
    ends: list[tuple[float, str]] = []
    for attribute in attributes:
        grouped = Grouped(samples, attribute.codes, len(attribute.groups))
        last = last_times(grouped)
        is_outlasted = samples["event"] & (samples["time"] < grouped.for_each_sample(last)) & (samples.weights > 0)
        compared = np.flatnonzero((grouped.count(is_outlasted) > 0) & (grouped.n >= attribute.min_size))
        ends += [(float(last[index]), f'{attribute.name} "{attribute.groups[index]}"') for index in compared]
    if not ends:
        return float(samples["time"].max()), None
    return min(ends)


def _about_short_follow_up(samples: FollowedSamples, attribute: Attribute) -> list[str]:
    grouped = Grouped(samples, attribute.codes, len(attribute.groups))
    last = last_times(grouped)
    is_short = np.isfinite(last) & (last < samples.horizon) & (grouped.n >= attribute.min_size)
    if not is_short.any():
        return []
    names = listed(attribute.groups[index] for index in is_short.nonzero()[0])
    return [
        f"{attribute.name}: nobody in {names} is followed to the horizon of {samples.horizon:,g}, so they have no "
        f"figures. Follow-up ends as early as {last[is_short].min():,g}: pass a horizon before that."
    ]
