"""Which classes are scored, and what they are called."""

from torchfair._tasks.segmentation.options import SegmentationSettings, is_background

FOREGROUND = "foreground"


def scored_classes(width: int, settings: SegmentationSettings) -> dict[int, str]:
    """Their names, by their positions among the overlaps."""
    if not width:
        return {0: FOREGROUND}
    if settings.regions:
        return dict(enumerate(settings.merged))
    names = _class_names(width, settings)
    if settings.label is not None:
        return {settings.label: names.get(settings.label, str(settings.label))}
    if not settings.include_background:
        names = {label: name for label, name in names.items() if not is_background(name)}
    if settings.multilabel:
        return names
    if not settings.include_background:
        names.pop(settings.background, None)
    return {label: name for label, name in names.items() if label not in settings.ignored}


def _class_names(width: int, settings: SegmentationSettings) -> dict[int, str]:
    if settings.named_labels and (settings.multilabel or settings.background):
        return dict(settings.named_labels)
    if settings.named_labels:
        return {0: "0"} | settings.named_labels
    names = [str(name) for name in settings.class_names or range(width)]
    return dict(enumerate(["0"] * (width - len(names)) + names))


def labels_by_name(settings: SegmentationSettings) -> dict[str, int]:
    """From `class_names`, without the background."""
    labels = settings.named_labels
    if not labels and settings.class_names:
        names = list(map(str, settings.class_names))
        starts_at_0 = settings.counts_class_0 or settings.names_the_background or len(names) == settings.num_classes
        labels = dict(enumerate(names, 1 - starts_at_0))
    return {name: label for label, name in labels.items() if not is_background(name)}
