"""The `groups` of a batch that carries only ids, looked up in a table of metadata."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, final

import numpy as np
import torch
from torch import Tensor

from torchfair._data.builder import as_array
from torchfair._data.values import Value, as_number, identity, plain
from torchfair._errors import listed
from torchfair._keywords import Data

_Record = tuple[Value | None, ...]


class UnknownIdError(KeyError, ValueError):
    """A failed look-up, and bad input like any other."""

    __str__ = ValueError.__str__  # KeyError would put the whole message in quotes


@final
class AttributeTable:
    """`table[ids]` is the `groups` argument for those ids: a list for each attribute, with None where it is missing.

    Args:
        source: A pandas or polars frame, or a function from an id to its record: a mapping, or an object with
            attributes. The function is called once for each id.
        id_column: The frame's column of ids, or the name of its index.
        columns: The attributes. By default, everything but the id.

    >>> import pandas as pd
    >>> table = AttributeTable(pd.DataFrame({"patient_id": [7, 8], "sex": ["F", None], "age": [31, 64]}))
    >>> table[torch.tensor([8, 7, 8])]
    {'sex': [None, 'F', None], 'age': [64, 31, 64]}
    """

    __iter__ = None  # or Python would iterate by looking up 0, 1, 2, ...

    def __init__(self, source: Any, id_column: str = "patient_id", columns: str | Sequence[str] | None = None) -> None:
        self._id_column = id_column
        if isinstance(columns, str):
            columns = [columns]
        self._names = [] if columns is None else list(columns)
        if columns is not None and not self._names:
            raise ValueError("columns is empty. Name the attributes, or leave it out to take them all.")
        self._rows: dict[str, _Record] = {}
        self._record_of: Callable[[Any], Any] | None = None
        if callable(source):
            self._record_of = source
        elif hasattr(source, "columns"):
            self._read_frame(source)
        else:
            raise TypeError(
                f"AttributeTable takes a pandas or polars frame, or a function from id to record, but got a "
                f"{type(source).__name__}. For a dict of records, pass records.get."
            )

    def __getitem__(self, ids: Data) -> dict[str, list[Any]]:
        wanted = _read_ids(ids, "ids")
        rows = [self._rows.get(str(key)) or self._fetch(key) for key in wanted]
        found = [row for row in rows if row is not None]
        if len(found) < len(rows):
            raise self._unknown([key for key, row in zip(wanted, rows, strict=True) if row is None])
        return {str(name): [row[index] for row in found] for index, name in enumerate(self._names)}

    def _read_frame(self, frame: Any) -> None:
        present = list(frame.columns)
        self._names = self._names or [name for name in present if name != self._id_column]
        if self._id_column in present:
            ids = frame[self._id_column]
        elif self._id_column in getattr(getattr(frame, "index", None), "names", ()):
            ids = frame.index.get_level_values(self._id_column)
        else:
            raise ValueError(
                f"The frame has no column {self._id_column!r}. Set id_column to one of {listed(present, 20)}."
            )
        if unknown := [name for name in self._names if name not in present]:
            raise ValueError(f"columns names {listed(unknown)}, but the frame has {listed(present, 20)}.")
        if repeated := [name for name in (self._id_column, *self._names) if present.count(name) > 1]:
            raise ValueError(f"The frame has several columns called {repeated[0]!r}. Drop or rename all but one.")
        if not self._names:
            raise ValueError(f"The frame has no column but {self._id_column!r}. Add the attributes to it.")
        cells = [[_cell(value, name) for value in _items(frame[name])] for name in self._names]
        for key, row in zip(_read_ids(ids, self._id_column), zip(*cells, strict=True), strict=True):
            if key != "":
                earlier = self._rows.get(str(key), row)
                self._rows[str(key)] = row if earlier == row else self._merged(key, earlier, row)

    def _merged(self, key: Value, earlier: _Record, later: _Record) -> _Record:
        """Two rows of one id as one. A missing value contradicts nothing."""
        for name, first, second in zip(self._names, earlier, later, strict=True):
            if first is not None and second is not None and identity(plain(first)) != identity(plain(second)):
                raise ValueError(
                    f"The rows with {self._id_column} {key!r} conflict: {name!r} is both {first!r} and {second!r}. "
                    "Correct the frame, leave that column out with columns=[...], or use an id for each visit."
                )
        return tuple(second if first is None else first for first, second in zip(earlier, later, strict=True))

    def _fetch(self, key: Value) -> _Record | None:
        if self._record_of is None or key == "":
            return None
        try:
            record = self._record_of(key)
        except LookupError as error:
            raise self._unknown([key]) from error
        except Exception as error:
            error.add_note(f"AttributeTable was looking up the id {key!r}.")
            raise
        if record is None:
            return None
        self._names = self._names or [name for name in _field_names(record) if name != self._id_column]
        if not self._names:
            raise TypeError(
                f"The record of the id {key!r} is a {type(record).__name__} that lists no attributes. "
                "Return a dict such as {'sex': 'F'}, or name the attributes with columns=[...]."
            )
        row = self._rows[str(key)] = tuple(_cell(_field(record, name, key), name) for name in self._names)
        return row

    def _unknown(self, keys: list[Value]) -> UnknownIdError:
        loose = identity(as_number(keys[0]))
        similar = [key for key in self._rows if identity(as_number(key)) == loose]
        advice = "Add a row for each id; its attributes may be missing."
        if similar:
            advice = (
                f"It has {listed(similar)}, but leading zeros and letter case count. Spell ids the same way on both "
                f"sides; a CSV file keeps its zeros with dtype={{{self._id_column!r}: str}}."
            )
        shown = listed(key if key != "" else None for key in dict.fromkeys(keys))
        return UnknownIdError(f"The attribute table has no id {shown}. {advice}")


def _read_ids(ids: Data, name: str) -> list[Value]:
    """Ids whose text is equal are one id: 7, 7.0 and "7", but not "007"."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        ids = [ids]
    values = as_array(ids, name)
    if values.ndim > 1 and tuple(values.shape[1:]) != (1,):
        raise ValueError(f"{name} must have one id for each sample, but its shape is {tuple(values.shape)}.")
    rounded = isinstance(values, Tensor) and values.is_floating_point()
    if isinstance(values, Tensor) and rounded and (values.abs() >= 2 / torch.finfo(values.dtype).eps).any():
        raise TypeError(f"{name} is {values.dtype}, which rounds ids this large to one. Pass integers or strings.")
    return [key if type(key) is int else plain(key) for key in values.reshape(-1).tolist()]


def _items(column: Any) -> Iterable[Any]:
    # As a Python float, a float32 0.1 would become 0.10000000149.
    return column.to_numpy() if str(column.dtype).lower() == "float32" else column.to_list()


def _cell(value: Any, name: str) -> Value | None:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    try:
        cell = plain(value)
    except TypeError as error:
        raise TypeError(f"{name!r} cannot be an attribute. {error} Choose attributes with columns=[...].") from None
    return None if cell == "" else cell


def _field_names(record: Any) -> list[str]:
    if hasattr(record, "keys"):
        return list(record.keys())
    return [name for name in getattr(record, "_fields", getattr(record, "__dict__", ())) if not name.startswith("_")]


def _field(record: Any, name: str, key: Value) -> Any:
    try:
        return record[name] if hasattr(record, "keys") else getattr(record, name)
    except (LookupError, AttributeError):
        raise ValueError(
            f"The record of the id {key!r} has no {name!r}, only {listed(_field_names(record), 20)}. "
            "Give None for a missing value, or choose attributes with columns=[...]."
        ) from None
