"""The way from masks, or their scores, to samples."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, final

from torchfair._data.batch import Batch
from torchfair._data.builder import BatchBuilder
from torchfair._data.groups.inputs import add_groups
from torchfair._data.host import HostBatch
from torchfair._errors import Message, listed
from torchfair._state.rows import State, add_rows
from torchfair._state.storage import Saved
from torchfair._stats.catalog import Catalog
from torchfair._stats.comparison import Definition
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.samples import Cohort
from torchfair._stats.statistic import Statistic
from torchfair._tasks.segmentation.catalog import FAILED, SEGMENTATION, catalog_of
from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.columns import GIVEN, LESIONS, MEASURED, OVERLAP, RANGES, ROLES, VOXELS
from torchfair._tasks.segmentation.files.cases import paired_with_files
from torchfair._tasks.segmentation.files.pairing import AXES_ASSUMED
from torchfair._tasks.segmentation.given_scores import add_given_scores, given_measures, organs
from torchfair._tasks.segmentation.inputs import add_masks
from torchfair._tasks.segmentation.measures.definitions import MEASURES, OF_WHOLE_MASKS
from torchfair._tasks.segmentation.migration import STORED_MEASURES, migrated
from torchfair._tasks.segmentation.names import add_case_names, add_texts_of_ids
from torchfair._tasks.segmentation.options import SegmentationSettings
from torchfair._tasks.segmentation.plots import PLOTS
from torchfair._tasks.segmentation.results.class_mix import notes_on_class_mix
from torchfair._tasks.segmentation.results.cohort import read_given_scores, read_masks
from torchfair._tasks.segmentation.results.conventions import EARLIER_RULE, conventions, note_lesions
from torchfair._tasks.segmentation.results.empty_masks import notes_on_empty_masks
from torchfair._tasks.task import SHARED_ARGUMENTS, Task

_ROWS_WITHOUT_FILES = "rows_without_files"
_ABOUT_FILES = {
    _ROWS_WITHOUT_FILES: "Some rows of groups have no file in either folder or template, and were left out.",
    AXES_ASSUMED: "Arrays beside scans were read as (X, Y, Z), but their size also fits in reverse. If they are "
    "(Z, Y, X), as SimpleITK's and nnU-Net's are, these results are wrong: pass array.T.",
}


@final
class Segmentation(Task):
    """What the chosen metrics read is measured, whether or not `measures` names it."""

    name = "segmentation"
    arguments = ("preds", "target", *SHARED_ARGUMENTS, *GIVEN, "spacing", "volume_ids")
    roles = ROLES
    truth = ("true_volume",)
    catalog, plots = SEGMENTATION, PLOTS
    shows_each_class = True
    settings: SegmentationSettings

    def __init__(self, options: Mapping[str, Any], metric: Definition | None = None) -> None:
        super().__init__(options, metric)
        settings, columns = self.settings, {column for statistic in self.asked_for for column in statistic.columns}
        asked = [*settings.asked_measures, *(name for name in MEASURES if name in columns)]
        self.measures = tuple(dict.fromkeys(asked)) or ("dice",)
        self._of_whole_masks = [name for name in OF_WHOLE_MASKS if name in asked]
        self._asked = sorted({*asked, *columns})
        if FAILED in columns and settings.failure_below is None:
            raise ValueError("The failure rate needs failure_below: the Dice under which a case fails, such as 0.5.")

    @property
    def signature(self) -> dict[str, Any]:
        if not self._of_whole_masks:
            return super().signature
        return super().signature | {STORED_MEASURES: self._of_whole_masks}

    def _read(self, arguments: Mapping[str, Any], earlier_flags: frozenset[str]) -> Batch:
        arguments, has_spare_rows = paired_with_files(arguments, self.settings)
        batch = super()._read(arguments, earlier_flags)
        if has_spare_rows:
            return Batch(batch.columns, batch.info.flagged(_ROWS_WITHOUT_FILES))
        return batch

    def _read_outputs(self, builder: BatchBuilder, data: Mapping[str, Any]) -> int:
        # Groups come first, so that a mistake in them does not wait for a folder of masks to be read.
        grouping, width = BatchBuilder(), 0
        add_groups(grouping, data.get("groups"), self.settings)
        if given_measures(data):
            self._require_that_scores_will_do(data)
            add_given_scores(builder, data, self.settings)
        else:
            self._require_whole_masks(data)
            width = add_masks(builder, data, self.settings, self._of_whole_masks, _size(grouping))
        builder.extend(grouping)
        add_case_names(builder, data)
        add_texts_of_ids(builder, data)
        return width

    def _require_that_scores_will_do(self, data: Mapping[str, Any]) -> None:
        given = given_measures(data)
        if data.keys() & {"preds", "target", "volume_ids", "spacing"}:
            raise TypeError(
                f"{given[0]}= holds finished scores, so preds, target, spacing and volume_ids cannot be used."
            )
        needed = ["dice" if name == FAILED else name for name in self._asked]
        needed += ["dice"] * (self.settings.failure_below is not None)
        for name in needed:
            title = MEASURES[name].title if name in MEASURES else name
            if name in GIVEN and name not in given:
                raise TypeError(f"{title} needs masks, or its scores as {name}=.")
            if name not in given:
                raise TypeError(f"{title} needs masks. Pass your own scores to ScoreGap or ScoreFairness.")

    def _require_whole_masks(self, data: Mapping[str, Any]) -> None:
        if "nsd" in self._of_whole_masks and self.settings.nsd_tolerance is None:
            raise ValueError(
                "NSD needs nsd_tolerance: how far a boundary may be off, such as 2.0 mm, or one distance a class."
            )
        if self._of_whole_masks and "volume_ids" in data:
            raise ValueError(
                f"{listed(self._of_whole_masks)} cannot be added up over the pieces of a volume, so volume_ids cannot "
                "be used. Pass whole volumes, or measure only dice, iou, sensitivity, precision and volume_error."
            )

    def _read_samples(self, batch: HostBatch, cohort: Cohort) -> HostBatch:
        for flag, text in _ABOUT_FILES.items():
            if flag in batch.info.flags:
                cohort.note(flag, text)
        if OVERLAP in batch.columns:
            batch = read_masks(batch, self.settings, self.measures, cohort)
            note_lesions(batch, self.measures, self.settings, cohort)
            return batch
        return read_given_scores(batch, self.settings, cohort)

    def add(self, state: State, batch: Batch) -> State:
        if len({LESIONS in names for names in (state.names, batch.columns) if MEASURED in names}) > 1:
            raise ValueError(
                f"{EARLIER_RULE}, so lesions that are matched by overlap cannot be added to it. Load it into a metric "
                "with lesion_overlap=0, or call reset()."
            )
        return add_rows(state, batch, owned=(OVERLAP, RANGES, VOXELS))

    def migrate(self, saved: Saved) -> Saved:
        return migrated(saved, self.settings, self._of_whole_masks)

    def classes_of(self, batch: Batch) -> list[str]:
        if batch.info.width:
            return list(scored_classes(batch.info.width, self.settings).values())
        return organs(batch.columns)

    def catalog_for(self, columns: Collection[str]) -> Catalog:
        measures = self.measures
        if not self._asked:
            measures = tuple(given_measures(columns)) or measures
        return catalog_of(measures, self.settings.failure_below is not None)

    def conventions(self, cohort: Cohort) -> list[str]:
        return conventions(self.measures, self.settings, cohort)

    def describe(self, evaluation: Evaluation, statistics: Sequence[Statistic]) -> tuple[dict[str, Any], list[Message]]:
        notes = notes_on_empty_masks(evaluation, statistics) + notes_on_class_mix(evaluation, statistics)
        return {}, [Message("note", "task", text) for text in notes]


def _size(grouping: BatchBuilder) -> int | None:
    if not grouping.columns:
        return None
    return grouping.batch().size
