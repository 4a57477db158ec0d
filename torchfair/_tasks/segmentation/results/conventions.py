"""The sentences of `methods()` that say how masks were measured."""

from collections.abc import Sequence

from torchfair._stats.samples import Cohort
from torchfair._tasks.segmentation.measures.definitions import MEASURES
from torchfair._tasks.segmentation.measures.lesion_rule import has_earlier_rule
from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES
from torchfair._tasks.segmentation.options import SegmentationSettings

_DEFINITIONS = {
    "hd95": "HD95 is the larger of the two directed 95th percentiles of the distances between boundary voxels.",
    "assd": "ASSD is the mean distance from each boundary voxel of either mask to the other's boundary.",
    "nsd": "NSD is the share of both masks' boundary voxels, unweighted by area, within the tolerance of the other's.",
    "lesion_dice": "Lesion Dice is the summed Dice of matched pairs over the number of matched, missed and "
    "false lesions.",
}


def conventions(measures: Sequence[str], settings: SegmentationSettings, cohort: Cohort) -> list[str]:
    if cohort.batch is None or "overlap" not in cohort.batch.columns:  # scores from elsewhere have their own
        return []
    sentences = []
    if set(measures) & set(LESION_MEASURES):
        sentences += _of_lesions(settings, has_earlier_rule(cohort.batch.columns, measures), cohort.metadata["unit"])
    sentences += [_DEFINITIONS[name] for name in measures if name in _DEFINITIONS]
    if any(MEASURES[name].has_unit for name in measures) and cohort.metadata["unit"] == "spacing":
        sentences.append("Distances are in the unit of the voxel spacing, which for a scan's header is mm.")
    if {"hd95", "assd"} & set(measures):
        sentences.append("A structure in only one of the two masks was given the volume's diagonal as its distance.")
    return sentences


def _of_lesions(settings: SegmentationSettings, any_touch: bool, unit: str) -> list[str]:
    matching = f"were matched one to one where their IoU was at least {settings.lesion_overlap:g}"
    if any_touch or not settings.lesion_overlap:
        matching = "counted as found or correct if they shared any voxel"
    sentences = [
        f"A lesion is a set of voxels connected by faces, edges or corners; true and predicted lesions {matching}."
    ]
    if settings.min_lesion_size:
        size = f"{settings.min_lesion_size:g} {'voxels' if unit == 'voxels' else 'cubic units of the spacing'}"
        sentences.append(f"Lesions under {size} were left out of both masks for the lesion measures.")
    return sentences
