"""What a result says about the rule that counted its lesions. States of version 2 counted any touch."""

from collections.abc import Collection, Sequence

import torch

from torchfair._data.batch import Batch
from torchfair._data.host import HostBatch
from torchfair._errors import counted
from torchfair._state.rows import State
from torchfair._state.storage import Saved
from torchfair._stats.samples import Cohort
from torchfair._tasks.segmentation.masks.spacing import voxel_volumes
from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES, N_PREDICTED, N_TRUE
from torchfair._tasks.segmentation.measures.whole_masks import LESIONS, MEASURED, NOT_MEASURED
from torchfair._tasks.segmentation.options import SegmentationSettings

_EARLIER_RULE = "The loaded state is from torchfair 0.2, which counted any touch as a found lesion"


def has_earlier_rule(columns: Collection[str], measures: Collection[str]) -> bool:
    return MEASURED in columns and LESIONS not in columns and not set(measures).isdisjoint(LESION_MEASURES)


def with_lesion_rule(saved: Saved, settings: SegmentationSettings) -> Saved:
    """A metric with `lesion_overlap=0` can go on from such a state. It lacks only the lesions' sizes."""
    if settings.lesion_overlap:
        return saved
    batch = saved.batch
    if has_earlier_rule(batch.columns, saved.signature.get("stored measures", ())):
        shape = (*batch.columns[MEASURED].shape[:-1], len(settings.lesion_sizes) + 2, 3)
        batch = batch.with_columns(lesions=torch.full(shape, NOT_MEASURED, dtype=torch.int32, device=batch.device))
    return saved._replace(batch=batch, signature={**saved.signature, "lesion_overlap": 0})


def require_one_lesion_rule(state: State, batch: Batch) -> None:
    measured = [names for names in (state.names, batch.columns) if MEASURED in names]
    if len({LESIONS in names for names in measured}) > 1:
        raise ValueError(
            f"{_EARLIER_RULE}, so lesions that are matched by overlap cannot be added to it. Load it into a metric "
            "with lesion_overlap=0, or call reset()."
        )


def note_lesions(batch: HostBatch, measures: Sequence[str], settings: SegmentationSettings, cohort: Cohort) -> None:
    if has_earlier_rule(batch.columns, measures):
        cohort.warn("lesion_rule", f"{_EARLIER_RULE}. Its lesion measures follow that rule, as lesion_overlap=0 does.")
    is_undecided = cohort.everyone is None or cohort.everyone.lacks("lesion_recall")
    if settings.min_lesion_size and LESIONS in batch.columns and not is_undecided:
        voxel_volumes(batch, needs_one_unit=True)
        true, predicted = batch.columns[LESIONS][:, :, 0].sum((0, 1))[[N_TRUE, N_PREDICTED]].tolist()
        cohort.note(
            "small_lesions",
            f"Left {counted(true, 'true lesion')} and {counted(predicted, 'predicted lesion')} "
            f"under min_lesion_size={settings.min_lesion_size:g} out of the lesion measures.",
        )
