"""Carrying the thresholds that validation chose to checkpoints and to a test."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, final

from torch import Tensor
from torch.nn import Module

from torchfair._errors import Message
from torchfair._lightning.weights import fingerprint, sample_weights
from torchfair._options import Settings
from torchfair._report import text
from torchfair._report.report import FairnessReport
from torchfair._tasks.classification.kept_thresholds import KeptThresholds

ByLoader = list[KeptThresholds | None]

_VALIDATE_FIRST = "Run trainer.validate on the tested weights first, with this callback."
_CHOSEN_ON_TEST = (
    "The threshold was chosen on the test data, which flatters the model, because this callback knows none from "
    f"validation for these options. {_VALIDATE_FIRST} Or pass ckpt_path, or give the metric a number as threshold."
)


@final
class Validations:
    """The thresholds of each validated set of weights, since an earlier one can come back with no checkpoint."""

    def __init__(self) -> None:
        self._by_weights: dict[str, ByLoader] = {}  # by the weights' fingerprint
        self._latest: str | None = None  # the model as it is, or as it was before further training
        self._sample: list[Tensor] | None = None  # of the weights that are being validated
        self._checkpoint_has_them = False

    def start_run(self, is_fit: bool) -> None:
        self._checkpoint_has_them = False
        if is_fit:  # this may be another model
            self._latest = None

    def start_epoch(self) -> None:
        self._sample = None

    def after_batch(self, model: Module) -> None:
        """Now, because callbacks that average weights swap them in and out at an epoch's start and end."""
        if self._sample is None:
            self._sample = sample_weights(model)

    def end_epoch(self, thresholds: ByLoader) -> None:
        if any(thresholds):
            self._latest = fingerprint(self._sample or [])
            self._by_weights[self._latest] = thresholds

    def _validated(self, weights: str) -> str | None:
        """These weights if they were validated, or else the latest that were."""
        return weights if weights in self._by_weights else self._latest

    def for_test(self, trainer: Any, model: Module, loaders: int) -> ByLoader:
        """With as many loaders as validation had, each takes its counterpart's. Otherwise all take the first's."""
        if trainer.ckpt_path and not self._checkpoint_has_them:  # it may come from any run
            self._latest = None
        weights = fingerprint(sample_weights(model))
        thresholds: ByLoader = [None]
        if validated := self._validated(weights):
            same = {"same_weights": weights == validated}
            thresholds = [kept and replace(kept, origin=kept.origin | same) for kept in self._by_weights[validated]]
        if len(thresholds) != loaders:
            thresholds = thresholds[:1] * loaders
        return trainer.strategy.broadcast(thresholds)  # ranks can differ in their buffers and shards

    def for_checkpoint(self, model: Module) -> dict[str, Any] | None:
        validated = self._validated(fingerprint(sample_weights(model)))
        return None if validated is None else self._saved(validated)

    def from_checkpoint(self, saved: Mapping[str, Any]) -> None:
        self._load(saved)
        self._latest, self._checkpoint_has_them = saved["weights"], True

    def to_dict(self) -> dict[str, Any]:
        return {"all": list(map(self._saved, self._by_weights)), "latest": self._latest}

    def adopt(self, data: Mapping[str, Any]) -> None:
        """Take over another process's `to_dict`."""
        self._by_weights, self._latest = {}, data["latest"]
        for saved in data["all"]:
            self._load(saved)

    def _saved(self, weights: str) -> dict[str, Any]:
        """The keys are those that released checkpoints have."""
        return {"weights": weights, "cuts": [kept and asdict(kept) for kept in self._by_weights[weights]]}

    def _load(self, saved: Mapping[str, Any]) -> None:
        self._by_weights[saved["weights"]] = [kept and KeptThresholds.from_dict(kept) for kept in saved["cuts"]]


def chosen_in_validation(
    trainer: Any, report: FairnessReport, settings: Settings, loader: int | None
) -> KeptThresholds | None:
    """The thresholds of this report that a test should use."""
    rule = report.metadata.get("threshold_rule")
    if rule is None or trainer.testing:
        return None
    origin = {"rule": rule, "loader": loader, "epoch": None, "step": None}
    if trainer.state.fn == "fit":
        origin.update(epoch=trainer.current_epoch, step=trainer.global_step)
    assert report._analysis is not None
    return KeptThresholds.of(report._analysis.cohort, settings, origin)


def warnings_about_test(metadata: Mapping[str, Any]) -> list[Message]:
    """Where a test's threshold is not that of a validation of the same weights."""
    if metadata.get("threshold_rule"):
        return [Message("warning", "threshold", _CHOSEN_ON_TEST)]
    origin = metadata.get("threshold_origin")
    if origin and not origin["same_weights"]:
        where = text.of_input("origin", origin)
        return [Message("warning", "threshold", f"The threshold was chosen {where}. {_VALIDATE_FIRST}")]
    return []
