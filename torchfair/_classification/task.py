"""The way from a classifier's arguments to its samples."""

from collections.abc import Iterable, Mapping
from typing import Any, final

from torchfair._classification.cohort import read_classification
from torchfair._classification.grids import Counting
from torchfair._classification.inputs import add_scores
from torchfair._classification.options import ClassificationSettings
from torchfair._core.comparison import Definition
from torchfair._core.samples import Cohort
from torchfair._core.task import Task
from torchfair._groups.inputs import add_groups
from torchfair._state.base import State
from torchfair._state.rows import add_rows
from torchfair._table.builder import TableBuilder
from torchfair._table.table import Table


@final
class Classification(Task):
    name = "classification"
    arguments = ("preds", "target", "groups", "sample_ids", "subject_ids", "sample_weight")
    settings: ClassificationSettings

    def __init__(self, options: Mapping[str, Any], definitions: Iterable[Definition], needs_target: bool) -> None:
        self.settings = settings = ClassificationSettings.of(options)
        self._needs_target = needs_target or "best_f1" in [settings.threshold] or settings.regression_split == "mean"
        defaults = {statistic.default_threshold for definition in definitions for statistic in definition.statistics}
        fixed_cuts = all(default is not None and settings.cut(0, default) is not None for default in defaults)
        declared = any(option is not None for option in (settings.num_groups, settings.group_names, settings.bins))
        # float32 holds 0, 1, a class number and any wrong value in 4 bytes. Other labels may be text, or large.
        self._narrow = "target" if settings.pos_label is None and settings.regression_split is None else None
        self._counting = None
        if settings.score_bins or (fixed_cuts and declared and settings.regression_split is None):
            self._counting = Counting(settings)

    def _read_outputs(self, builder: TableBuilder, data: Mapping[str, Any]) -> int:
        if "target" not in data and self._needs_target:
            raise TypeError("target is required here, because labels are used. Pass (preds, target, groups).")
        width = add_scores(builder, data.get("preds"), data.get("target"), self.settings)
        add_groups(builder, data.get("groups"), self.settings)
        return width

    def add(self, state: State, batch: Table) -> State:
        counts = self._counting and self._counting.add(state, batch)
        return add_rows(state, batch, self._narrow) if counts is None else counts

    @property
    def signature(self) -> dict[str, Any]:
        return super().signature | ({} if self._counting is None else {"state": "counts"})

    def _read_samples(self, table: Table, cohort: Cohort) -> Table:
        return read_classification(table, self.settings, cohort)
