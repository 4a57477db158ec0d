"""torchmetrics' own kind of state, tensors and lists of them, as subclasses and wrappers have it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from torchfair._state.rows import State


@contextmanager
def histories_kept(parent: Metric) -> Iterator[None]:
    """Let the metrics inside `parent` see one batch alone. Its `reset`, which `forward` calls, would empty them."""
    inner = [module for module in parent.modules() if isinstance(module, Metric) and module is not parent]
    histories = [(metric, metric._copy_state_dict(), metric.update_count) for metric in inner]
    for metric in inner:
        metric.reset()
        metric._to_sync = parent.dist_sync_on_step
    try:
        yield
    except BaseException:
        for metric in inner:
            metric.reset()
        raise
    finally:
        for metric, states, updates in histories:
            metric._update_count += updates
            if updates:
                metric._reduce_states(states)
            metric._to_sync, metric._computed = metric.sync_on_compute, None


def as_state(value: Any, current: list[Tensor]) -> State:
    """What torchmetrics assigns to the state, which is a plain list if it has been through a wrapper's `.to()`."""
    if isinstance(value, State):
        return value
    if not value:
        return State()
    if isinstance(current, State) and [tensor.shape for tensor in value] == [tensor.shape for tensor in current]:
        return current  # ClasswiseWrapper moves the state a second time
    raise TorchMetricsUserError(
        "A torchfair metric's state cannot be rebuilt from plain tensors, which is what Running makes of it when "
        "it is moved or logged. Log the result of its compute(), and move it only while it is empty."
    )


def tensors_to(states: Mapping[str, Any], device: torch.device) -> dict[str, Any]:
    """Copies of states, each of which is a tensor or a list."""
    return {name: _copied(state, device) for name, state in states.items()}


def _copied(state: Any, device: torch.device) -> Any:
    if isinstance(state, list):
        return [_copied(item, device) for item in state]
    if isinstance(state, Tensor):
        return state.to(device, copy=True)
    return state
