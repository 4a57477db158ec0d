"""The mask states of versions 1 and 2, in today's columns. Their samples keep the reading that they had then."""

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import Batch
from torchfair._state.storage import Saved
from torchfair._tasks.segmentation.columns import (
    LESIONS,
    MEASURED,
    NOISE,
    NOT_MEASURED,
    OVERLAP,
    RANGES,
    TRUE,
    VOXELS,
    WHITE,
    Fields,
    ranges_column,
    reading_count,
)
from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES
from torchfair._tasks.segmentation.options import SegmentationSettings

STORED_MEASURES = "stored measures"

# The first fields of version 2's two columns of statistics.
_RANGES_2 = (
    *("low", "high", "fraction", "labels", "fewest_channels", "most_channels"),
    *("target_low", "target_high", "target_fraction", "target_labels", "target_fewest", "target_most"),
    *("best_score", "border_rows", "border_columns"),
)
_COUNTS_2 = ("from", "top", "sum_to_one", "target_nonzero", "target_visible", "target_top")


def migrated(saved: Saved, settings: SegmentationSettings, measures: list[str]) -> Saved:
    """`measures` are those of whole masks that the loading metric keeps."""
    saved = _with_measures(saved, measures)
    if not settings.lesion_overlap:  # those versions counted any touch
        saved = saved._replace(signature={**saved.signature, "lesion_overlap": 0})
    if OVERLAP not in saved.batch.columns:
        return saved
    columns, width = dict(saved.batch.to(torch.device("cpu")).columns), saved.batch.info.width
    reading: int | None
    if saved.version == 1:
        fields, reading = _of_version_1(columns), 0
    else:
        fields, reading = _of_version_2(columns, settings)

    count = reading_count(settings, bool(width) and not settings.multilabel and not settings.regions)
    readings = list(range(count)) if reading is None else [reading] * count
    for name in columns.keys() & {OVERLAP, MEASURED}:
        columns[name] = columns[name][:, readings]
        if settings.regions:  # the background was a region too
            columns[name] = columns[name][:, :, [str(region) in settings.merged for region in settings.regions]]
            width = len(settings.merged)
    columns[RANGES] = ranges_column({name: each.reshape(-1, 1, 1) for name, each in fields.items()}, columns[OVERLAP])
    if not settings.lesion_overlap and MEASURED in columns and set(measures) & set(LESION_MEASURES):
        shape = (*columns[MEASURED].shape[:-1], len(settings.lesion_sizes) + 2, 3)
        columns[LESIONS] = torch.full(shape, NOT_MEASURED, dtype=torch.int32)
    if not settings.ignored:
        del columns[VOXELS]
    return saved._replace(batch=Batch(columns, saved.batch.info._replace(width=width)).to(saved.batch.device))


def _with_measures(saved: Saved, measures: list[str]) -> Saved:
    """A single metric once kept whichever measures it was given."""
    stored = saved.signature.get(STORED_MEASURES, [])
    if not set(measures) < set(stored):
        return saved
    signature = {name: value for name, value in saved.signature.items() if name != STORED_MEASURES}
    columns = {name: column for name, column in saved.batch.columns.items() if name != MEASURED}
    if measures:
        signature[STORED_MEASURES] = measures
    if measures and columns:
        columns[MEASURED] = saved.batch.columns[MEASURED][..., [stored.index(name) for name in measures]]
    return saved._replace(batch=Batch(columns, saved.batch.info), signature=signature)


def _of_version_1(columns: dict[str, Tensor]) -> Fields:
    """Each volume was read alone. Only with `label` were there two counts: thresholded, and matched with the label."""
    overlap, wrong, stacked = columns[OVERLAP], columns.pop("wrong") != -torch.inf, columns.pop("stacked")
    if "content" in columns:  # 0 for scores, 1 for only 0 and 1, 2 for labels
        content = columns.pop("content")[:, None, None]
        is_matched = (content == 2) | ((content == 1) & (content == 2).any())
        overlap = torch.where(is_matched, overlap[:, 1:], overlap[:, :1])
    columns[OVERLAP] = overlap[:, None]
    pools_channels = (2 * (stacked >= 2).sum() > len(overlap)) & (stacked == 3)
    return {
        "score_low": torch.where(wrong[:, 0], torch.nan, 0),
        "target_low": torch.where(wrong[:, 1], torch.nan, 0),
        "target_off": wrong[:, 2] | pools_channels,
    }


def _of_version_2(columns: dict[str, Tensor], settings: SegmentationSettings) -> tuple[Fields, int | None]:
    """The ranges, and the one reading to keep; None for all."""
    old = dict(zip(_RANGES_2, columns[RANGES].T, strict=False))
    old |= dict(zip(_COUNTS_2, columns.pop("tallies").T, strict=False))
    old |= {"true": columns[OVERLAP][:, 0, :, TRUE].sum(1), VOXELS: columns[VOXELS]}
    is_label_map = old["labels"] > 0
    is_score = ~is_label_map & ((old["low"] != 0) | (old["high"] != 0))
    fields = _target_of_version_2(old) | {
        "score_low": old["low"].where(is_score, 0),
        "score_high": old["high"].where(is_score, 0),
        "score_second": is_score & (old["from"] != old["top"]),
        "best_score": old["best_score"],
        "preds_low": old["low"].where(is_label_map, 0),
        "preds_high": old["high"].where(is_label_map, 0),
        "preds_off": old["fraction"] + old["fewest_channels"].abs() + old["most_channels"].abs(),
    }
    if not is_score.any():
        return fields, 0
    scores = {name: values[is_score].numpy() for name, values in old.items()}
    if settings.score_type != "auto":  # the second reading was also for probabilities from 0 to 255
        return fields, int(settings.score_type == "logit" or scores["high"].max() > 100)
    # Every reading is kept, with a range for which today's rules choose the same one.
    score_type = _score_type_of_version_2(scores)
    if score_type == "logit":
        fields |= {"score_low": fields["score_low"].clamp(max=-1), "score_fraction": -0.5 * is_score}
    elif score_type == "probability":
        fields |= {name: fields[name].clamp(0, 1) for name in ("score_low", "score_high")}
    return fields, None


def _target_of_version_2(old: Fields) -> Fields:
    high, nonzero, top = old["target_high"], old["target_nonzero"], old["target_top"]
    second = high / 2 * ((high > NOISE) & (nonzero != top))
    has_soft_edges = (high > WHITE / 2) & (nonzero > old["target_visible"]) & (old["true"] > top)
    if has_soft_edges.any():
        high, second = high.sign(), torch.zeros_like(second)
    return {
        "target_off": old["target_fraction"] + old["target_fewest"].abs() + old["target_most"].abs(),
        "target_low": old["target_low"],
        "target_high": high,
        "target_other": second,
        "target_border": old["border_rows"].minimum(old["border_columns"]) * (old["true"] < old[VOXELS]),
    }


def _score_type_of_version_2(scores: dict[str, np.ndarray]) -> str | None:
    """None where today's rules agree, or where that version refused."""
    low, high, voxels = scores["low"].min(), scores["high"].max(), scores[VOXELS]
    inside = scores["from"] - scores["top"]
    if scores["best_score"].any():  # two channels
        if scores["sum_to_one"].sum() >= 0.98 * voxels.sum() or (low >= 0 and high <= 1):
            return "probability"
        return "logit"
    if low >= -NOISE:
        return None
    if low >= -0.5 and high <= 1.5:
        negative = 1 - inside.sum() / voxels.sum()
        if negative > 0.4 or (-low > 0.4 * high and negative > 0.02):
            return "logit"
        return None
    is_outside = (inside < 0.98 * voxels) | ((scores["low"] >= -NOISE) & (scores["high"] > 1.5))
    is_code = low in (-1, -100) and not (scores["high"] % 1).any()
    if is_outside.mean() >= 0.5 and not is_code:
        return "logit"
    return None
