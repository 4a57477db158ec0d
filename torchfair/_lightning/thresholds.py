"""The thresholds that validations chose, and which of them a test uses."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self, final

from torchfair._tasks.classification.kept_thresholds import KeptThresholds


@final
@dataclass(frozen=True)
class Validation:
    weights: str  # their fingerprint
    cuts: list[KeptThresholds | None]  # of each loader; checkpoints hold this name

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(data["weights"], [kept and KeptThresholds.from_dict(kept) for kept in data["cuts"]])

    def for_test(self, weights: str, loaders: int) -> list[KeptThresholds | None]:
        """With as many loaders as validation had, each takes its counterpart's. Otherwise all take the first's."""
        same = {"same_weights": weights == self.weights}
        marked = [kept and replace(kept, origin=kept.origin | same) for kept in self.cuts]
        if len(marked) == loaders:
            return marked
        return marked[:1] * loaders


@final
class Validations:
    """Each validated set of weights is remembered, since an earlier one can come back with no checkpoint."""

    def __init__(self) -> None:
        self._by_weights: dict[str, Validation] = {}
        self.latest: Validation | None = None  # of the model as it is, or as it was before further training

    def add(self, validation: Validation) -> None:
        self._by_weights[validation.weights] = self.latest = validation

    def of(self, weights: str) -> Validation | None:
        """That of these weights, or else the latest."""
        return self._by_weights.get(weights, self.latest)

    def to_dict(self) -> dict[str, Any]:
        return {
            "all": [validation.to_dict() for validation in self._by_weights.values()],
            "latest": self.latest and self.latest.weights,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        validations = cls()
        for each in data["all"]:
            validations.add(Validation.from_dict(each))
        validations.latest = validations._by_weights.get(data["latest"])
        return validations
