"""Columns that are kept with the samples to adjust for or to search, and are never judged."""

from typing import Any, NamedTuple

import numpy as np

from torchfair._data.batch import BOOLEAN, CATEGORICAL, COVARIATE
from torchfair._data.builder import BatchBuilder, named_columns
from torchfair._data.host import HostBatch
from torchfair._data.values import by_spelling


class Covariate(NamedTuple):
    values: np.ndarray  # (rows,) float64: a number, or a position in `categories`; NaN where it is missing
    categories: list[str] | None = None


def add_covariates(builder: BatchBuilder, covariates: Any) -> None:
    for name, data in named_columns(covariates, "covariates", "covariate").items():
        builder.add_vector(COVARIATE + name, data)


def read_covariates(rows: HostBatch) -> dict[str, Covariate]:
    return {name.removeprefix(COVARIATE): _covariate(rows, name) for name in rows.columns if name.startswith(COVARIATE)}


def _covariate(rows: HostBatch, column: str) -> Covariate:
    """Text, booleans and categoricals are categories, and numbers stay as they are."""
    rows.require_unrounded(column, f"The covariate {column.removeprefix(COVARIATE)!r}")
    stored = rows.columns[column]
    is_boolean = BOOLEAN + column in rows.info.flags
    names = [code for code, text in rows.info.texts.items() if text]
    is_declared = is_boolean or CATEGORICAL + column in rows.info.flags
    if not is_declared and not np.isin(stored, names).any():
        return Covariate(np.where(np.isin(stored, list(rows.info.texts)), np.nan, stored.astype(np.float64)))
    found = rows.distinct(column)
    categories, positions = by_spelling(found.values(rows.info.texts), found.counts.tolist())
    if is_boolean and set(categories) <= {0, 1}:
        categories = list(map(bool, categories))
    codes = found.lookup(positions)
    return Covariate(np.where(codes < len(categories), codes, np.nan), list(map(str, categories)))
