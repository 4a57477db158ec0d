"""Allowing for the number of tests (Sidak, JASA 62:626, 1967; Holm, Scand J Statist 6:65, 1979)."""

import math

import numpy as np


def error_for_each(error: float, tests: int) -> float:
    """The error rate that each test may have, if all together are to have `error`."""
    return -math.expm1(math.log1p(-error) / tests)


def smallest_of(p_value: np.ndarray, tests: np.ndarray | int) -> np.ndarray:
    """The chance that any of so many tests gives a p-value as small."""
    with np.errstate(divide="ignore"):
        return np.maximum(-np.expm1(tests * np.log1p(-p_value)), p_value)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down: each p-value allows for itself and for those that are larger."""
    order = p_values.argsort(kind="stable")
    result = np.empty(len(order))
    result[order] = np.maximum.accumulate(smallest_of(p_values[order], np.arange(len(order), 0, -1)))
    return result
