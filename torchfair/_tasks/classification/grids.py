"""When a classifier's samples can be kept as counts, and where the slots of each column then end."""

import math
from collections.abc import Iterable
from typing import final

import numpy as np
import torch
from torch import Tensor

from torchfair._data.batch import COUNT, COVARIATE, GROUP, LANE, Batch
from torchfair._data.builder import HALF_PRECISION, half_precision_flag
from torchfair._data.groups.grouping import Grouping
from torchfair._data.values import MISSING, text_code
from torchfair._options import ROUNDING
from torchfair._state.counts import MAX_CELLS, Axis, Grid, add_counts
from torchfair._state.rows import Rows, State
from torchfair._tasks.classification.inputs import FLOAT_PREDS, TWO_READINGS, VOID_LABELS, as_margins, as_probabilities
from torchfair._tasks.classification.migration import NEGATIVE_STEPS
from torchfair._tasks.classification.options import ClassificationSettings, Threshold
from torchfair._tasks.score_types import PROBABILITY_RANGE, only_logits

_LARGEST_SCORE = float(np.finfo(np.float32).max)
_SAVED_EDGES = (*NEGATIVE_STEPS, np.nextafter(-ROUNDING, -1), 0.5, 1 + ROUNDING)  # so that old states' bins stay apart
_TEXT_CODES_END = -(2.0**52)
_SMALL_CLASSES = range(-2, 11)  # beside `pos_label`, which of these occur tells classes from scores and markers


@final
class _ScoreAxis(Axis):
    """Every slot has a twin for values that only a logit can have, so that a larger code cannot hide one."""

    def __init__(self, exact: Iterable[float], edges: Iterable[float]) -> None:
        super().__init__(exact, edges)
        self.size *= 2

    def slots(self, values: Tensor) -> Tensor:
        return super().slots(values).add_(only_logits(values), alpha=self.size // 2)

    def confined(self, largest: Tensor) -> Tensor:
        return torch.cat(list(map(super().confined, largest.chunk(2))))


@final
class Counting:
    """Adds batches to a state as counts, where nothing would be lost."""

    def __init__(self, settings: ClassificationSettings, labels_choose_threshold: bool) -> None:
        """`labels_choose_threshold` says that a batch with a target needs its scores kept."""
        self._settings, self._labels_choose_threshold = settings, labels_choose_threshold
        self._grids: dict[tuple[object, ...], Grid | None] = {}

    def add(self, state: State, batch: Batch) -> State | None:
        """None where the batch, or the state, needs rows."""
        form = (*batch.columns, batch.info.width, batch.info.flags)
        if form not in self._grids:
            self._grids[form] = self._grid(batch)
        grid = self._grids[form]
        if grid is None or isinstance(state, Rows):
            return None
        if grid.lanes and LANE not in batch.columns:
            batch = self._in_lanes(batch)
        return add_counts(state, batch, grid)

    def _lanes(self, batch: Batch) -> int:
        """Each label has a grid of its own. So has each class under each reading, and the top class."""
        settings = self._settings
        if not batch.info.width:
            return 0
        if settings.num_labels:
            return settings.num_labels
        readings = 2 if settings.score_type == "auto" else 1
        return (settings.num_classes or 1) * readings + self._has_top_class(batch)

    def _has_top_class(self, batch: Batch) -> bool:
        return bool(self._settings.num_classes) and "target" in batch.columns

    def _in_lanes(self, batch: Batch) -> Batch:
        """Only all the data can tell probabilities from logits, so a softmax matrix is counted both ways."""
        settings, matrix, info = self._settings, batch.columns["preds"], batch.info
        if settings.num_labels:
            return batch
        wanted = slice(1, 2)
        if settings.num_classes:
            wanted = slice(None)
        elif settings.score_column is not None:
            wanted = slice(settings.score_column, settings.score_column + 1)

        if settings.score_type == "auto":
            lanes = [as_probabilities(matrix)[:, wanted], as_margins(matrix)[:, wanted]]
            info = info.flagged(TWO_READINGS)
        elif settings.score_type == "logit":
            lanes = [as_margins(matrix)[:, wanted]]
        else:
            lanes = [matrix[:, wanted]]
        if self._has_top_class(batch):
            correct = matrix.argmax(1) == batch.columns["target"]
            lanes.append(correct[:, None].to(matrix.dtype))
        return Batch({**batch.columns, "preds": torch.cat(lanes, 1)}, info)

    def _grid(self, batch: Batch) -> Grid | None:
        binned = self._settings.score_bins is not None
        if any(name.endswith(("_ids", "_weight")) or name.startswith(COVARIATE) for name in batch.columns):
            return None
        if self._labels_choose_threshold and "target" in batch.columns and not binned:
            return None
        axes = {name: self._axis(name, batch) for name in batch.columns if name not in (COUNT, LANE)}
        if all(axes.values()):
            grid = Grid({name: axis for name, axis in axes.items() if axis}, self._lanes(batch))
            if grid.cells <= MAX_CELLS or (binned and grid.cells <= 8 * MAX_CELLS):
                return grid
        if binned:
            raise ValueError(
                "score_bins keeps a grid of counts, so it needs float scores; every attribute declared, by num_groups, "
                "group_names or cut points; score_column beside pos_label for a matrix; and "
                f"at most {8 * MAX_CELLS:,} cells. Leave score_bins out for exact results, or lower it."
            )
        return None

    def _axis(self, name: str, batch: Batch) -> Axis | None:
        if name == "preds":
            return self._score_axis(batch)
        if name == "target":
            return self._label_axis()
        grouping = self._settings.grouping(name.removeprefix(GROUP))
        rounded = any(half_precision_flag(name, dtype) in batch.info.flags for dtype in HALF_PRECISION)
        if rounded and grouping.bins is not None and not self._settings.score_bins:
            return None  # whether rounding has harmed it depends on every value
        return _group_axis(grouping)

    def _score_axis(self, batch: Batch) -> Axis | None:
        settings, width = self._settings, batch.info.width
        picks_class = settings.pos_label is not None
        is_softmax = bool(width) and not settings.num_labels
        if is_softmax and picks_class and settings.score_column is None:
            return None  # which column is meant depends on the labels that occur
        whole_classes = picks_class and FLOAT_PREDS not in batch.info.flags and settings.score_type != "raw"
        if not is_softmax and (settings.num_classes or whole_classes):
            return None  # predicted classes
        exact: set[float] = {-1, 0, 1, PROBABILITY_RANGE[0]}
        if isinstance(settings.positive, int | float):
            exact.update([settings.positive, *_SMALL_CLASSES])
        exact.update(*settings.fixed_thresholds)
        if not all(isinstance(settings.threshold_of(index), Threshold) for index in range(settings.classes or 1)):
            exact.add(0.5)
        edges = [PROBABILITY_RANGE[1], -_LARGEST_SCORE, _LARGEST_SCORE]
        if settings.score_bins:
            edges += [*_bin_edges(settings.score_bins, settings.score_type), *_SAVED_EDGES]
        elif settings.score_type == "auto" and not is_softmax:
            return _ScoreAxis(filter(math.isfinite, exact), edges)
        return Axis(filter(math.isfinite, exact), edges)

    def _label_axis(self) -> Axis:
        settings = self._settings
        if settings.positive is None:
            return Axis(exact=[*range(settings.num_classes or 2), *settings.ignored])
        if isinstance(settings.positive, str):
            return Axis(exact=[text_code(settings.positive), -1, 0, 1, *settings.ignored])
        return Axis(exact=[settings.positive, *_SMALL_CLASSES, *VOID_LABELS, *settings.ignored])


def _group_axis(grouping: Grouping) -> Axis | None:
    absent = [-1, MISSING, *grouping.missing_numbers]
    if grouping.names is not None:
        return Axis(exact=[*grouping.names, *grouping.numeric_names, *absent])
    if isinstance(grouping.bins, list) and not callable(grouping.privileged):
        beside_minus_one = [-2, 0, 1]  # they decide what it means
        return Axis(exact=[*grouping.bins, *absent, *beside_minus_one], thresholds=[_TEXT_CODES_END])
    return None


def _bin_edges(bins: int, score_type: str) -> list[float]:
    """Evenly spaced in the logit near 0, and ever wider in the tails, so scores that crowd near 0 or 1 stay apart."""
    logits = 8 * np.sinh(np.linspace(-3.3, 3.3, bins - 1))  # out to a logit of 108
    probabilities = 1 / (1 + np.exp(-logits))
    # Between 0 and 1 the probabilities are the finer of the two, so they serve logits as well.
    outside = logits[(logits < 0) | (logits > 1)]
    edges = {"probability": probabilities, "logit": logits, "auto": np.concatenate([probabilities, outside])}
    return np.unique(edges[score_type]).tolist()
