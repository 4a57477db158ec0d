"""The way from masks, or their scores, to samples."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, final

from torchfair._core.comparison import Catalog
from torchfair._core.evaluation import Evaluation
from torchfair._core.samples import Cohort
from torchfair._core.statistic import Statistic
from torchfair._core.task import Task
from torchfair._groups.inputs import add_groups
from torchfair._segmentation.catalog import SEGMENTATION
from torchfair._segmentation.cohort import read_segmentation
from torchfair._segmentation.empty_masks import effect_of_empty_masks
from torchfair._segmentation.evidence import upgraded
from torchfair._segmentation.files.cases import paired_by_name
from torchfair._segmentation.inputs import add_masks
from torchfair._segmentation.options import SegmentationSettings
from torchfair._state.base import State
from torchfair._table.builder import TableBuilder
from torchfair._table.host import HostTable
from torchfair._table.table import Table

_ROWS_WITHOUT_FILES = "rows without files"


@final
class Segmentation(Task):
    name = "segmentation"
    arguments = ("preds", "target", "groups", "dice", "sample_ids", "subject_ids", "volume_ids", "sample_weight")
    settings: SegmentationSettings

    def __init__(self, options: Mapping[str, Any], needs_masks: bool = False) -> None:
        self._needs_masks = needs_masks
        self.settings = SegmentationSettings.of(options)

    def _read(self, arguments: Mapping[str, Any]) -> Table:
        arguments, has_spare_rows = paired_by_name(arguments)
        table = super()._read(arguments)
        if has_spare_rows:
            return Table(table.columns, table.info.flagged(_ROWS_WITHOUT_FILES))
        return table

    def _read_outputs(self, builder: TableBuilder, data: Mapping[str, Any]) -> int:
        # Groups come first, so that a mistake in them does not wait for a folder of masks to be read.
        grouping, width = TableBuilder(), 0
        add_groups(grouping, data.get("groups"), self.settings)
        if "dice" not in data:
            size = None
            if grouping.columns:
                size = grouping.table().size
            width = add_masks(builder, data.get("preds"), data.get("target"), self.settings, size)
        elif self._needs_masks:
            raise TypeError("IoU needs masks: it cannot be worked out from dice=. Pass your own scores to ScoreGap.")
        elif data.keys() & {"preds", "target", "volume_ids"}:
            raise TypeError("dice= holds finished scores, so it cannot be combined with preds, target or volume_ids.")
        else:
            builder.add_numbers("dice", data["dice"])
        builder.extend(grouping)
        return width

    def _read_samples(self, table: HostTable, cohort: Cohort) -> HostTable:
        if _ROWS_WITHOUT_FILES in table.info.flags:
            cohort.notes.append("Some rows of groups have no file in either folder, and were left out.")
        return read_segmentation(table, self.settings, cohort)

    def add(self, state: State, batch: Table) -> State:
        return super().add(state, upgraded(batch, self.settings))

    def catalog(self, columns: Collection[str]) -> Catalog:
        return SEGMENTATION

    def describe(self, evaluation: Evaluation, statistics: Sequence[Statistic]) -> tuple[dict[str, Any], list[str]]:
        attributes = evaluation.cohort.attributes
        return {}, [note for attribute in attributes for note in effect_of_empty_masks(evaluation, attribute)]
