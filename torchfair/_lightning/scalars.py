"""A report's numbers, and handing them to a Trainer as `self.log` would."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, final

from torch import Tensor

from torchfair._data.host import as_tensor
from torchfair._errors import Message, undefined
from torchfair._lightning.keys import Keys, safe
from torchfair._lightning.trainer import results_by_loader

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


def _thresholds_of(metadata: Mapping[str, Any], name: str) -> Scalars:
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


def _monitored_keys(trainer: Any) -> set[str]:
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
        self._name, self._log_all = "", False
        self._earlier: Sequence[ScalarLog] = ()
        self._keys = Keys()
        self._seen: dict[str, Scalars] = {}  # by prefix
        self._logged: set[str] = set()
        self._stand_ins: dict[str, Tensor] = {}
        self._unreturned: list[tuple[dict[str, Any], dict[str, Tensor]]] = []

    def start(self, name: str, log_all: bool, earlier: Sequence["ScalarLog"]) -> None:
        """Begin a run. `earlier` are the logs of the callbacks before this one, which may share its prefix."""
        self._name, self._log_all, self._earlier = safe(name), log_all, earlier
        self._seen, self._logged = {}, set()
        if earlier:
            self._keys = earlier[0]._keys

    def prefix(self, stage: str, place: Sequence[str], values: Scalars) -> tuple[str, list[Message]]:
        """Two callbacks that would log the same metric of the same attribute must not overwrite each other."""
        prefix = "/".join([f"{stage}_{self._name}", *place])
        metrics = {parts for parts in values if parts[-1] not in ("n", "n_groups")}
        if not any(metrics & log._seen.get(prefix, {}).keys() for log in self._earlier):
            return prefix, []
        warning = Message("warning", "same_name", f"another FairnessCallback logs {prefix}. Give each its own name=.")
        return "/".join([f"{stage}_{self._name}_{len(self._earlier) + 1}", *place]), [warning]

    def record(
        self, trainer: Any, loader: int, prefix: str, values: Scalars, data: Mapping[str, Any]
    ) -> dict[str, float]:
        """Give the Trainer the values and the threshold of the report `data`, and return those that loggers get."""
        # Callbacks for different attributes can share a prefix, and each has its own threshold.
        sharing = sum(prefix in log._seen for log in self._earlier)
        values = values | _thresholds_of(data["metadata"], f"threshold_{sharing + 1}" if sharing else "threshold")
        hidden = set() if self._log_all else set(data["statistics"]) - set(data["primary"])
        logged = self._give(trainer, prefix, values, hidden)
        if not data["summary"]:
            self._offer_stand_ins(trainer, prefix)
        results = results_by_loader(trainer)
        result = results[min(loader, len(results) - 1)]  # an empty loader has none of its own
        self._unreturned.append((result, {key: trainer.logged_metrics[key] for key in logged}))
        return logged

    def add_to_results(self) -> None:
        """To what `validate` and `test` return. Any earlier, and Lightning would send them to the loggers again."""
        while self._unreturned:
            result, logged = self._unreturned.pop()
            result.update(logged)

    def _give(self, trainer: Any, prefix: str, values: Scalars, hidden: Collection[str]) -> dict[str, float]:
        """A group's `hidden` statistics are given only if they are monitored."""
        # A key that is not logged again would keep last epoch's value.
        values = self._seen[prefix] = dict.fromkeys(self._seen.get(prefix, ()), math.nan) | values
        monitored, logged, as_typed = _monitored_keys(trainer), {}, {}
        for parts, value in values.items():
            key, typed = self._keys.of(prefix, parts), "/".join([prefix, *parts])
            is_hidden = len(parts) == 3 and parts[2] in hidden
            if not is_hidden or key in self._logged or key in monitored or typed in monitored:
                logged[key] = value
            if typed != key and (typed in monitored or len(parts) == 2):  # such as "sex & age"
                as_typed[typed] = value
        self._logged.update(logged)
        shown = as_typed | logged
        tensors = dict(zip(shown, as_tensor(list(shown.values()), trainer.lightning_module.device), strict=True))
        trainer.callback_metrics.update(tensors)
        trainer.logged_metrics.update({key: tensors[key] for key in logged})
        return logged

    def _offer_stand_ins(self, trainer: Any, prefix: str) -> None:
        """NaN for the monitored keys. Until an epoch has been read the groups are unknown, and so are their keys."""
        for key in _monitored_keys(trainer) - trainer.callback_metrics.keys():
            if key.startswith(f"{prefix}/"):
                trainer.callback_metrics[key] = self._stand_ins[key] = as_tensor(
                    math.nan, trainer.lightning_module.device
                )

    def withdraw_stand_ins(self, trainer: Any) -> None:
        """So that a misspelt key is still found out."""
        while self._stand_ins:
            key, stand_in = self._stand_ins.popitem()
            if trainer.callback_metrics.get(key) is stand_in:
                del trainer.callback_metrics[key]


def warnings_about_values(data: Mapping[str, Any]) -> list[Message]:
    """Which logged values are NaN, and what could make the others misleading."""
    warnings = [message for message in (Message(**each) for each in data["messages"]) if message.level == "warning"]
    # There is no reason for a metric that nobody asked for, and that this kind of output never has.
    reasons = [message for message in warnings if message.code == "undefined"]
    others = [message for message in warnings if message.code != "undefined"]
    keys = [f"{found['attribute']}/{found['metric']}" for found in data["findings"] if found["reason"]]
    if reasons and (keys or not data["summary"]):
        return [undefined(f"logged NaN for {', '.join(keys) or 'everything'}. {reasons[0].text}"), *others]
    return others
