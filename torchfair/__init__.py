"""Group-fairness metrics for PyTorch: a torchmetrics plug-in with a Lightning callback."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    # Every Lightning Trainer imports this package for its entry point, so the public names load on first use.
    if name == "__all__" or not name.startswith("_"):
        api = import_module("torchfair._api")
        if name == "__all__" or name in api.__all__:
            globals()[name] = getattr(api, name)
            return globals()[name]
    raise AttributeError(f"module 'torchfair' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__getattr__("__all__")})
