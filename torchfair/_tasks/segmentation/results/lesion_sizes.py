"""Each group's detection rate by lesion size. Each lesion is a sample, and a patient's lesions are one cluster."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from torchfair._data.groups.attributes import Attribute
from torchfair._data.host import HostBatch
from torchfair._stats.evaluation import Evaluation
from torchfair._stats.intervals.group_rows import group_limits
from torchfair._stats.results import IntervalOptions, Row
from torchfair._stats.samples import Cohort, Samples
from torchfair._stats.statistic import Mean
from torchfair._tasks.ids import SampleSelector
from torchfair._tasks.segmentation.classes import FOREGROUND
from torchfair._tasks.segmentation.columns import LESIONS
from torchfair._tasks.segmentation.masks.spacing import voxel_volumes
from torchfair._tasks.segmentation.measures.lesions import N_FOUND, N_TRUE
from torchfair._tasks.segmentation.options import SegmentationSettings

INDEX = ("attribute", "group", "class", "size")
COLUMNS = ("n_cases", "n_lesions", "n_found", "detection_rate", "low", "high")

_DETECTION_RATE = Mean(
    name="detection_rate",
    title="detection rate",
    description="The share of true lesions that were found.",
    column="found",
    higher_is_better=True,
    range=(0.0, 1.0),
    discrete=True,
)


def lesion_rows(source: Evaluation, options: IntervalOptions) -> list[Row]:
    """A size that no group has is left out."""
    cohort, settings = source.cohort, source.settings
    batch = cohort.batch
    if cohort.everyone is not None and (reason := cohort.everyone.lacks("lesion_recall")):
        raise ValueError(f"lesions_by_size is undefined: {reason}.")
    if batch is None or LESIONS not in batch.columns or (batch.columns[LESIONS] < 0).any():
        raise ValueError(
            "lesions_by_size needs the lesions of every case. Evaluate the masks with a lesion measure, such as "
            "measures=['dice', 'lesion_recall']."
        )
    assert isinstance(settings, SegmentationSettings)
    voxel_volumes(batch, needs_one_unit=True)
    columns = [
        [{"class": name, "size": size, **row} for row in _of_one_size(source, batch, counts, options)]
        for position, name in enumerate(cohort.classes or [FOREGROUND])
        for size, counts in zip(_sizes(settings), batch.columns[LESIONS][:, position, 1:].swapaxes(0, 1), strict=True)
        if counts[:, N_TRUE].any()
    ]
    return [row for of_group in zip(*columns, strict=True) for row in of_group]


def _sizes(settings: SegmentationSettings) -> list[str]:
    edges = [f"{edge:g}" for edge in settings.lesion_sizes]
    if not edges:
        return ["any"]
    return [f"<{edges[0]}", *(f"{low}-{high}" for low, high in pairwise(edges)), f">={edges[-1]}"]


def _of_one_size(source: Evaluation, batch: HostBatch, counts: np.ndarray, options: IntervalOptions) -> Iterator[Row]:
    """Each group, and then all. `counts` is (cases, 3), of one class."""
    found_and_missed = np.stack([counts[:, N_FOUND], counts[:, N_TRUE] - counts[:, N_FOUND]], 1).ravel()
    cases, is_missed = np.divmod(np.repeat(np.arange(len(found_and_missed)), found_and_missed), 2)
    given = {name: batch.columns[name] for name in ("subject_ids", "sample_weight") if name in batch.columns}
    selector = SampleSelector(HostBatch({"subject_ids": np.arange(batch.size)} | given, batch.info).take(cases))
    lesions = Samples(**selector.fields(None, {"found": is_missed == 0}))
    is_first_of_case = np.diff(cases, prepend=-1) > 0

    everyone = Attribute("All", ["All"], np.zeros(batch.size, np.int64))
    for of_cases in [*source.cohort.attributes, everyone]:
        if not of_cases.groups:
            continue
        attribute = Attribute(of_cases.name, of_cases.groups, of_cases.codes[cases])
        evaluation = Evaluation(Cohort([attribute], everyone=lesions, whole=lesions), source.settings)
        grouped = evaluation.grouped(lesions, attribute)
        sizes = grouped.count(is_first_of_case), grouped.n, grouped.count(lesions["found"])
        limits = group_limits(evaluation, _DETECTION_RATE, (lesions,), attribute, options)[..., 0]
        figures = *sizes, evaluation.values(_DETECTION_RATE, grouped), *limits
        for position, group in enumerate(attribute.groups):
            row: Row = {name: column[position].item() for name, column in zip(COLUMNS, figures, strict=True)}
            if 0 < row["n_cases"] < of_cases.min_size:
                row |= dict.fromkeys(COLUMNS[1:], math.nan)
            yield {"attribute": attribute.name, "group": group, **row}
