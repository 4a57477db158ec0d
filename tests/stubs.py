"""Writes the .pyi files through which editors and type checkers see each option. Run it with `make stubs`."""

import inspect
import textwrap
import types
import typing
from pathlib import Path

import torchfair

HEADER = """\
# Written by `make stubs`, from the options that each task declares. Do not edit it.
# mypy: disable-error-code="misc"
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from torch import Tensor
from torchmetrics import Metric
"""


def spelt(kind):
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(map(spelt, parts))
    if origin is typing.Literal:
        return f"Literal[{', '.join(map(repr, parts))}]"
    if origin is not None:
        return f"{origin.__name__}[{', '.join(map(spelt, parts))}]"
    if isinstance(kind, list):
        return f"[{', '.join(map(spelt, kind))}]"
    return {None: "None", type(None): "None", ...: "..."}.get(kind) or kind.__name__


def definition(name, function, indent=""):
    """Parameters fill their lines, and none is split."""
    signature, parameters = inspect.signature(function), []
    for each in signature.parameters.values():
        if each.kind is each.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        annotation = "" if each.name == "self" else f": {spelt(each.annotation)}"
        parameters.append(each.name + annotation + ("" if each.default is each.empty else f" = {each.default!r}"))
    joined = ", ".join(each.replace(" ", "\0") for each in parameters)
    lines = textwrap.indent(textwrap.fill(joined, 112, break_long_words=False), f"{indent}    ").replace("\0", " ")
    return f"{indent}def {name}(\n{lines}\n{indent}) -> {spelt(signature.return_annotation)}:"


def summary(public):
    first = inspect.getdoc(public).split("\n\n")[0]
    return textwrap.indent(f'"""{first}"""', "    ")


def stub(module):
    imports, bodies = [], []
    for name in module.__all__:
        public = getattr(module, name)
        if inspect.ismodule(public):
            imports.append(f"from {module.__name__} import {name} as {name}")
        elif inspect.isclass(public) and hasattr(public.__init__, "__signature__"):
            imports.append(f"from {public.__module__} import {name} as _{name}")
            constructor = definition("__init__", public.__init__, "    ")
            bodies.append(f"class {name}(_{name}):\n{summary(public)}\n{constructor} ...")
        elif hasattr(public, "__signature__"):
            bodies.append(f"{definition(name, public)}\n{summary(public)}")
        else:
            imports.append(f"from {public.__module__} import {name} as {name}")
    version = ["__version__: str"] if hasattr(module, "__version__") else []
    return "\n".join(
        filter(None, [HEADER, "\n".join([*sorted(imports), ""]), *(f"{each}\n" for each in version + bodies)])
    )


STUBS = {Path(module.__file__).with_suffix(".pyi"): module for module in (torchfair, torchfair.functional)}

if __name__ == "__main__":
    for path, module in STUBS.items():
        path.write_text(stub(module))
