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
        # By the weights' fingerprint, for each loader. They are plain values, as a checkpoint or JSON holds them.
        self.by_weights: dict[str, list[dict[str, Any] | None]] = {}
        self.latest: str | None = None  # the model as it is, or as it was before further training
        self._sample: list[Tensor] = []  # of the weights that are being validated
        self._checkpoint_has_them = False

    def start_run(self, is_fit: bool) -> None:
        self._sample, self._checkpoint_has_them = [], False
        if is_fit:  # this may be another model
            self.latest = None

    def after_batch(self, model: Module) -> None:
        """Now, because callbacks that average weights swap them in and out at an epoch's start and end."""
        self._sample = self._sample or sample_weights(model)

    def end_epoch(self, thresholds: ByLoader) -> None:
        sample, self._sample = self._sample, []
        if any(thresholds):
            self.latest = fingerprint(sample)
            self.by_weights[self.latest] = [None if kept is None else asdict(kept) for kept in thresholds]

    def _validated(self, weights: str) -> str | None:
        """These weights if they were validated, or else the latest that were."""
        return weights if weights in self.by_weights else self.latest

    def for_test(self, trainer: Any, model: Module, loaders: int) -> ByLoader:
        """With as many loaders as validation had, each takes its counterpart's. Otherwise all take the first's."""
        if trainer.ckpt_path and not self._checkpoint_has_them:  # it may come from any run
            self.latest = None
        weights = fingerprint(sample_weights(model))
        thresholds: ByLoader = [None]
        if validated := self._validated(weights):
            thresholds = [_restored(saved, weights == validated) for saved in self.by_weights[validated]]
        if len(thresholds) != loaders:
            thresholds = thresholds[:1] * loaders
        return trainer.strategy.broadcast(thresholds)  # ranks can differ in their buffers and shards

    def for_checkpoint(self, model: Module) -> dict[str, Any] | None:
        """The keys are those that released checkpoints have."""
        validated = self._validated(fingerprint(sample_weights(model)))
        return None if validated is None else {"weights": validated, "cuts": self.by_weights[validated]}

    def from_checkpoint(self, saved: Mapping[str, Any]) -> None:
        self.by_weights[saved["weights"]] = saved["cuts"]
        self.latest, self._checkpoint_has_them = saved["weights"], True


def _restored(saved: dict[str, Any] | None, same_weights: bool) -> KeptThresholds | None:
    if saved is None:
        return None
    kept = KeptThresholds.from_dict(saved)
    return replace(kept, origin=kept.origin | {"same_weights": same_weights})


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
