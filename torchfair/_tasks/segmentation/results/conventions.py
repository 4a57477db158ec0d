"""What a report says about how masks were measured."""

from collections.abc import Collection, Sequence

from torchfair._data.host import HostBatch
from torchfair._errors import plural
from torchfair._stats.samples import Cohort
from torchfair._tasks.segmentation.columns import LESIONS, MEASURED, OVERLAP
from torchfair._tasks.segmentation.masks.spacing import voxel_volumes
from torchfair._tasks.segmentation.measures.definitions import MEASURES
from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES, N_PREDICTED, N_TRUE
from torchfair._tasks.segmentation.options import SegmentationSettings

EARLIER_RULE = "The loaded state is from torchfair 0.2, which counted any touch as a found lesion"
_DEFINITIONS = {
    "hd95": "HD95 is the larger of the two directed 95th percentiles of the distances between boundary voxels.",
    "assd": "ASSD is the mean distance from each boundary voxel of either mask to the other's boundary.",
    "nsd": "NSD is the share of both masks' boundary voxels, unweighted by area, within the tolerance of the other's.",
    "lesion_dice": "Lesion Dice is the summed Dice of matched pairs over the number of matched, missed and "
    "false lesions.",
}


def conventions(measures: Sequence[str], settings: SegmentationSettings, cohort: Cohort) -> list[str]:
    if cohort.batch is None or OVERLAP not in cohort.batch.columns:  # scores from elsewhere have their own
        return []
    sentences = []
    if set(measures) & set(LESION_MEASURES):
        sentences += _of_lesions(settings, _has_earlier_rule(cohort.batch.columns, measures), cohort.metadata["unit"])
    sentences += [_DEFINITIONS[name] for name in measures if name in _DEFINITIONS]
    if any(MEASURES[name].has_unit for name in measures) and cohort.metadata["unit"] == "spacing":
        sentences.append("Distances are in the unit of the voxel spacing, which for a scan's header is mm.")
    if {"hd95", "assd"} & set(measures):
        sentences.append("A structure in only one of the two masks was given the volume's diagonal as its distance.")
    return sentences


def note_lesions(batch: HostBatch, measures: Sequence[str], settings: SegmentationSettings, cohort: Cohort) -> None:
    if _has_earlier_rule(batch.columns, measures):
        cohort.warn("lesion_rule", f"{EARLIER_RULE}. Its lesion measures follow that rule, as lesion_overlap=0 does.")
    if settings.min_lesion_size and set(measures).isdisjoint(LESION_MEASURES):
        advice = "Add one, such as measures=['dice', 'lesion_recall']."
        cohort.warn("small_lesions", f"min_lesion_size changed nothing, as it is only for lesion measures. {advice}")
    is_undecided = cohort.everyone is None or cohort.everyone.lacks("lesion_recall")
    if settings.min_lesion_size and LESIONS in batch.columns and not is_undecided:
        voxel_volumes(batch, needs_one_unit=True)
        true, predicted = batch.columns[LESIONS][:, :, 0].sum((0, 1))[[N_TRUE, N_PREDICTED]].tolist()
        cohort.note(
            "small_lesions",
            f"Left {plural(true, 'true lesion')} and {plural(predicted, 'predicted lesion')} "
            f"under min_lesion_size={settings.min_lesion_size:g} out of the lesion measures.",
        )


def _has_earlier_rule(columns: Collection[str], measures: Collection[str]) -> bool:
    return MEASURED in columns and LESIONS not in columns and not set(measures).isdisjoint(LESION_MEASURES)


def _of_lesions(settings: SegmentationSettings, any_touch: bool, unit: str) -> list[str]:
    matching = f"were matched one to one where their IoU was at least {settings.lesion_overlap:g}"
    if any_touch or not settings.lesion_overlap:
        matching = "counted as found or correct if they shared any voxel"
    sentences = [
        f"A lesion is a set of voxels connected by faces, edges or corners; true and predicted lesions {matching}."
    ]
    if settings.min_lesion_size:
        units = "voxels" if unit == "voxels" else "cubic units of the spacing (square units in 2D)"
        size = f"{settings.min_lesion_size:g} {units}"
        sentences.append(f"Lesions under {size} were left out of both masks for the lesion measures.")
    return sentences
