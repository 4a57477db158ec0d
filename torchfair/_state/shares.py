"""What one rank sends to the others."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from torchfair._data.batch import Batch, join_tables
from torchfair._state.edge_rows import EdgeRows, Lap, Loaded
from torchfair._state.run import LapNumber, Sampling


class Ends(NamedTuple):
    """The first and last rows of one rank's pass over a loader."""

    table: Batch
    places: np.ndarray  # of each row, in the pass
    rows: np.ndarray  # of each row, in the rank's whole table, unless that holds counts
    size: int  # of the whole pass
    first_batch: int
    last_batch: int
    sampling: Sampling | None


class Share(NamedTuple):
    table: Batch
    laps: Mapping[LapNumber, Ends]
    loaded: Loaded | None


def share_of(table: Batch, edges: EdgeRows | None) -> Share:
    if edges is None:
        return Share(table, {}, None)
    return Share(table, {number: _ends(lap) for number, lap in edges.laps.items()}, edges.loaded)


def _ends(lap: Lap) -> Ends:
    pieces = lap.head + lap.tail
    places = np.concatenate([piece.place + np.arange(piece.table.size) for piece in pieces])
    rows = np.concatenate([piece.row + np.arange(piece.table.size) for piece in pieces])
    table = join_tables([piece.table for piece in pieces])
    return Ends(table, places, rows, lap.size, lap.first_batch, lap.last_batch, lap.sampling)
