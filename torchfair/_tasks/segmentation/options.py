"""The options of the metrics on masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from torchfair._errors import listed
from torchfair._options import MAX_CLASSES, REPORTS, Scope, Settings, check_class_names, is_number, option
from torchfair._tasks.segmentation.measures.definitions import MEASURES
from torchfair._tasks.segmentation.measures.lesions import LESION_MEASURES

ANY = "any"
_LESIONS = Scope("lesion measures", *LESION_MEASURES)
_BACKGROUND_NAMES = ("background", "bg")

Region = tuple[int, ...] | None
"""The labels that make up a region. None stands for every label but the background."""


@dataclass(frozen=True, kw_only=True)
class SegmentationSettings(Settings):
    measures: Any = option(
        None,
        f"What to measure of each case and class; by default Dice alone. Any of {', '.join(MEASURES)}.",
        accepts=Sequence[str] | str | None,
        only_for=REPORTS,
        in_compute=True,
    )
    nsd_tolerance: Any = option(
        None,
        "For NSD, how far a boundary may be off, in the spacing's unit: one number, or a list or dict by class.",
        accepts=float | Sequence[float] | dict[str, float] | None,
        only_for=Scope("NSD", "nsd"),
        same_in=["runs"],
    )
    lesion_overlap: float = option(
        0.1,
        "The IoU from which lesions are matched, one to one. With 0, any touch counts.",
        only_for=_LESIONS,
        same_in=["runs"],
    )
    min_lesion_size: float = option(
        0,
        "Lesion measures leave smaller lesions out of both masks. In the spacing's unit cubed.",
        only_for=_LESIONS,
        same_in=["runs"],
    )
    lesion_sizes: Sequence[float] = option(
        (10, 100, 1000, 10_000), "The volumes at which `lesions_by_size` starts a new row.", only_for=REPORTS
    )
    failure_below: float | None = option(
        None,
        "Add the failure rate: the share of cases whose Dice is under this.",
        only_for=Scope("the failure rate", "failed"),
        in_compute=True,
        same_in=["runs"],
    )
    average: str | None = option(
        "samples",
        "With several classes: 'samples' averages each case's classes first. 'macro' and 'worst' compare the groups in"
        " each class, and take the mean or the worst result. None gives each.",
        accepts=Literal["samples", "macro", "worst"] | None,
        in_compute=True,
    )
    num_classes: int | None = option(
        None, "The number of classes in a label map or of channels, counting the background."
    )
    class_names: Any = option(
        None,
        "The classes' names: a list, which may leave out the background, or a dict from label to name.",
        accepts=Sequence[str] | dict[int, str] | dict[str, int] | None,
    )
    label: Any = option(
        None,
        "Score this class alone. A list, or 'any', merges classes into one foreground.",
        accepts=int | Sequence[int] | Literal["any"] | None,
    )
    regions: dict[str, Any] | None = option(
        None,
        "Score these unions of labels, by name: {'whole': [1, 2, 4], 'core': [1, 4]}.",
        accepts=dict[str, int | Sequence[int]] | None,
    )
    score_type: str = option(
        "auto",
        "'probability' or 'logit'. 'auto' reads it from all the masks.",
        accepts=Literal["auto", "probability", "logit"],
    )
    mask_threshold: float = option(0.5, "The probability from which a voxel is foreground, also for logits.")
    include_background: bool = option(False, "Score class 0 too.")
    multilabel: bool = option(False, "Each channel is a mask of its own, and they may overlap.")
    spatial_dims: int | None = option(None, "The number of spatial axes, where one could also be channels.")
    empty_score: float = option(1.0, "The Dice when both masks are empty. NaN leaves the sample out.", in_compute=True)
    score_empty_classes: bool = option(
        False,
        "A class that is in neither mask gets empty_score and a distance of 0, as in BraTS. Else it is left out.",
        in_compute=True,
    )
    ignore_index: Any = option(
        None, "Voxels with this target, or with any in a list, count nowhere.", accepts=int | Sequence[int] | None
    )
    variant: str = option(
        "std",
        "'fairseg' for the other form of equity-scaled Dice.",
        accepts=Literal["std", "fairseg"],
        only_for=Scope("equity-scaled Dice", "equity_scaled_dice"),
        in_compute=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("score_type", ("auto", "probability", "logit"))
        self._require_choice("variant", ("std", "fairseg"))
        for switch in ("include_background", "multilabel", "score_empty_classes"):
            self._require_choice(switch, (False, True))
        self._require_choice("average", ("samples", "macro", "worst", None))
        self._require_integer("num_classes", 1, MAX_CLASSES)
        self._require_integer("spatial_dims", 1)
        self._check_values()
        self._check_class_names()
        self._check_regions()

    def _require(self, option: str, holds: bool, what: str) -> None:
        if not holds:
            raise ValueError(f"{option} must be {what}, but it is {getattr(self, option)!r}.")

    def _check_values(self) -> None:
        require, sizes, tolerances = self._require, self.lesion_sizes, self.nsd_tolerance
        are_known = all(isinstance(name, str) and name in MEASURES for name in self.asked_measures)
        require("measures", are_known and self.measures != [], f"any of {listed(MEASURES, 30)}")
        tolerances = tolerances.values() if isinstance(tolerances, dict) else _as_tuple(tolerances)
        are_distances = all(is_number(each, 0) and each < math.inf for each in tolerances)
        require("nsd_tolerance", are_distances, "a distance of 0 or more, or one for each class")
        require("lesion_overlap", is_number(self.lesion_overlap, 0, 1), "an IoU from 0 to 1")
        require("min_lesion_size", is_number(self.min_lesion_size, 0), "a volume of 0 or more")
        are_volumes = isinstance(sizes, list | tuple) and all(is_number(size, 0) for size in sizes)
        require("lesion_sizes", are_volumes and list(sizes) == sorted(set(sizes)), "a list of increasing volumes")
        require(
            "failure_below", self.failure_below is None or is_number(self.failure_below, 0, 1), "a Dice from 0 to 1"
        )
        require("ignore_index", all(map(_is_integer, self.ignored)), "an integer or a list of them")
        is_probability = is_number(self.mask_threshold, 0, 1)
        require("mask_threshold", is_probability and self.mask_threshold > 0, "a probability above 0")
        is_nan = self.empty_score != self.empty_score
        require("empty_score", is_nan or is_number(self.empty_score, 0, 1), "from 0 to 1, or float('nan')")

    @property
    def asked_measures(self) -> tuple[str, ...]:
        return _as_tuple(self.measures)

    def _check_class_names(self) -> None:
        names = self.class_names
        if names is None:
            return
        is_filled = isinstance(names, list | dict) and len(names) > 0
        self._require("class_names", is_filled, "a list of names, or a dict from label to name")
        counts = [len(names)]
        if self.named_labels:
            names = list(self.named_labels.values())
        elif self.num_classes:  # the background's name may be left out
            counts = [self.num_classes, self.num_classes - (not self.counts_class_0)]
        check_class_names(names, counts)
        if self.num_classes and self.named_labels and self.num_classes not in self.channel_counts:
            raise ValueError(f"num_classes is {self.num_classes}, which does not fit class_names. Leave it out.")

    def _check_regions(self) -> None:
        if self.regions is not None:
            is_filled = isinstance(self.regions, dict) and len(self.regions) > 0
            self._require("regions", is_filled, "a dict from name to labels, such as {'core': [1, 4]}")
            if self.label is not None:
                raise ValueError("label and regions both say what to score. Pass one of them.")
        elif self.multilabel and isinstance(self.label, list):
            raise ValueError("With multilabel=True each channel is a mask of its own, so label must be one channel.")
        if self.regions and not self.merged:
            raise ValueError("regions holds only the background. Add the regions to score.")
        for name, region in self.merged.items():
            if self.regions and region and set(region) <= set(self.ignored):
                raise ValueError(f"ignore_index leaves out every label of the region {name!r}.")

    @property
    def counts_class_0(self) -> bool:
        return self.include_background or self.multilabel

    @cached_property
    def ignored(self) -> tuple[int, ...]:
        return _as_tuple(self.ignore_index)

    @cached_property
    def named_labels(self) -> dict[int, str]:
        """`class_names` where it is a dict, in the order of the labels. nnU-Net writes it from name to label."""
        if not isinstance(self.class_names, dict):
            return {}
        pairs = list(self.class_names.items())
        if not all(str(label).isdecimal() for label, _ in pairs):
            pairs = [(label, name) for name, label in pairs]
        are_labels = all(str(label).isdecimal() and int(label) < MAX_CLASSES for label, _ in pairs)
        what = f"one label from 0 to {MAX_CLASSES - 1} for each name (pass regions for names with several)"
        self._require("class_names", are_labels, what)
        return dict(sorted((int(label), str(name)) for label, name in pairs))

    @cached_property
    def labels(self) -> tuple[int, ...]:
        """The values that a label map may hold, where the options say so."""
        if self.named_labels and self.multilabel and not self.regions:
            return tuple(range(max(self.named_labels) + 1))
        if self.named_labels:
            return tuple(sorted({self.background, *self.named_labels}))
        if self.num_classes:
            return tuple(range(self.num_classes))
        if self.class_names is None or self.label is not None or self.regions:
            return ()
        if self.counts_class_0 or self.names_the_background:
            return tuple(range(len(self.class_names)))
        return tuple(range(len(self.class_names) + 1))

    @property
    def names_the_background(self) -> bool:
        return any(map(is_background, self.class_names))

    @cached_property
    def background(self) -> int:
        """The label of the class or region that is called "background", or else 0."""
        names = self.named_labels or dict(enumerate(self.class_names or ()))
        labels = [label for label, name in names.items() if is_background(name)]
        labels += [region[0] for name, region in self._given_regions.items() if region and is_background(name)]
        return next(iter(labels), 0)

    @cached_property
    def accounted_labels(self) -> tuple[int, ...]:
        """Those that a target may hold beside `regions`. None are given where a region takes any label."""
        regions = self._given_regions.values()
        if not regions or None in regions:
            return ()
        labels = {self.background, *self.named_labels, *(label for region in regions for label in region or ())}
        if isinstance(self.class_names, list):
            named = range(len(self.class_names) + (not self.names_the_background))
            if max(labels) in named:
                labels.update(named)
        return tuple(sorted(labels))

    @cached_property
    def channel_counts(self) -> set[int]:
        """How many channels fit `labels`: one for each, or one for each number up to the last."""
        if not self.labels:
            return set()
        return {len(self.labels), self.labels[-1] + 1}

    @cached_property
    def merged(self) -> dict[str, Region]:
        """The regions that `regions` or `label` make of a label map."""
        if self.regions:
            return {name: region for name, region in self._given_regions.items() if self._is_scored(name, region)}
        if self.label is None:
            return {}
        return {"foreground": self._region("label", self.label)}

    @cached_property
    def _given_regions(self) -> dict[str, Region]:
        regions = self.regions or {}
        return {str(name): self._region(f"regions[{name!r}]", labels) for name, labels in regions.items()}

    def _is_scored(self, name: str, region: Region) -> bool:
        """nnU-Net lists its background and its "ignore" label among the regions."""
        if is_background(name):
            return self.include_background
        return name != "ignore" or region is None or not set(region) <= set(self.ignored)

    @cached_property
    def asked_labels(self) -> list[int]:
        """Those that `regions` or `label` give by number."""
        return sorted({label for region in self.merged.values() for label in region or ()})

    def _region(self, name: str, labels: Any) -> Region:
        if labels == ANY:
            return None
        region = _as_tuple(labels)
        if not region or not all(_is_integer(label) and label >= 0 for label in region):
            raise ValueError(f"{name} must be an integer from 0, a list of them, or 'any', but it is {labels!r}.")
        counts_regions = bool(self.regions) and self.multilabel  # so num_classes says nothing about labels
        if self.num_classes and not self.named_labels and not counts_regions and max(region) >= self.num_classes:
            raise ValueError(f"{name} is {labels!r}, but num_classes is {self.num_classes}.")
        if self.named_labels and max(region) > max(self.named_labels):
            raise ValueError(f"{name} is {labels!r}, but class_names ends at the label {max(self.named_labels)}.")
        return region


def is_background(name: Any) -> bool:
    return str(name).strip().lower() in _BACKGROUND_NAMES


def _as_tuple(values: Any) -> tuple[Any, ...]:
    if values is None:
        return ()
    if isinstance(values, list):
        return tuple(values)
    return (values,)


def _is_integer(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)
