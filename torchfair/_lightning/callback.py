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

from torchfair._data.host import as_tensor
from torchfair._errors import BadValuesError, UnsettledError
from torchfair._lightning.arguments import update_arguments
from torchfair._lightning.handover import Handover
from torchfair._lightning.keys import Keys, Scalars, safe, scalars, thresholds
from torchfair._lightning.monitors import StandIns
from torchfair._lightning.publisher import Publisher
from torchfair._lightning.trainer import results_by_loader, running_loaders, runs_in_child_processes, takes_turns
from torchfair._lightning.validations import Validation, Validations
from torchfair._lightning.weights import fingerprint, sample_weights
from torchfair._metrics.reports import ClassificationFairness, ReportMetric
from torchfair._report import text
from torchfair._report.report import FairnessReport
from torchfair._tasks.classification.kept_cuts import KeptCuts

_IN_CHECKPOINT = "torchfair_thresholds"
_VALIDATE_FIRST = "Run trainer.validate on the tested weights first, with this callback."
_NO_CUT = (
    "The threshold was chosen on the test data, which flatters the model, because this callback knows none from "
    f"validation for these options. {_VALIDATE_FIRST} Or pass ckpt_path, or give the metric a number as threshold."
)


class FairnessCallback(lightning.pytorch.Callback, pytorch_lightning.Callback):  # type: ignore[misc]
    """A fairness report after every validation and test epoch, exact on any number of ranks.

    It logs `val_fairness/<attribute>/<metric>` and `val_fairness/<attribute>/<group>/<statistic>`, with
    `test_fairness/` in a test, and with `dataloader_<i>/` before the attribute when there are several loaders.

    A threshold that is chosen on the data is chosen in validation, saved in checkpoints, and used as it is in a test.
    Bad values raise in the sanity check, in `validate` and in `test`. Later in `fit` they give NaN and a warning.

    Args:
        metric: A `ClassificationFairness` (the default), `SegmentationFairness`, `RegressionFairness` or
            `ScoreFairness`. Each loader gets a copy.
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
                "metric must be a ClassificationFairness, SegmentationFairness, RegressionFairness or ScoreFairness, "
                f"not a {type(metric).__name__}. For one metric, pass ClassificationFairness(metrics=['auc_gap']), "
                "or use self.log."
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
        self._stand_ins = StandIns()
        self._validations = Validations()
        self._weights: list[Tensor] | None = None  # a sample of those that are being validated
        self._checkpoint_has_cuts = False

    @property
    def reports(self) -> list[FairnessReport]:
        """The latest report of each loader."""
        self._adopt(self._handover.receive())
        return self._reports

    @property
    def report(self) -> FairnessReport | None:
        """The latest report, of the first loader if there are several. None before the first epoch."""
        return next(iter(self.reports), None)

    # A run

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if self.dirpath is None:
            # `log_dir` is a collective, so every rank asks for it, and only once.
            self._publisher.directory = f"{trainer.log_dir or trainer.default_root_dir}/{safe(self.name)}"
        else:
            self._publisher.directory = os.fspath(self.dirpath) or "."
        self._publisher.is_rank_zero = trainer.is_global_zero
        self._logged, self._unpublished, self._checkpoint_has_cuts = {}, [], False
        self._adopt(self._handover.receive())
        if runs_in_child_processes(trainer):
            self._adopt(self._handover.sent_earlier())
        if stage == "fit":  # this may be another model
            self._validations.latest = None

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        unpublished, self._unpublished = self._unpublished, []
        finished = [self._publisher.finish(trainer, *each, self.html, self.verbose) for each in unpublished]
        if trainer.local_rank == 0 and runs_in_child_processes(trainer):
            with self._publisher.guard("hand the fairness report to the main process"):
                # The finished ones have their intervals, for which the main process would need the samples.
                reports = [report.to_dict() for report in finished or self._reports]
                self._handover.send({"reports": reports, "validations": self._validations.to_dict()})

    def _adopt(self, results: dict[str, Any] | None) -> None:
        """Take over what a child process has sent."""
        if results is not None:
            self._reports = list(map(FairnessReport._from_another_process, results["reports"]))
            self._validations = Validations.from_dict(results["validations"])

    # Checkpoints. With `state_dict`, Lightning would refuse two callbacks that have the same `state_key`.

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        self._adopt(self._handover.receive())
        if not self.metric._may_choose_cut:
            return
        if validation := self._validations.of(fingerprint(sample_weights(pl_module))):
            checkpoint.setdefault(_IN_CHECKPOINT, {})[self._checkpoint_key(trainer)] = validation.to_dict()

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if saved := checkpoint.get(_IN_CHECKPOINT, {}).get(self._checkpoint_key(trainer)):
            self._validations.add(Validation.from_dict(saved))
            self._checkpoint_has_cuts = True

    def _checkpoint_key(self, trainer: Any) -> str:
        namesakes = [other for other in _fairness_callbacks(trainer) if other.name == self.name]
        if len(namesakes) < 2:
            return self.name
        return f"{self.name}, {namesakes.index(self) + 1} of {len(namesakes)}"

    # An epoch

    def on_validation_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._metrics = [self.metric.fresh().to(pl_module.device) for _ in range(_separate_loaders(trainer))]
        self._weights = None

    def on_test_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._metrics = [self._test_metric(kept).to(pl_module.device) for kept in self._test_cuts(trainer, pl_module)]

    def _test_cuts(self, trainer: Any, pl_module: Any) -> list[KeptCuts | None]:
        loaders = _separate_loaders(trainer)
        cuts: list[KeptCuts | None] = [None] * loaders
        if not self.metric._may_choose_cut:
            return cuts
        if trainer.ckpt_path and not self._checkpoint_has_cuts:  # it may come from any run
            self._validations.latest = None
        weights = fingerprint(sample_weights(pl_module))
        if validation := self._validations.of(weights):
            cuts = validation.for_test(weights, loaders)
        return trainer.strategy.broadcast(cuts)  # ranks can differ in their buffers and shards

    def _test_metric(self, kept: KeptCuts | None) -> ReportMetric:
        if kept is None or not kept.suit(self.metric._task.settings):
            return self.metric.fresh()
        return self.metric._with_cuts(kept)

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        # Now, because callbacks that average weights swap them in and out at an epoch's start and end.
        if self._weights is None and trainer.validating and self.metric._may_choose_cut:
            self._weights = sample_weights(pl_module)
        if self.extract is not None:
            outputs = self.extract(outputs, batch)
            if outputs is None:
                return
        self._metrics[dataloader_idx].update(**update_arguments(self.metric, outputs, self._source(trainer)))

    def _source(self, trainer: Any) -> str:
        if self.extract:
            return "extract"
        if trainer.testing:
            return "test_step"
        return "validation_step"

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        metrics, self._metrics = self._metrics, []
        if trainer.sanity_checking:
            for metric in metrics:
                self._check_values(metric)
            return
        self._reports, self._unpublished = [], []
        self._stand_ins.withdraw(trainer)
        cuts = []
        for index, metric in enumerate(metrics):
            loader = None
            if len(metrics) > 1:
                loader = index
            cuts.append(self._finish_loader(trainer, pl_module, metric, loader))
        if any(cuts):
            self._validations.add(Validation(fingerprint(self._weights or []), cuts))

    def _check_values(self, metric: ReportMetric) -> None:
        """Bad values raise here, while no training can be lost. What two batches leave undefined is no fault."""
        try:
            metric._all_samples()
        except UnsettledError as error:
            doubt = f"if this also holds for all the validation data, every value will be NaN. {error}"
            self._publisher.warn_once("In the sanity check", [doubt])

    def _finish_loader(self, trainer: Any, pl_module: Any, metric: ReportMetric, loader: int | None) -> KeptCuts | None:
        """Make, log and save one loader's report, and return the cuts that a test should use."""
        report, values = _measure(trainer, metric)
        self._reports.append(report)
        stage, place = _stage(trainer), []
        if loader is not None:
            place = [f"dataloader_{loader}"]
        data = report.to_dict()
        values |= scalars(data)
        prefix = self._free_prefix(trainer, stage, place, values)
        values |= thresholds(report.metadata, self._threshold_name(trainer, prefix))
        logged = self._log(trainer, pl_module.device, prefix, values)
        if not data["summary"]:
            self._stand_ins.offer(trainer, prefix, pl_module.device)
        results = results_by_loader(trainer)
        self._unreturned.append((results[min(loader or 0, len(results) - 1)], logged))  # an empty loader has no dict
        self._publisher.warn_once(prefix, _doubts(data, trainer.testing))
        if trainer.is_global_zero and (self.dirpath is not None or not trainer.fast_dev_run):
            name = self._publisher.save(data, "_".join([stage, *place, _weights(trainer)]))
            self._unpublished.append((report, prefix, name))

        rule = data["metadata"].get("threshold_rule")
        if rule is None or trainer.testing:
            return None
        evaluation = report._source.evaluation  # type: ignore[union-attr]
        return KeptCuts.of(evaluation.cohort, evaluation.settings, _origin(trainer, rule, loader))

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        # Not earlier, or Lightning would send them to the loggers a second time.
        while self._unreturned:
            result, logged = self._unreturned.pop()
            result.update(logged)
        if trainer.state.fn != "fit":
            self.on_fit_end(trainer, pl_module)

    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    # Keys

    def _earlier_callbacks(self, trainer: Any) -> list["FairnessCallback"]:
        return list(takewhile(lambda other: other is not self, _fairness_callbacks(trainer)))

    def _threshold_name(self, trainer: Any, prefix: str) -> str:
        """Callbacks for different attributes can share a prefix, and each has its own cut."""
        sharing = sum(prefix in other._logged for other in self._earlier_callbacks(trainer))
        if sharing:
            return f"threshold_{sharing + 1}"
        return "threshold"

    def _free_prefix(self, trainer: Any, stage: str, loader: list[str], values: Scalars) -> str:
        """Two callbacks that would log the same metric of the same attribute must not overwrite each other."""
        prefix = "/".join([f"{stage}_{safe(self.name)}", *loader])
        earlier = self._earlier_callbacks(trainer)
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
        first = next(iter(_fairness_callbacks(trainer)), self)
        keys = {parts: first._keys.of(prefix, parts) for parts in values}
        logged = {keys[parts]: tensor for parts, tensor in tensors.items()}
        # "sex & age" can also be monitored as it is typed.
        as_typed = {"/".join([prefix, *parts]): tensors[parts] for parts in values if "/".join(parts).count("/") == 1}
        trainer.callback_metrics.update(as_typed | logged)
        trainer.logged_metrics.update(logged)
        if trainer.is_global_zero:
            self._publisher.log(trainer, {keys[parts]: float(value) for parts, value in values.items()})
        return logged


def _fairness_callbacks(trainer: Any) -> list[FairnessCallback]:
    return [callback for callback in trainer.callbacks if isinstance(callback, FairnessCallback)]


def _separate_loaders(trainer: Any) -> int:
    if takes_turns(trainer):
        return len(running_loaders(trainer))
    return 1


def _measure(trainer: Any, metric: ReportMetric) -> tuple[FairnessReport, Scalars]:
    """The report, and NaN for the keys that bad values keep out of it. They are found after the sync, on all ranks."""
    try:
        return metric.report(), {}
    except BadValuesError as error:
        if trainer.state.fn != "fit":
            raise
        return metric._maker.blank_report(str(error)), dict.fromkeys(metric._summary_cells(), math.nan)


def _origin(trainer: Any, rule: Any, loader: int | None) -> dict[str, Any]:
    origin = {"rule": rule, "loader": loader, "epoch": None, "step": None}
    if trainer.state.fn == "fit":
        origin.update(epoch=trainer.current_epoch, step=trainer.global_step)
    return origin


def _doubts(data: dict[str, Any], testing: bool) -> list[str]:
    """Whatever could make a logged value misleading."""
    messages = []
    undefined = [f"{found['attribute']}/{found['metric']}" for found in data["findings"] if found["reason"]]
    if undefined or not data["summary"]:
        messages.append(f"logged NaN for {', '.join(undefined) or 'everything'}. {data['warnings'][0]}")
    if testing and data["metadata"].get("threshold_rule"):
        messages.append(_NO_CUT)
    origin = data["metadata"].get("threshold_origin")
    if origin and not origin["same_weights"]:
        messages.append(f"The threshold was chosen {text.where_chosen(origin)}. {_VALIDATE_FIRST}")
    return messages + data["caveats"]


def _stage(trainer: Any) -> str:
    if trainer.testing:
        return "test"
    return "val"


def _weights(trainer: Any) -> str:
    """Which weights were evaluated, for a file name."""
    if trainer.ckpt_path and trainer.state.fn != "fit":
        return PurePath(trainer.ckpt_path).stem
    return f"epoch={trainer.current_epoch}_step={trainer.global_step}"
