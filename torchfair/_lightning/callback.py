"""`FairnessCallback`."""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any

import lightning.pytorch
import pytorch_lightning
from torchmetrics.utilities import rank_zero_warn

from torchfair._errors import FairnessWarning
from torchfair._lightning.handover import Handover
from torchfair._lightning.keys import safe, scalars
from torchfair._lightning.padding import PaddingHooks
from torchfair._lightning.trainer import running_loaders, runs_in_child_processes, takes_turns
from torchfair._metrics.base import Reduced
from torchfair._metrics.reports import ClassificationFairness, ReportMetric
from torchfair._outcome import as_tensor
from torchfair._report.report import FairnessReport
from torchfair._tasks import PADDING_ALERT


class FairnessCallback(PaddingHooks, lightning.pytorch.Callback, pytorch_lightning.Callback):  # type: ignore[misc]
    """A fairness report after every validation and test epoch, exact on any number of ranks.

    It logs `val_fairness/<attribute>/<metric>` and `val_fairness/<attribute>/<group>/<statistic>`, with
    `test_fairness/` in a test, and with `dataloader_<i>/` before the attribute when there are several loaders.

    Args:
        metric: A `ClassificationFairness` (the default) or `SegmentationFairness`. Each loader gets a copy.
        extract: A function from `(outputs, batch)` to a dict of `update`'s arguments, or to None to skip the batch.
            By default the step returns that dict itself; other keys in it are ignored.
        dirpath: Where the reports go. By default `<log_dir>/fairness`.
    """

    def __init__(
        self,
        metric: ReportMetric | None = None,
        extract: Callable[[Any, Any], Mapping[str, Any] | None] | None = None,
        dirpath: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(metric, ReportMetric | None):
            raise TypeError(
                f"metric must be a ClassificationFairness or a SegmentationFairness, not a {type(metric).__name__}. "
                "For one metric, pass ClassificationFairness(metrics=['auc_gap']), or use self.log."
            )
        self.metric = ClassificationFairness() if metric is None else metric
        self.extract = extract
        self.dirpath = dirpath
        self._directory = ""
        self._metrics: list[ReportMetric] = []
        self._reports: list[FairnessReport] = []
        self._logged: dict[str, dict[tuple[str, ...], float]] = {}
        self._warned: set[str] = set()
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
        # `log_dir` is a collective, so every rank asks for it, and only once.
        default = f"{trainer.log_dir or trainer.default_root_dir}/fairness" if self.dirpath is None else None
        self._directory = default or os.fspath(self.dirpath or ".")
        self._logged = {}

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        super().on_validation_start(trainer, pl_module)
        loaders = len(running_loaders(trainer)) if takes_turns(trainer) else 1
        self._metrics = [self.metric.fresh().to(pl_module.device) for _ in range(loaders)]

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        # The sanity check is fed too, so that a wrong step fails before training and not an epoch later.
        returned = outputs if self.extract is None else self.extract(outputs, batch)
        if returned is not None or self.extract is None:
            self._metrics[dataloader_idx].update(**self._arguments(returned, trainer.testing))

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        super().on_validation_epoch_end(trainer, pl_module)
        metrics, self._metrics = self._metrics, []
        if trainer.sanity_checking:
            return
        self._handover.receive()  # an earlier run's reports, if nobody read them
        self._reports = [metric.report() for metric in metrics]
        stage = "test" if trainer.testing else "val"
        for index, report in enumerate(self._reports):
            loader = [f"dataloader_{index}"] if len(metrics) > 1 else []
            self._log(pl_module, "/".join([f"{stage}_fairness", *loader]), report)
            if trainer.is_global_zero:
                name = "_".join([stage, *loader, f"epoch={trainer.current_epoch}", f"step={trainer.global_step}"])
                self._save(report, name)
        if trainer.local_rank == 0 and runs_in_child_processes(trainer):
            self._handover.send(self._reports)

    on_test_start = on_validation_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end

    def _arguments(self, returned: Any, testing: bool) -> dict[str, Any]:
        names = self.metric.arguments
        if isinstance(returned, Mapping):
            arguments = {name: returned[name] for name in names if name in returned}
            if "preds" in arguments:
                arguments.pop("dice", None)  # a step's own Dice, returned for some other use
            # A misspelt "target" must not quietly turn the report into the one without labels.
            needed = {"dice"} if "dice" in arguments else {"preds", "target"} if self.metric.uses_target else {"preds"}
            if arguments.keys() >= {*needed, "groups"}:
                return arguments
        source = "extract" if self.extract else "test_step" if testing else "validation_step"
        found = f"a dict with the keys {list(returned)}" if isinstance(returned, Mapping) else type(returned).__name__
        raise TypeError(
            f"FairnessCallback needs {source} to return a dict such as\n"
            '    return {"preds": logits, "target": batch["label"], "groups": {"sex": batch["sex"]}}\n'
            f'but it returned {found}. The keys are {", ".join(names)}; with no labels, return "target": None. '
            "To leave the step as it is, pass FairnessCallback(extract=lambda outputs, batch: {...})."
        )

    def _log(self, pl_module: Any, prefix: str, report: FairnessReport) -> None:
        data = report.to_dict()
        # A key that is not logged again would keep last epoch's value.
        values = self._logged[prefix] = dict.fromkeys(self._logged.get(prefix, ()), math.nan) | scalars(data)
        for parts, value in zip(values, as_tensor(list(values.values()), pl_module.device), strict=True):
            key, as_typed, reduced = "/".join([prefix, *map(safe, parts)]), "/".join([prefix, *parts]), Reduced(value)
            pl_module.log(key, reduced, metric_attribute=key, add_dataloader_idx=False)
            if (
                len(parts) == 2 and as_typed != key and "/" not in "".join(parts)
            ):  # "sex & age" can be monitored as typed
                pl_module.log(as_typed, reduced, metric_attribute=key, add_dataloader_idx=False, logger=False)
        undefined = [f"{finding['attribute']}/{finding['metric']}" for finding in data["findings"] if finding["reason"]]
        if undefined or not data["summary"]:
            self._warn_once(f"{prefix}: logged NaN for {', '.join(undefined) or 'everything'}. {data['warnings'][0]}")
        if PADDING_ALERT in data["warnings"]:
            self._warn_once(PADDING_ALERT)

    def _save(self, report: FairnessReport, name: str) -> None:
        try:
            report.to_json(f"{self._directory}/{name}.json")
        except OSError as error:
            self._warn_once(f"Could not write the fairness report to {self._directory}: {error.strerror or error}")

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            rank_zero_warn(message, FairnessWarning)
