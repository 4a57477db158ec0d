"""The options of the metrics on masks."""

from dataclasses import dataclass
from typing import Any

from torchfair._options import MAX_CLASSES, SCORE_TYPES, Settings, check_class_names, is_number


@dataclass(frozen=True, kw_only=True)
class SegmentationSettings(Settings):
    num_classes: int | None = None
    class_names: list[Any] | None = None
    label: int | None = None
    score_type: str = "auto"
    mask_threshold: float = 0.5
    include_background: bool = False
    multilabel: bool = False
    spatial_dims: int | None = None
    empty_score: float = 1.0
    ignore_index: int | None = None
    variant: str = "std"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("score_type", SCORE_TYPES)
        self._require_choice("variant", ("std", "fairseg"))
        self._require_choice("include_background", (False, True))
        self._require_choice("multilabel", (False, True))
        self._require_integer("num_classes", 1, MAX_CLASSES)
        self._require_integer("label", 0, self.num_classes - 1 if self.num_classes else None)
        self._require_integer("spatial_dims", 1)
        self._require_integer("ignore_index", -(2**31))
        if self.num_classes:  # the background's name may be left out
            check_class_names(self.class_names, [self.num_classes, self.num_classes - (not self.counts_class_0)])
        if not (is_number(self.mask_threshold, 0, 1) and self.mask_threshold > 0):
            raise ValueError(f"mask_threshold must be a probability above 0, but it is {self.mask_threshold!r}.")
        if not is_number(self.empty_score, 0, 1) and self.empty_score == self.empty_score:
            raise ValueError(f"empty_score must be from 0 to 1, or float('nan'), but it is {self.empty_score!r}.")

    @property
    def counts_class_0(self) -> bool:
        return self.include_background or self.multilabel
