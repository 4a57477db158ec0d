"""Someone else's metric as columns of samples, and back. It reads the private lists of a Metric's states."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, final

import torch
from torch import Tensor
from torchmetrics import Metric

from torchfair._data.builder import bare
from torchfair._data.device import widened

_ARGUMENT, _STATE = "argument:", "state:"


@final
class Wrapped:
    """Not a Module, so the metric stays out of checkpoints and is never cast by a trainer's precision."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric.clone()
        self._parts = {path: part for path, part in self._metric.named_modules() if isinstance(part, Metric)}
        for part in self._parts.values():
            part.sync_on_compute = part._to_sync = part.compute_with_cache = False
        self._metric.reset()

    @property
    def description(self) -> str:
        """The metric's class and plain settings."""
        return "; ".join(f"{type(part).__name__} {_plain_settings(part)}" for part in self._parts.values())

    def accepted(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        return self._metric._filter_kwargs(**keywords)

    def _states(self) -> Iterator[tuple[str, Metric, str]]:
        """(column, owner, state) for the metric and any that it wraps."""
        return ((f"{_STATE}{path}.{name}", part, name) for path, part in self._parts.items() for name in part._defaults)

    def columns(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Tensor]:
        inputs = {str(position): value for position, value in enumerate(args)} | dict(kwargs)
        if not inputs or not all(map(_has_samples, inputs.values())):
            raise TypeError("Pass the metric's arguments, each a tensor or list with one entry a sample, then groups.")
        inputs = {name: widened(bare(value)) if isinstance(value, Tensor) else value for name, value in inputs.items()}
        if all(isinstance(value, Tensor) and value.ndim <= 2 for value in inputs.values()):
            return {_ARGUMENT + name: value for name, value in inputs.items()}
        sizes = {len(value) for value in inputs.values()}
        if len(sizes) > 1:
            raise ValueError(f"Every argument needs one entry for each sample, but their lengths are {sorted(sizes)}.")
        rows = [
            self._state_of({name: value[row : row + 1] for name, value in inputs.items()}) for row in range(sizes.pop())
        ]
        if not rows:
            return {}
        if any(_shapes(row) != _shapes(rows[0]) for row in rows):
            raise ValueError(
                "This metric's state differs in size from sample to sample, which PerGroup cannot keep. "
                "Compute a number for each sample, and pass those to ScoreGap."
            )
        return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}

    def _update(self, inputs: Mapping[str, Any]) -> None:
        devices = (value.device for value in inputs.values() if isinstance(value, Tensor))
        self._metric.to(next(devices, self._metric.device)).reset()
        args = [inputs[name] for name in sorted(filter(str.isdigit, inputs), key=int)]
        with self._full_precision():
            self._metric.update(*args, **{name: value for name, value in inputs.items() if not name.isdigit()})

    @contextmanager
    def _full_precision(self) -> Iterator[None]:
        """Undo the autocast and the default dtype that a trainer sets around a step."""
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float32)
        try:
            with torch.autocast(self._metric.device.type, enabled=False):
                yield
        finally:
            torch.set_default_dtype(default)

    def _state_of(self, sample: Mapping[str, Any]) -> dict[str, Tensor]:
        self._update(sample)
        states = {}
        for column, owner, name in self._states():
            state = getattr(owner, name)
            if isinstance(state, Tensor):
                states[column] = state
            elif state:
                states[column] = torch.stack(state)
        return states

    def compute(self, columns: Mapping[str, Tensor]) -> Any:
        """The metric on these samples."""
        if any(name.startswith(_ARGUMENT) for name in columns):
            self._update({name.removeprefix(_ARGUMENT): column for name, column in columns.items()})
        else:
            self._metric.to(next(iter(columns.values())).device).reset()
            for column, owner, name in self._states():
                if column in columns:
                    setattr(owner, name, _joined(columns[column], owner, name))
            for module in self._parts.values():
                module._update_count = 1
        try:
            with self._full_precision():
                return self._metric.compute()
        finally:
            self._metric.reset()


def _has_samples(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _shapes(states: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: state.shape for name, state in states.items()}


def _joined(states: Tensor, owner: Metric, name: str) -> Tensor | list[Tensor]:
    """The samples' states, joined as torchmetrics joins those of ranks."""
    if isinstance(owner._defaults[name], list):
        return list(states.flatten(0, 1))
    reduce = owner._reductions[name]
    if callable(reduce):
        return reduce(states)
    return states


def _plain_settings(metric: Metric) -> dict[str, Any]:
    public = {name: value for name, value in vars(metric).items() if name[0] != "_" and name != "training"}
    return {name: value for name, value in public.items() if isinstance(value, int | float | str | tuple | list)}
