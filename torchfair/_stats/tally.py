"""Samples that agree in every column that a statistic reads are one row with a count, which is far less to sum."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from torchfair._stats.sides import Layout, Model, Part, Study, positions


def can_tally(study: Study, columns: Collection[str]) -> bool:
    """Only independent samples of equal weight can be counted, and only by columns that are true or false."""
    return all(
        samples.weight is None
        and samples.subjects is None
        and not any(samples.lacks(column) or samples[column].dtype != bool for column in columns)
        for part in study.parts
        for samples, _ in part.models
    )


def tallied(layout: Layout, columns: Collection[str]) -> Layout:
    """The same layout, for statistics of these columns."""
    kinds = layout.codes
    for part in layout.study.parts:
        if part.strata is not None:
            kinds = _refined(kinds, part.strata + 1)
        for samples, rows in part.models:
            for column in columns:
                digits = np.zeros(len(kinds), np.int64)  # 0 for a row that is not among the samples
                digits[positions(rows)] = samples[column] + 1
                kinds = _refined(kinds, digits)
    _, examples, count = np.unique(kinds, return_index=True, return_counts=True)

    def tallied_model(model: Model) -> Model:
        sample_of_row = np.full(len(kinds), -1)
        sample_of_row[positions(model.rows)] = np.arange(model.samples.size)
        rows = np.flatnonzero(sample_of_row[examples] >= 0)
        taken, counts = sample_of_row[examples[rows]], count[rows]
        values = {name: model.samples[name][taken] for name in (*model.samples.columns, *columns)}
        return Model(replace(model.samples, size=len(rows), columns=values, count=counts, weight=counts), rows)

    def tallied_part(part: Part) -> Part:
        models = [tallied_model(model) for model in part.models]
        if part.strata is None:
            return Part(models)
        return Part(models, part.strata[examples])

    study = replace(layout.study, parts=[tallied_part(part) for part in layout.study.parts], count=count)
    return Layout(study, layout.codes[examples], layout.pool)


def _refined(kinds: np.ndarray, digits: np.ndarray) -> np.ndarray:
    if kinds.max() > 2**31:  # renumbered, so that the product cannot overflow
        kinds = np.unique(kinds, return_inverse=True)[1]
    return kinds * (digits.max() + 1) + digits
