"""When a classifier's samples can be kept as counts, and where each column is then cut."""

from typing import final

import numpy as np
import torch

from torchfair._classification.inputs import as_margins, as_probabilities
from torchfair._classification.options import ClassificationSettings
from torchfair._groups.grouping import Grouping
from torchfair._options import ROUNDING, WITHOUT_LABELS
from torchfair._state.base import State
from torchfair._state.counts import MAX_CELLS, Axis, Grid, add_counts
from torchfair._state.rows import Rows
from torchfair._table.table import COUNT, FLOAT_PREDS, GROUP, LANE, TWO_READINGS, Table, TableInfo
from torchfair._table.values import MISSING, text_code

_LARGEST_SCORE = float(np.finfo(np.float32).max)
_TEXT_CODES_END = -(2.0**52)


@final
class Counting:
    """Adds batches to a state as counts, where nothing would be lost."""

    def __init__(self, settings: ClassificationSettings) -> None:
        self._settings = settings
        self._latest: tuple[TableInfo | None, Grid | None] = None, None
        self._grids: dict[tuple[object, ...], Grid | None] = {}

    def add(self, state: State, batch: Table) -> State | None:
        """None where the batch, or the state, needs rows."""
        info, grid = self._latest
        if info is not batch.info:  # the same object for batches of the same form
            form = (*batch.columns, batch.info.width, FLOAT_PREDS in batch.info.flags)
            if form not in self._grids:
                self._grids[form] = self._grid(batch)
            self._latest = info, grid = batch.info, self._grids[form]
        if grid is None or isinstance(state, Rows):
            return None
        return add_counts(state, self._readings(batch) if grid.lanes and LANE not in batch.columns else batch, grid)

    @property
    def _lanes(self) -> int:
        settings = self._settings
        return settings.num_labels or (settings.num_classes or 1) * (2 if settings.score_type == "auto" else 1)

    def _readings(self, batch: Table) -> Table:
        """Only all the data can tell probabilities from logits, so a softmax matrix is counted both ways."""
        settings, matrix = self._settings, batch.columns["preds"]
        if settings.num_labels:
            return batch
        column = settings.score_column if settings.score_column is not None else 1
        wanted = slice(None) if settings.num_classes else slice(column, column + 1)
        if settings.score_type == "probability":
            return batch.with_columns(preds=matrix[:, wanted])
        margins = as_margins(matrix)[:, wanted]
        if settings.score_type == "logit":
            return batch.with_columns(preds=margins)
        both = torch.cat([as_probabilities(matrix)[:, wanted], margins], 1)
        return Table({**batch.columns, "preds": both}, batch.info.flagged(TWO_READINGS))

    def _grid(self, batch: Table) -> Grid | None:
        settings, axes = self._settings, {}
        if any(name.endswith(("_ids", "_weight")) for name in batch.columns):
            return None
        for name in [name for name in batch.columns if name not in (COUNT, LANE)]:
            if name.startswith(GROUP):
                axis = _group_axis(settings.grouping(name.removeprefix(GROUP)))
            else:
                axis = self._score_axis(batch) if name == "preds" else self._label_axis()
            if axis is None:
                break
            axes[name] = axis
        else:
            grid = Grid(axes, self._lanes if batch.info.width else 0)
            if grid.cells <= MAX_CELLS * (8 if settings.score_bins else 1):
                return grid
        if settings.score_bins:
            raise ValueError(
                "score_bins keeps a grid of counts, so it needs float scores; every attribute declared, by num_groups, "
                "group_names or cut points; score_column beside pos_label for a matrix; and "
                f"at most {8 * MAX_CELLS:,} cells. Leave score_bins out for exact results, or lower it."
            )
        return None

    def _score_axis(self, batch: Table) -> Axis | None:
        settings, width = self._settings, batch.info.width
        picks_class = settings.pos_label is not None
        if width and picks_class and settings.score_column is None:
            return None  # which column is meant depends on the labels that occur
        if not width and (settings.num_classes or (picks_class and FLOAT_PREDS not in batch.info.flags)):
            return None  # predicted classes
        cuts = {np.nextafter(-ROUNDING, -1), 0.0, 1 + ROUNDING, -_LARGEST_SCORE, _LARGEST_SCORE}
        for index in range(settings.classes or 1):
            cuts.update(settings.cut(index, WITHOUT_LABELS) or ())
        if settings.score_bins:
            cuts.update(_bin_edges(settings.score_bins, settings.score_type))
        return Axis(exact=[0, 1], cuts=cuts)

    def _label_axis(self) -> Axis:
        settings = self._settings
        positive = text_code(settings.positive) if isinstance(settings.positive, str) else settings.positive
        labels = range(settings.num_classes or 2) if positive is None else [positive, 0, 1]
        return Axis(exact=[*labels, *([] if settings.ignored is None else [settings.ignored])])


def _group_axis(grouping: Grouping) -> Axis | None:
    absent = [-1, MISSING, *grouping.missing_numbers]
    if grouping.names is not None:
        return Axis(exact=[*grouping.names, *grouping.numeric_names, *absent])
    if isinstance(grouping.bins, list) and not callable(grouping.privileged):
        return Axis(exact=[*grouping.bins, *absent], cuts=[_TEXT_CODES_END])
    return None


def _bin_edges(bins: int, score_type: str) -> list[float]:
    """Evenly spaced in the logit near 0, and ever wider in the tails, so scores that crowd near 0 or 1 stay apart."""
    logits = 8 * np.sinh(np.linspace(-3.3, 3.3, bins - 1))  # out to a logit of 108
    probabilities = 1 / (1 + np.exp(-logits))
    # Between 0 and 1 the probabilities are the finer of the two, so they serve logits as well.
    outside = logits[(logits < 0) | (logits > 1)]
    edges = {"probability": probabilities, "logit": logits, "auto": np.concatenate([probabilities, outside])}
    return np.unique(edges[score_type]).tolist()
