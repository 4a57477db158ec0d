"""`FairnessCallback`."""

import math
import os
from collections.abc import Callable, Mapping
from itertools import takewhile
from pathlib import PurePath
from typing import Any

import lightning.pytorch
import pytorch_lightning
import torch
from torch import Tensor

from torchfair._core.outcome import as_tensor
from torchfair._lightning.handover import Handover
from torchfair._lightning.keys import Keys, Scalars, safe, scalars
from torchfair._lightning.padding import PaddingHooks
from torchfair._lightning.publisher import Publisher
from torchfair._lightning.trainer import results_by_loader, running_loaders, runs_in_child_processes, takes_turns
from torchfair._metrics.reports import ClassificationFairness, ReportMetric
from torchfair._report.report import FairnessReport


class FairnessCallback(PaddingHooks, lightning.pytorch.Callback, pytorch_lightning.Callback):  # type: ignore[misc]
    """A fairness report after every validation and test epoch, exact on any number of ranks.

    It logs `val_fairness/<attribute>/<metric>` and `val_fairness/<attribute>/<group>/<statistic>`, with
    `test_fairness/` in a test, and with `dataloader_<i>/` before the attribute when there are several loaders.

    Args:
        metric: A `ClassificationFairness` (the default) or `SegmentationFairness`. Each loader gets a copy.
        extract: A function from `(outputs, batch)` to a dict of `update`'s arguments, or to None to skip the batch.
            By default the step returns that dict itself; other keys in it are ignored.
        dirpath: Where the reports go. By default `<log_dir>/fairness`. It may be any URL that fsspec opens.
        name: Takes the place of "fairness" in keys and in the default folder, to tell several callbacks apart.
        html: After `validate` and `test`, and at the end of `fit`, write the page and send loggers tables and figures.
        verbose: At the same times, print a compact table.
    """

    def __init__(
        self,
        metric: ReportMetric | None = None,
        extract: Callable[[Any, Any], Mapping[str, Any] | None] | None = None,
        dirpath: str | os.PathLike[str] | None = None,
        *,
        name: str = "fairness",
        html: bool = True,
        verbose: bool = True,
    ) -> None:
        super().__init__()
        if not isinstance(metric, ReportMetric | None):
            raise TypeError(
                f"metric must be a ClassificationFairness or a SegmentationFairness, not a {type(metric).__name__}. "
                "For one metric, pass ClassificationFairness(metrics=['auc_gap']), or use self.log."
            )
        if metric is None:
            metric = ClassificationFairness()
        self.metric = metric
        self.extract = extract
        self.dirpath = dirpath
        self.name = name
        self.html = html
        self.verbose = verbose
        self._metrics: list[ReportMetric] = []
        self._reports: list[FairnessReport] = []
        self._logged: dict[str, Scalars] = {}
        self._keys = Keys()
        self._publisher = Publisher()
        self._unpublished: list[tuple[FairnessReport, str, str]] = []
        self._unreturned: list[tuple[dict[str, Any], dict[str, Tensor]]] = []
        self._handover = Handover()

    @property
    def reports(self) -> list[FairnessReport]:
        """The latest report of each loader."""
        self._reports = self._handover.receive() or self._reports
        return self._reports

    @property
    def report(self) -> FairnessReport | None:
        """The latest report, of the first loader if there are several. None before the first epoch."""
        return next(iter(self.reports), None)

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if self.dirpath is None:
            # `log_dir` is a collective, so every rank asks for it, and only once.
            self._publisher.directory = f"{trainer.log_dir or trainer.default_root_dir}/{safe(self.name)}"
        else:
            self._publisher.directory = os.fspath(self.dirpath) or "."
        self._logged, self._unpublished = {}, []

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        super().on_validation_start(trainer, pl_module)
        loaders = 1
        if takes_turns(trainer):
            loaders = len(running_loaders(trainer))
        self._metrics = [self.metric.fresh().to(pl_module.device) for _ in range(loaders)]

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        # The sanity check is fed too, so that a wrong step fails before training and not an epoch later.
        if self.extract is not None:
            outputs = self.extract(outputs, batch)
            if outputs is None:
                return
        self._metrics[dataloader_idx].update(**self._arguments(outputs, trainer))

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        metrics, self._metrics = self._metrics, []
        if trainer.sanity_checking:
            return
        self._handover.receive()  # an earlier run's reports, if nobody read them
        self._reports = [metric.report() for metric in metrics]
        stage, results = _stage(trainer), results_by_loader(trainer)
        self._unpublished = []
        for index, report in enumerate(self._reports):
            loader = []
            if len(metrics) > 1:
                loader = [f"dataloader_{index}"]
            data = report.to_dict()
            values = scalars(data)
            prefix = self._free_prefix(trainer, stage, loader, values)
            logged = self._log(trainer, pl_module.device, prefix, values)
            self._unreturned.append((results[min(index, len(results) - 1)], logged))  # an empty loader has no dict
            self._warn(prefix, data)
            if trainer.is_global_zero and (self.dirpath is not None or not trainer.fast_dev_run):
                name = self._publisher.save(report, "_".join([stage, *loader, _weights(trainer)]))
                self._unpublished.append((report, prefix, name))
        self._hand_over(trainer, self._reports)

    def _hand_over(self, trainer: Any, reports: list[FairnessReport]) -> None:
        if reports and trainer.local_rank == 0 and runs_in_child_processes(trainer):
            with self._publisher.guard("hand the fairness report to the main process"):
                self._handover.send(reports)

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        # Not earlier, or Lightning would send them to the loggers a second time.
        while self._unreturned:
            result, logged = self._unreturned.pop()
            result.update(logged)
        if trainer.state.fn != "fit":
            self.on_fit_end(trainer, pl_module)

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        unpublished, self._unpublished = self._unpublished, []
        finished = [self._publisher.finish(trainer, *each, self.html, self.verbose) for each in unpublished]
        self._hand_over(trainer, finished)  # the main process has no samples to make intervals from

    on_test_start = on_validation_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    def _arguments(self, returned: Any, trainer: Any) -> dict[str, Any]:
        names = self.metric.arguments
        if isinstance(returned, Mapping):
            arguments = {name: returned[name] for name in names if name in returned}
            if "preds" in arguments:
                arguments.pop("dice", None)  # a step's own Dice, returned for some other use
            # A misspelt "target" must not quietly turn the report into the one without labels.
            if arguments.keys() >= self._needed(arguments):
                return arguments
        found = type(returned).__name__
        if isinstance(returned, Mapping):
            found = f"a dict with the keys {list(returned)}"
        raise TypeError(
            f"FairnessCallback needs {self._source(trainer)} to return a dict such as\n"
            '    return {"preds": logits, "target": batch["label"], "groups": {"sex": batch["sex"]}}\n'
            f'but it returned {found}. The keys are {", ".join(names)}; with no labels, return "target": None. '
            "To leave the step as it is, pass FairnessCallback(extract=f), where f(outputs, batch) gives the dict."
        )

    def _needed(self, arguments: Mapping[str, Any]) -> set[str]:
        if "dice" in arguments:
            return {"dice", "groups"}
        if self.metric.uses_target:
            return {"preds", "target", "groups"}
        return {"preds", "groups"}

    def _source(self, trainer: Any) -> str:
        if self.extract:
            return "extract"
        if trainer.testing:
            return "test_step"
        return "validation_step"

    def _free_prefix(self, trainer: Any, stage: str, loader: list[str], values: Scalars) -> str:
        """Two callbacks that would log the same metric of the same attribute must not overwrite each other."""
        prefix = "/".join([f"{stage}_{safe(self.name)}", *loader])
        earlier = [
            other
            for other in takewhile(lambda other: other is not self, trainer.callbacks)
            if isinstance(other, FairnessCallback)
        ]
        metrics = {parts for parts in values if parts[-1] not in ("n", "n_groups")}
        if not any(metrics & other._logged.get(prefix, {}).keys() for other in earlier):
            return prefix
        numbered = "/".join([f"{stage}_{safe(self.name)}_{len(earlier) + 1}", *loader])
        self._publisher.warn_once(numbered, [f"another FairnessCallback logs {prefix}. Give each its own name=."])
        return numbered

    def _log(self, trainer: Any, device: torch.device, prefix: str, values: Scalars) -> dict[str, Tensor]:
        """Do what `self.log` does, for values that are already the same on every rank.

        `self.log` would ask for `sync_dist` at several collectives a key, and let a failing logger end the run.
        """
        # A key that is not logged again would keep last epoch's value.
        values = self._logged[prefix] = dict.fromkeys(self._logged.get(prefix, ()), math.nan) | values
        tensors = dict(zip(values, as_tensor(list(values.values()), device), strict=True))
        # Callbacks can share a prefix, so the first gives out the keys for all.
        first = next((other for other in trainer.callbacks if isinstance(other, FairnessCallback)), self)
        keys = {parts: first._keys.of(prefix, parts) for parts in values}
        logged = {keys[parts]: tensor for parts, tensor in tensors.items()}
        # "sex & age" can also be monitored as it is typed.
        as_typed = {"/".join([prefix, *parts]): tensors[parts] for parts in values if "/".join(parts).count("/") == 1}
        trainer.callback_metrics.update(as_typed | logged)
        trainer.logged_metrics.update(logged)
        if trainer.is_global_zero:
            self._publisher.log(trainer, {keys[parts]: float(value) for parts, value in values.items()})
        return logged

    def _warn(self, prefix: str, data: dict[str, Any]) -> None:
        """One warning for whatever is new this epoch and could make a monitored value misleading."""
        undefined = [f"{found['attribute']}/{found['metric']}" for found in data["findings"] if found["reason"]]
        messages = data["caveats"]
        if undefined or not data["summary"]:
            messages = [f"logged NaN for {', '.join(undefined) or 'everything'}. {data['warnings'][0]}", *messages]
        self._publisher.warn_once(prefix, messages)


def _stage(trainer: Any) -> str:
    if trainer.testing:
        return "test"
    return "val"


def _weights(trainer: Any) -> str:
    """Which weights were evaluated, for a file name."""
    if trainer.ckpt_path and trainer.state.fn != "fit":
        return PurePath(trainer.ckpt_path).stem
    return f"epoch={trainer.current_epoch}_step={trainer.global_step}"
