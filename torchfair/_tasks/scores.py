"""Any numbers for each sample, computed elsewhere: one for `ScoreGap`, or several by name for a report."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, final

import numpy as np

from torchfair._data.builder import BatchBuilder, named_columns
from torchfair._data.groups.inputs import add_groups
from torchfair._data.groups.unscored import Unscored
from torchfair._data.host import HostBatch
from torchfair._data.roles import Role, Roles
from torchfair._errors import UnsettledError, listed
from torchfair._options import Settings, option
from torchfair._stats.catalog import Catalog
from torchfair._stats.comparison import disparity, pooled_value
from torchfair._stats.samples import Cohort, Samples
from torchfair._stats.statistic import Mean, Statistic
from torchfair._tasks.contents import Contents
from torchfair._tasks.ids import SampleSelector
from torchfair._tasks.task import SHARED_ARGUMENTS, Task

_SCORE = "score:"  # a column named "score:ssim" holds the score "ssim"
_UNNAMED = "score"


def mean_score(name: str, title: str, column: str, higher_is_better: bool | None) -> Mean:
    return Mean(
        name=name,
        title=title,
        description="The mean of a number that this report's author computed for each sample.",
        column=column,
        higher_is_better=higher_is_better,
        undefined_when="no sample with a score",
    )


def _read_scores(batch: HostBatch, columns: Mapping[str, str], cohort: Cohort) -> None:
    """`columns` gives the batch's column for each name. A sample counts for each score that it has."""
    scores = {name: batch.columns[column].astype(np.float64) for name, column in columns.items()}
    for name, values in scores.items():
        batch.refuse(
            np.isinf(values), values, f"{name} is infinite", "Replace it with the worst possible value.", UnsettledError
        )
        if np.isnan(values).any():
            whose = "whose score is NaN" if len(scores) == 1 else f"of {name!r}, where it is NaN"
            cohort.unscored.append(Unscored(np.isnan(values), whose))
    has_any = np.logical_or.reduce([~np.isnan(values) for values in scores.values()])
    cohort.everyone = cohort.whole = Samples(**SampleSelector(batch).fields(has_any, scores))


@final
class OneScore(Task):
    name = "values"
    arguments = ("values", *SHARED_ARGUMENTS)
    roles = Roles({"values": Role.OUTPUT})
    catalog = Catalog(task="ScoreGap", columns=frozenset(["values"]), metrics=(), context=(), by_group=(), primary=())

    def _read_outputs(self, builder: BatchBuilder, data: Mapping[str, Any]) -> int:
        builder.add_numbers("values", data.get("values"))
        add_groups(builder, data.get("groups"), self.settings)
        return 0

    def _read_samples(self, batch: HostBatch, cohort: Cohort) -> HostBatch:
        _read_scores(batch, {"values": "values"}, cohort)
        return batch


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(Settings):
    higher_is_better: Any = option(
        None,
        "For all scores, or a dict by score. One with no direction has no worst group.",
        accepts=bool | dict[str, bool | None] | None,
        in_compute=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        directions = [self.higher_is_better]
        if isinstance(self.higher_is_better, dict):
            directions = list(self.higher_is_better.values())
        if not all(isinstance(direction, bool | None) for direction in directions):
            raise ValueError(
                "higher_is_better must be True, False, or one of those for each score, as in {'ssim': True}, "
                f"but it is {self.higher_is_better!r}."
            )

    @property
    def directions(self) -> dict[str, bool | None]:
        """Of the scores that `higher_is_better` names."""
        if isinstance(self.higher_is_better, dict):
            return {str(name): direction for name, direction in self.higher_is_better.items()}
        return {}

    def direction(self, name: str) -> bool | None:
        if isinstance(self.higher_is_better, dict):
            return self.directions.get(name)
        return self.higher_is_better


@final
class NamedScores(Task):
    name = "scores"
    arguments = ("scores", *SHARED_ARGUMENTS)
    roles = Roles({_SCORE: Role.OUTPUT})
    settings: ScoreSettings

    def _named_statistics(self) -> Sequence[Statistic]:
        return []  # the names come with the data

    def _read_outputs(self, builder: BatchBuilder, data: Mapping[str, Any]) -> int:
        if "scores" not in data:
            raise TypeError("scores is required: a dict or a DataFrame, with a number for each sample under each name.")
        scores = named_columns(data["scores"], "scores", _UNNAMED)
        if unknown := self.settings.directions.keys() - scores.keys():
            raise ValueError(f"higher_is_better names {listed(sorted(unknown))}, but scores holds {listed(scores)}.")
        for name, values in scores.items():
            builder.add_numbers(_SCORE + name, values)
        add_groups(builder, data.get("groups"), self.settings)
        return 0

    def _read_samples(self, batch: HostBatch, cohort: Cohort) -> HostBatch:
        _read_scores(batch, {name: _SCORE + name for name in _names(batch.columns)}, cohort)
        return batch

    def contents(self, columns: Collection[str]) -> Contents:
        if not columns:  # nothing says yet what `metrics` and `primary` refer to
            return Contents.of(self.catalog_for(columns), replace(self.settings, metrics=None, primary=None))
        return super().contents(columns)

    def catalog_for(self, columns: Collection[str]) -> Catalog:
        names = _names(columns) or list(self.settings.directions) or [_UNNAMED]
        means = [mean_score(f"mean_{name}", f"mean {name}", name, self.settings.direction(name)) for name in names]
        metrics = []
        for mean in means:
            metrics.append(disparity(mean, "gap", f"{mean.column}_gap"))
            if mean.higher_is_better is not None:
                metrics.append(disparity(mean, "worst", f"worst_group_{mean.column}"))
        context = list(map(pooled_value, means))
        return Catalog(
            task=self.name, columns=frozenset(names), metrics=metrics, context=context, by_group=means, primary=means
        )


def _names(columns: Collection[str]) -> list[str]:
    return [column.removeprefix(_SCORE) for column in columns if column.startswith(_SCORE)]
