"""Which validation's cuts a test uses."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self, final

from torchfair._tasks.classification.kept_cuts import KeptCuts


@final
@dataclass(frozen=True)
class Validation:
    weights: str  # their fingerprint
    cuts: list[KeptCuts | None]  # of each loader

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(data["weights"], [cuts and KeptCuts(**cuts) for cuts in data["cuts"]])

    def for_test(self, weights: str, loaders: int) -> list[KeptCuts | None]:
        """With as many loaders as validation had, each takes its counterpart's cuts. Otherwise all take the first's."""
        marked = [cuts and _marked(cuts, weights == self.weights) for cuts in self.cuts]
        if len(marked) == loaders:
            return marked
        return marked[:1] * loaders


def _marked(cuts: KeptCuts, same_weights: bool) -> KeptCuts:
    return replace(cuts, origin=cuts.origin | {"same_weights": same_weights})


@final
class Validations:
    """Each validated set of weights is remembered, since an earlier one can come back without its checkpoint's cuts."""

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
