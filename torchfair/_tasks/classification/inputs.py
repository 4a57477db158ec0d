"""A classifier's `preds` and `target`, read into columns."""

import math
from typing import Any

import torch
from torch import Tensor

from torchfair._data.builder import BatchBuilder
from torchfair._data.device import matches, widest_float
from torchfair._data.values import Value, identity, plain, require_number
from torchfair._errors import listed
from torchfair._tasks.classification.options import ClassificationSettings
from torchfair._tasks.score_types import PROBABILITY_RANGE, only_logits

FLOAT_PREDS = "float preds"  # this and the next are flags of a batch
TWO_READINGS = "two readings"  # counts hold a matrix both as probabilities and as logits

VOID_LABELS = (99, 255, 999, 9999)
"""What people put in place of a label that they do not have, beside negative numbers."""

_LIKE_LOGITS, _NEITHER = -0.5, 2.0  # the marks of `as_probabilities`


def add_scores(builder: BatchBuilder, preds: Any, target: Any, settings: ClassificationSettings) -> int:
    """Add the columns "preds" and "target", and return the number of columns of `preds` (0 for a vector)."""
    settings.require_a_threshold_for_each_class()
    scores = builder.read(preds, "preds", lambda value: _stored_label(value, "preds", settings))
    if builder.texts and (scores.is_floating_point() or settings.score_type != "auto"):
        raise TypeError(f"preds mixes scores, or missing values, with text: {listed(builder.texts.values())}.")
    if scores.is_floating_point():
        builder.flags.append(FLOAT_PREDS)
    elif not _keeps_integers(scores, settings):
        scores = scores.float()
    if settings.num_labels == 1 and scores.ndim == 1:
        scores = scores[:, None]
    width = _checked_width(scores, settings)
    builder.columns["preds"] = scores
    if target is not None:
        labels = builder.read(target, "target", lambda value: _stored_label(value, "target", settings, width))
        builder.columns["target"] = _checked_labels(labels, width, settings)
    return width


def _keeps_integers(scores: Tensor, settings: ClassificationSettings) -> bool:
    """Whether they may be too large for float32."""
    any_number = settings.pos_label is not None or settings.regression_split is not None or settings.score_type == "raw"
    return any_number and (scores.ndim == 1 or bool(settings.num_labels))


def _stored_label(value: Value, name: str, settings: ClassificationSettings, width: int = 0) -> Value:
    if name == "target" and identity(value) in settings.ignored_texts:
        return math.nan
    if settings.num_classes and settings.class_names and isinstance(value, str):
        known = [identity(plain(class_name)) for class_name in settings.class_names]
        if identity(value) in known:
            return known.index(identity(value))
    number = settings.as_label(value)
    if settings.num_classes:
        return require_number(number, name, "Is it a label? Pass class_names that include it.")
    if settings.positive is None or number == "":
        return require_number(number, name, "Is it a label? Name the positive one with pos_label.")
    # A grid of counts has one slot for the positive label. Where spelling decides the order of columns, it is kept.
    if identity(number) == identity(settings.positive) and not _labels_order_columns(width, settings):
        return settings.positive
    return number


def _labels_order_columns(width: int, settings: ClassificationSettings) -> bool:
    return bool(width) and settings.score_column is None and not settings.num_labels


def _checked_width(scores: Tensor, settings: ClassificationSettings) -> int:
    shape = scores.shape
    if len(shape) > 2:
        raise ValueError(
            f"preds must have the shape (N,) or (N, C), but it has {tuple(shape)}. For masks, use a Dice metric."
        )
    width = shape[1] if len(shape) == 2 else 0
    if not shape[0]:
        return width
    if settings.classes:
        predicted_classes = settings.num_classes and not width
        if width != settings.classes and not predicted_classes:
            raise ValueError(f"preds must have the shape (N, {settings.classes}), but it has {tuple(shape)}.")
    elif settings.score_column is not None:
        if settings.score_column >= max(width, 1):
            raise ValueError(f"score_column is {settings.score_column}, but preds has the shape {tuple(shape)}.")
    elif width and settings.regression_split is not None:
        raise ValueError(f"With regression_split, preds must have the shape (N,), but it has {tuple(shape)}.")
    elif width > 2 and settings.pos_label is None:
        raise ValueError(
            f"preds has {width} columns. Pass num_classes={width} to compare each class with the rest, "
            f"num_labels={width} for independent labels, or pos_label or score_column to pick one."
        )
    return width


def _checked_labels(labels: Tensor, width: int, settings: ClassificationSettings) -> Tensor:
    if settings.num_labels:
        if labels.ndim == 1 and width == 1:
            labels = labels[:, None]
        if len(labels) and labels.shape[1:] != (width,):
            raise ValueError(f"With num_labels, target must have the shape (N, {width}), not {tuple(labels.shape)}.")
        return labels
    if labels.ndim == 1:
        return labels
    chooses_class = settings.pos_label is not None or settings.num_classes
    columns = labels.shape[1]
    fits = columns == (width or 2) or (not width and chooses_class)
    if labels.ndim > 2 or not fits:
        raise ValueError(
            f"target must hold one label or one one-hot row for each sample, but its shape is {tuple(labels.shape)}. "
            "Data comes as (preds, target, groups); for independent labels, pass num_labels."
        )
    one_hot = ((labels == 1).sum(1) == 1) & ((labels == 0).sum(1) == columns - 1)
    classes = labels.max(1).indices.float().masked_fill(~one_hot, torch.nan)
    if labels.is_floating_point():  # keep a fraction, by which `compute` tells that scores were passed as target
        fraction = labels.frac().abs().amax(1).float()
        classes = torch.where(fraction > 0, fraction, classes)
    for ignored in settings.ignored:
        classes = classes.masked_fill(matches(labels, ignored).all(1), ignored)
    return classes


def as_probabilities(matrix: Tensor) -> Tensor:
    """(N, C) scores. A row that is no probabilities is filled with a mark, which is read as the whole row would be."""
    smallest, largest = matrix.aminmax(dim=1, keepdim=True)
    marked = matrix.masked_fill((smallest < PROBABILITY_RANGE[0]) | (largest > PROBABILITY_RANGE[1]), _NEITHER)
    marked.masked_fill_(only_logits(matrix).any(1, keepdim=True), _LIKE_LOGITS)
    return marked.masked_fill_(largest.isnan(), torch.nan)


def as_margins(matrix: Tensor) -> Tensor:
    """(N, C) logits -> each class's logit against the rest: its column minus the log-sum-exp of the others."""
    wide = matrix.to(widest_float(matrix.device)).contiguous()
    top, winner = wide.max(1, keepdim=True)
    scaled = (wide - top).exp()
    # Taking a column out of the total is accurate while the largest stays in, so the largest has its own sum.
    others = (scaled.sum(1, keepdim=True) - scaled).log() + top
    others.scatter_(1, winner, wide.scatter(1, winner, -torch.inf).logsumexp(1, keepdim=True))
    return (wide - others).to(matrix.dtype)
