"""A report's numbers, and handing them to a Trainer as `self.log` would."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any, final

import torch
from torch import Tensor

from torchfair._data.host import as_tensor
from torchfair._lightning.keys import Keys

Scalars = dict[tuple[str, ...], float]
"""By the parts of their key, in an order that every rank agrees on."""

_NOT_NUMBERS = ("attribute", "group", "class", "skipped")


def scalars_of(data: Mapping[str, Any], with_classes: bool) -> Scalars:
    places: list[tuple[tuple[str, ...], Mapping[str, Any]]] = [((row["attribute"],), row) for row in data["summary"]]
    places += [((row["attribute"], row["group"]), row) for row in data["by_group"]]
    if with_classes:  # one part longer than a group's key, so that a class and a group of the same name never meet
        places += [((row["attribute"], "class", row["class"]), row) for row in data["class_summary"]]
    return {
        (*place, column): _number(value)
        for place, row in places
        for column, value in row.items()
        if column not in _NOT_NUMBERS
    }


def thresholds_of(metadata: Mapping[str, Any], name: str) -> Scalars:
    """The threshold, or that of each label and group; nothing for a report that uses none."""

    def flat(parts: tuple[str, ...], value: Any) -> Scalars:
        if isinstance(value, list):
            value = dict(zip(metadata["classes"], value, strict=True))
        if isinstance(value, dict):
            return {key: each for part, inner in value.items() for key, each in flat((*parts, part), inner).items()}
        return {parts: _number(value)}

    thresholds = flat((name,), metadata.get("threshold"))
    if all(map(math.isnan, thresholds.values())):
        return {}
    return thresholds


def _number(value: Any) -> float:
    if value is None:
        return math.nan
    return float(value)


def monitored_keys(trainer: Any) -> set[str]:
    """Those that callbacks and schedulers watch, or that name a checkpoint."""
    keys = set()
    for watcher in (*trainer.callbacks, *trainer.lr_scheduler_configs):
        if isinstance(monitor := getattr(watcher, "monitor", None), str):
            keys.add(monitor)
    for saver in trainer.checkpoint_callbacks:
        keys.update(re.findall(r"\{(.*?)[:}]", str(getattr(saver, "filename", ""))))
    return keys


@final
class ScalarLog:
    """It does what `self.log` does, for values that are already the same on every rank.

    `self.log` would ask for `sync_dist` at several collectives a key, and let a failing logger end the run.
    """

    def __init__(self) -> None:
        self.keys = Keys()
        self.seen: dict[str, Scalars] = {}  # by prefix, in this run
        self._logged: set[str] = set()
        self._stand_ins: dict[str, Tensor] = {}

    def start(self, keys: Keys) -> None:
        """Begin a run. Logs that may share a prefix must share `keys`."""
        self.keys, self.seen, self._logged = keys, {}, set()

    def record(
        self, trainer: Any, device: torch.device, prefix: str, values: Scalars, hidden: Collection[str]
    ) -> dict[str, float]:
        """Give the Trainer the values, and return them by key. A group's `hidden` statistics must be monitored."""
        # A key that is not logged again would keep last epoch's value.
        values = self.seen[prefix] = dict.fromkeys(self.seen.get(prefix, ()), math.nan) | values
        monitored, logged, as_typed = monitored_keys(trainer), {}, {}
        for parts, value in values.items():
            key, typed = self.keys.of(prefix, parts), "/".join([prefix, *parts])
            is_hidden = len(parts) == 3 and parts[2] in hidden
            if not is_hidden or key in self._logged or key in monitored or typed in monitored:
                logged[key] = value
            if typed != key and (typed in monitored or len(parts) == 2):  # such as "sex & age"
                as_typed[typed] = value
        self._logged.update(logged)
        shown = as_typed | logged
        tensors = dict(zip(shown, as_tensor(list(shown.values()), device), strict=True))
        trainer.callback_metrics.update(tensors)
        trainer.logged_metrics.update({key: tensors[key] for key in logged})
        return logged

    def offer_stand_ins(self, trainer: Any, device: torch.device, prefix: str) -> None:
        """NaN for the monitored keys. Until an epoch has been read the groups are unknown, and so are their keys."""
        for key in monitored_keys(trainer) - trainer.callback_metrics.keys():
            if key.startswith(f"{prefix}/"):
                trainer.callback_metrics[key] = self._stand_ins[key] = as_tensor(math.nan, device)

    def withdraw_stand_ins(self, trainer: Any) -> None:
        """So that a misspelt key is still found out."""
        while self._stand_ins:
            key, stand_in = self._stand_ins.popitem()
            if trainer.callback_metrics.get(key) is stand_in:
                del trainer.callback_metrics[key]
