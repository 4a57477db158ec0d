"""The measures that need a case's whole masks: surfaces and lesions. They are taken on the host, a case at a time.

The column "measured" is (B, readings, scored classes, measures), so that `compute` can choose the reading as it does
for the counts.
"""

from collections.abc import Sequence
from typing import final

import numpy as np
import torch
from torch import Tensor

from torchfair._errors import listed
from torchfair._tasks.segmentation.classes import scored_classes
from torchfair._tasks.segmentation.evidence import AS_LOGITS, OVERSHOOT
from torchfair._tasks.segmentation.lesions import LESION_MEASURES, lesion_counts
from torchfair._tasks.segmentation.masks import masks_of, piece_of, spans_of
from torchfair._tasks.segmentation.options import SegmentationSettings
from torchfair._tasks.segmentation.shapes import MaskForm, Scored, spatial_order
from torchfair._tasks.segmentation.surfaces import SURFACE_MEASURES, surface_measures
from torchfair._tasks.segmentation.voxels import Span

MEASURED = "measured"
NOT_MEASURED = -1.0
"""For a reading that the sample's own values all but rule out. `compute` raises if it is chosen after all."""

_NEARLY_0 = 1e-4
_LARGE = 2**15  # voxels


def measure_whole_masks(
    form: MaskForm, settings: SegmentationSettings, measures: Sequence[str], spacing: np.ndarray, readings: int
) -> Tensor:
    """`spacing` is (B, spatial axes)."""
    names = scored_classes(form.width, settings)
    tolerances = None
    if "nsd" in measures:
        tolerances = _tolerances(settings.nsd_tolerance, names)
    axes = spatial_order(form.preds)  # flattening them in another order would copy them
    cases = zip(form.preds.permute(0, 1, *axes), form.target.permute(0, 1, *axes), spacing, strict=True)
    rows = []
    for preds, target, sizes in cases:
        one = form._replace(preds=preds[None], target=target[None])
        case = _Case(one, settings, list(names), sizes[np.array(axes) - 2])
        rows.append(case.measure(measures, tolerances, readings))
    return torch.from_numpy(np.stack(rows))


def _tolerances(given: float | list[float] | dict[str | int, float], names: dict[int, str]) -> list[float]:
    if isinstance(given, int | float):
        return [given] * len(names)
    if isinstance(given, list):
        found = given
    else:
        by_name = {str(name): tolerance for name, tolerance in given.items()}
        keys = list(names.values())
        if not by_name.keys() & set(keys):
            keys = list(map(str, names))  # the labels
        found = [by_name[key] for key in keys if key in by_name]
    if not len(found) == len(given) == len(names):
        raise ValueError(
            f"nsd_tolerance must be one number, or one for each class that is scored: {listed(names.values(), 30)}. "
            f"It is {given!r}."
        )
    return found


@final
class _Case:
    """One pair of masks, with a batch axis."""

    def __init__(self, form: MaskForm, settings: SegmentationSettings, scored: list[int], spacing: np.ndarray) -> None:
        self._form, self._settings, self._scored = form, settings, scored
        piece = piece_of(form.preds, form.target, form, settings)
        spans = spans_of(piece, form)
        self._scores: Span | None = spans.get("preds")
        self._masks = masks_of(piece, spans, form, settings)
        self._ignored = None
        if piece.ignored is not None:
            self._ignored = piece.ignored[0].cpu().numpy()
        # Along an axis of length 1 every voxel would be at the boundary, so such a volume is a picture.
        size = np.array(form.target.shape[2:])
        kept = size > 1
        kept[-1] |= not kept.any()
        self._size, self._spacing = size[kept].tolist(), spacing[kept].tolist()

    def measure(self, measures: Sequence[str], tolerances: list[float] | None, readings: int) -> np.ndarray:
        """(readings, classes, measures)."""
        values = np.full((readings, len(self._scored), len(measures)), NOT_MEASURED)
        true = self._on_host(self._masks.true)
        done: dict[int, np.ndarray] = {}
        for reading in self._possible_readings():
            predicted = self._on_host(self._masks.predicted[reading])
            same = next((other for other, mask in done.items() if np.array_equal(mask, predicted)), None)
            if same is None:
                done[reading] = predicted
                values[reading] = self._of_pair(predicted, true, measures, tolerances)
            else:
                values[reading] = values[same]
        values[len(self._masks.predicted) :] = values[0]  # as for the counts
        return values

    def _possible_readings(self) -> list[int]:
        """A wrong reading can make a mask that takes a hundred times as long as the right one."""
        readings = list(range(len(self._masks.predicted)))
        if self._scores is None:
            return readings
        score_type, low = self._settings.score_type, self._scores.low.item()
        if score_type == "probability":
            return readings
        if score_type == "logit" or low < -OVERSHOOT:
            return [AS_LOGITS]
        if low >= 0 and self._has_background_at_0():  # as logits, all of it would be foreground
            readings.remove(AS_LOGITS)
        return readings

    def _has_background_at_0(self) -> bool:
        """As masks and probabilities do, and logits that are never negative do only by chance."""
        assert self._scores is not None
        low = self._scores.low.item()
        if self._ignored is not None:  # they were set to 0
            low = float(self._form.preds.min())
        return low == 0 or (0 < low < _NEARLY_0 and self._form.preds.numel() > _LARGE)

    def _on_host(self, mask: Tensor) -> np.ndarray:
        """(1, channels, voxels) -> (channels, *size), with no class at the ignored voxels."""
        values = mask[0].cpu().numpy()
        if self._ignored is not None:
            values = np.where(self._ignored, values.dtype.type(self._no_class), values)
        return values.reshape(-1, *self._size)

    @property
    def _no_class(self) -> int:
        if self._form.scored is Scored.CLASSES and 0 in self._scored:
            return self._form.width
        return 0

    def _of_pair(
        self, predicted: np.ndarray, true: np.ndarray, measures: Sequence[str], tolerances: list[float] | None
    ) -> np.ndarray:
        """(classes, measures)."""
        if self._form.scored is Scored.CLASSES:
            return self._of_maps(predicted[0], true[0], self._scored, measures, tolerances)
        rows = []
        for index, channel in enumerate(self._scored):
            own = tolerances and tolerances[index : index + 1]
            rows.append(self._of_maps(predicted[channel], true[channel], [1], measures, own))
        return np.concatenate(rows)

    def _of_maps(
        self,
        predicted: np.ndarray,
        true: np.ndarray,
        labels: list[int],
        measures: Sequence[str],
        tolerances: list[float] | None,
    ) -> np.ndarray:
        found: dict[str, np.ndarray] = {}
        if of_surfaces := [name for name in measures if name in SURFACE_MEASURES]:
            found |= surface_measures(predicted, true, labels, of_surfaces, self._spacing, tolerances)
        if of_lesions := [name for name in measures if name in LESION_MEASURES]:
            for name, counts in lesion_counts(predicted, true, labels, of_lesions).items():
                with np.errstate(invalid="ignore"):
                    found[name] = counts[:, 0] / counts[:, 1]
        return np.stack([found[name] for name in measures], 1)
