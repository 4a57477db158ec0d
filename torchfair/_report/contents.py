"""Which columns a report has."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from torchfair._core.comparison import CONTEXT_COLUMNS, DEFINITIONS, Definition
from torchfair._core.statistic import STATISTICS, Statistic
from torchfair._errors import listed

_GROUP_COLUMNS = {
    "classification": ("auc", "accuracy", "bce", "ece", "tpr", "fpr", "tnr", "selection_rate", "f1"),
    "segmentation": ("mean_dice",),
}


@dataclass(frozen=True)
class Contents:
    task: str
    definitions: list[Definition]  # the summary's columns
    statistics: list[Statistic]  # the columns for each group
    chosen: bool  # by the user, so none may be dropped

    @classmethod
    def of(cls, task: str, metrics: Iterable[Any] | None) -> "Contents":
        """`metrics` holds column names, or metrics such as `Disparity(...)`; None for all."""
        known = {name: column for name, column in (DEFINITIONS | CONTEXT_COLUMNS).items() if column.task == task}
        usual = [STATISTICS[name] for name in _GROUP_COLUMNS[task]]
        if metrics is None:
            return cls(task, list(known.values()), usual, False)
        definitions: dict[str, Definition] = {}
        for metric in [metrics] if isinstance(metrics, str) else metrics:
            definition = known.get(metric) if isinstance(metric, str) else getattr(metric, "definition", None)
            if not isinstance(definition, Definition) or definition.task != task:
                raise ValueError(f"{metric!r} is not a {task} metric. Pass a Disparity, or one of {listed(known, 30)}.")
            if own := getattr(metric, "options", None):
                raise ValueError(f"A report applies its own options to every metric. Pass {listed(own)} to the report.")
            if definitions.setdefault(definition.name, definition) != definition or definition.name in (
                "n",
                "n_groups",
            ):
                raise ValueError(f"Two columns are called {definition.name!r}. Give each Disparity its own name=.")
        if not definitions:
            raise ValueError("metrics is empty. Name at least one, or leave it out for all of them.")
        needed = dict.fromkeys(statistic for column in definitions.values() for statistic in column.statistics)
        statistics = [
            *(statistic for statistic in usual if statistic in needed),
            *(s for s in needed if s not in usual),
        ]
        if len({statistic.name for statistic in statistics}) < len(statistics):
            raise ValueError("Two different statistics share a name. Give each Disparity its own name=.")
        return cls(task, list(definitions.values()), statistics, True)

    @property
    def metrics(self) -> list[Definition]:
        """The fairness metrics among the summary's columns."""
        return [column for column in self.definitions if CONTEXT_COLUMNS.get(column.name) != column]

    @property
    def has_confusion(self) -> bool:
        return any(statistic.needs == "confusion" for statistic in self.statistics)

    @property
    def needs_labels(self) -> bool:
        return self.chosen and any(definition.needs_labels for definition in self.definitions)

    def without_labels(self) -> "Contents":
        definitions = [definition for definition in self.definitions if not definition.needs_labels]
        statistics = [statistic for statistic in self.statistics if not statistic.needs_labels]
        return Contents(self.task, definitions, statistics, self.chosen)
