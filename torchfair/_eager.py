"""Keeping `torch.compile` out of torchfair, whose states grow and whose results are worked out in NumPy."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


def eager(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Make a call one graph break. `torch.compiler.disable` would import the compiler, which takes a second."""
    disabled: Any = torch._disable_dynamo(function)

    @wraps(function)
    def wrapped(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        if torch.compiler.is_compiling():
            return disabled(*args, **kwargs)
        return function(*args, **kwargs)

    # The compiler limits the recompiles of each code object, so different functions must not share one.
    wrapped.__code__ = wrapped.__code__.replace()  # type: ignore[attr-defined]
    return wrapped
