"""The argument `adjust_for`."""

from typing import Any

from torchfair._stats.strata import adjusted_for as covariates

__all__ = ["as_names", "covariates"]


def as_names(asked: Any) -> Any:
    if asked is None:
        return []
    if isinstance(asked, str):
        return [asked]
    return asked if isinstance(asked, dict) else list(map(str, asked))
