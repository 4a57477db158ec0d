"""State that keeps a row for each sample."""

from typing import final

from torchfair._inputs.table import Table, join_column, join_tables, require_same_form
from torchfair._state.base import State

_FAN_IN = 32


@final
class Rows(State):
    """Chunks of rows, stored flat: the first chunk's columns, then the second's."""

    batches: int

    def table(self) -> Table:
        step = len(self.names)
        columns = {name: join_column(self[index::step], self.facts) for index, name in enumerate(self.names)}
        return Table(columns, self.facts)


def add_rows(state: State, batch: Table) -> Rows:
    """`state` with copies of the batch's rows, so that the caller may reuse its buffers."""
    if state and not (isinstance(state, Rows) and batch.columns.keys() == set(state.names)):
        state, batch = State(), join_tables([state.table(), batch])
    if isinstance(state, Rows):
        if batch.facts.width != state.facts.width:
            require_same_form(state.names, state.facts.width, batch)
        rows = Rows(state, state.names, state.facts.joined(batch.facts))
        rows.batches = state.batches + 1
    else:
        rows = Rows((), tuple(batch.columns), batch.facts)
        rows.batches = 1
    rows.extend([batch.columns[name].clone() for name in rows.names])

    # Chunks merge like the digits of a counter: their number is logarithmic, and so is how often a row is copied.
    carry, step = rows.batches, len(rows.names)
    while carry % _FAN_IN == 0:
        tail = rows[-_FAN_IN * step :]
        rows[-_FAN_IN * step :] = [join_column(tail[index::step], rows.facts) for index in range(step)]
        carry //= _FAN_IN
    return rows
