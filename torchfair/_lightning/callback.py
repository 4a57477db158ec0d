"""`FairnessCallback`: which of this folder's parts acts in which of Lightning's hooks."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import lightning.pytorch
import pandas as pd
import pytorch_lightning

from torchfair._data.values import as_list
from torchfair._errors import BadValuesError, UnsettledError, undefined
from torchfair._lightning import history
from torchfair._lightning.arguments import update_arguments
from torchfair._lightning.keys import safe
from torchfair._lightning.publisher import Publisher, name_of_weights
from torchfair._lightning.scalars import ScalarLog, Scalars, scalars_of, warnings_about_values
from torchfair._lightning.spawn import ResultsFile
from torchfair._lightning.thresholds import ByLoader, Validations, chosen_in_validation, warnings_about_test
from torchfair._lightning.trainer import running_loaders, runs_in_child_processes, takes_turns
from torchfair._metrics.reports import ClassificationFairness, ReportMetric
from torchfair._report.report import FairnessReport
from torchfair._tasks.catalog import ALIASES

_THRESHOLDS, _HISTORY = "torchfair_thresholds", "torchfair_history"  # in a checkpoint


class FairnessCallback(lightning.pytorch.Callback, pytorch_lightning.Callback):  # type: ignore[misc]
    """A fairness report after every validation and test epoch, exact on any number of ranks.

    It logs `val_fairness/<attribute>/<metric>` for the summary, and `val_fairness/<attribute>/<group>/<statistic>`
    for the primary statistics and for any other that is monitored. A test logs under `test_fairness/`. With several
    loaders, `dataloader_<i>/` comes before the attribute.

    A threshold that is chosen on the data is chosen in validation, saved in checkpoints, and used as it is in a test.
    No output of the model stops `fit`: an epoch with bad values gives NaN and a warning.

    Args:
        metric: A report metric with its options, such as `primary` or `weighting`. By default a
            `ClassificationFairness`. Each loader gets a copy.
        extract: A function from `(outputs, batch)` to a dict of `update`'s arguments, or to None to skip the batch.
            By default the step returns that dict itself; other keys in it are ignored.
        dirpath: Where the reports go. By default `<log_dir>/fairness`. It may be any URL that fsspec opens.
        name: Takes the place of "fairness" in keys and in the default folder, to tell several callbacks apart.
        html: After `validate` and `test`, and at the end of `fit`, write the page and send loggers tables and figures.
        verbose: At the same times, print the summary and the page's path.
        log_all: Log every statistic and count of each group.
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
        log_all: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(metric, ReportMetric | None):
            raise TypeError(
                "metric must give a whole report, as ClassificationFairness and SegmentationFairness do, but it is a "
                f"{type(metric).__name__}. For one metric, pass ClassificationFairness(metrics=['auc_gap']), or use "
                "self.log."
            )
        if metric is None:
            metric = ClassificationFairness()
        self.metric = metric
        self.extract = extract
        self.dirpath = dirpath
        self.name = name
        self.html = html
        self.verbose = verbose
        self.log_all = log_all
        self._metrics: list[ReportMetric] = []  # of the running epoch, one for each loader
        self._reports: list[FairnessReport] = []
        self._history: list[history.Record] = []
        self._scalars = ScalarLog()
        self._publisher = Publisher()
        self._results_file = ResultsFile()
        self._validations = Validations()

    @property
    def reports(self) -> list[FairnessReport]:
        """The latest report of each loader."""
        self._hear_from_children()
        return self._reports

    @property
    def report(self) -> FairnessReport | None:
        """The latest report, of the first loader if there are several. None before the first epoch."""
        return next(iter(self.reports), None)

    @property
    def history(self) -> pd.DataFrame:
        """The `summary` of each validation in the latest `fit`, indexed by (epoch, attribute), with its `step`.

        It leaves out the sanity check, and carries on from a checkpoint. With several loaders it has `loader` too.
        """
        self._hear_from_children()
        return history.as_frame(self._history)

    def plot_history(self, statistic: str | Sequence[str] | None = None, loader: int = 0) -> Any:
        """Plot each epoch's overall and worst-group value, and return the figure and its axes. Needs matplotlib.

        Args:
            statistic: One or several of the primary statistics. By default all of them.
            loader: Which validation loader, if there are several.
        """
        self._hear_from_children()
        return history.plot(self._history, [ALIASES.get(name, name) for name in as_list(statistic)], loader)

    # A run

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if self.dirpath is None:
            # `log_dir` is a collective, so every rank asks for it, and only once.
            directory = f"{trainer.log_dir or trainer.default_root_dir}/{safe(self.name)}"
        else:
            directory = os.fspath(self.dirpath) or "."
        self._publisher.start(directory, trainer.is_global_zero)
        earlier = takewhile(lambda other: other is not self, _fairness_callbacks(trainer))
        self._scalars.start(self.name, self.log_all, [other._scalars for other in earlier])
        self._hear_from_children()
        if runs_in_child_processes(trainer):
            self._adopt(self._results_file.sent_earlier())
        self._validations.start_run(stage == "fit")

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if trainer.current_epoch == trainer.global_step == 0:
            self._history = []

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        self._publisher.finish(trainer, self.html, self.verbose)
        if trainer.local_rank == 0 and runs_in_child_processes(trainer):
            with self._publisher.guard("hand the fairness report to the main process"):
                reports, validations = [report.to_dict() for report in self._reports], self._validations
                self._results_file.send([reports, self._history, validations.by_weights, validations.latest])

    def _hear_from_children(self) -> None:
        self._adopt(self._results_file.receive())

    def _adopt(self, results: list[Any] | None) -> None:
        if results is not None:
            reports, self._history, self._validations.by_weights, self._validations.latest = results
            self._reports = list(map(FairnessReport.from_dict, reports))

    # Checkpoints. With `state_dict`, Lightning would refuse two callbacks that have the same `state_key`.

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        self._hear_from_children()
        key = self._checkpoint_key(trainer)
        checkpoint.setdefault(_HISTORY, {})[key] = list(self._history)
        if self.metric._may_choose_threshold and (saved := self._validations.for_checkpoint(pl_module)):
            checkpoint.setdefault(_THRESHOLDS, {})[key] = saved

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        key = self._checkpoint_key(trainer)
        if trainer.state.fn == "fit":  # a test of the best epoch must not shorten the history
            self._history = list(checkpoint.get(_HISTORY, {}).get(key, ()))
        if saved := checkpoint.get(_THRESHOLDS, {}).get(key):
            self._validations.from_checkpoint(saved)

    def _checkpoint_key(self, trainer: Any) -> str:
        namesakes = [other for other in _fairness_callbacks(trainer) if other.name == self.name]
        if len(namesakes) < 2:
            return self.name
        return f"{self.name}, {namesakes.index(self) + 1} of {len(namesakes)}"

    # An epoch

    def on_validation_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._metrics = [self.metric.fresh().to(pl_module.device) for _ in range(_separate_loaders(trainer))]

    def on_test_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        thresholds: ByLoader = [None] * _separate_loaders(trainer)
        if self.metric._may_choose_threshold:
            thresholds = self._validations.for_test(trainer, pl_module, len(thresholds))
        self._metrics = [self.metric._with_thresholds(kept).to(pl_module.device) for kept in thresholds]

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if trainer.validating and self.metric._may_choose_threshold:
            self._validations.after_batch(pl_module)
        source = "test_step" if trainer.testing else "validation_step"
        if self.extract is not None:
            source, outputs = "extract", self.extract(outputs, batch)
            if outputs is None:
                return
        self._metrics[dataloader_idx].update(**update_arguments(self.metric, outputs, source))

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        metrics, self._metrics = self._metrics, []
        if trainer.sanity_checking:
            for metric in metrics:
                self._check_values(metric)
            return
        self._reports, self._publisher.unfinished = [], []
        self._scalars.withdraw_stand_ins(trainer)
        loaders = range(len(metrics)) if len(metrics) > 1 else [None]
        thresholds: ByLoader = []
        for metric, loader in zip(metrics, loaders, strict=False):
            report, blanks = _measure(trainer, metric)
            self._reports.append(report)
            self._record(trainer, report, blanks, loader)
            thresholds.append(chosen_in_validation(trainer, report, self.metric._task.settings, loader))
        self._validations.end_epoch(thresholds)

    def _check_values(self, metric: ReportMetric) -> None:
        """A mistake in the data raises here, while no training can be lost."""
        try:
            metric._all_samples()
        except UnsettledError as error:
            warning = undefined(f"if this also holds in validation, every value will be NaN. {error}")
            self._publisher.warn_once("In the sanity check", [warning])

    def _record(self, trainer: Any, report: FairnessReport, blanks: Scalars, loader: int | None) -> None:
        """Log and save one loader's report."""
        data = report.to_dict(intervals=False)
        values = blanks | scalars_of(data, self.metric._has_class_keys)
        if trainer.state.fn == "fit":
            self._history = history.extended(self._history, trainer, loader, report, values)

        stage = "test" if trainer.testing else "val"
        place = [] if loader is None else [f"dataloader_{loader}"]
        prefix, warnings = self._scalars.prefix(stage, place, values)
        self._publisher.log(trainer, self._scalars.record(trainer, loader or 0, prefix, values, data))
        if trainer.testing:
            warnings += warnings_about_test(data["metadata"])
        self._publisher.warn_once(prefix, warnings + warnings_about_values(data))
        if trainer.is_global_zero and (self.dirpath is not None or not trainer.fast_dev_run):
            self._publisher.save(report, data, prefix, "_".join([stage, *place, name_of_weights(trainer)]))

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        self._scalars.add_to_results()
        if trainer.state.fn != "fit":
            self.on_fit_end(trainer, pl_module)

    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end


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
        return metric._blank_report(str(error)), dict.fromkeys(metric._summary_cells(), math.nan)
