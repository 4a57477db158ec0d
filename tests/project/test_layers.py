"""Imports run one way through the layers of docs/architecture.md."""

import ast

from support import ROOT

LAYERS = [
    "_errors", "_eager", "_data", "_keywords", "_data.groups.grouping", "_options", "_signatures",
    "_data.groups", "_state", "_stats", "_tasks", "_report", "_lightning.trainer", "_lightning.sampling",
    "_lightning.logged", "_lightning.padding", "_metrics", "functional", "_evaluate", "_attributes",
    "_lightning", "__init__",
]  # fmt: skip


def layer(module):
    """The position of a module, such as "_stats.samples": that of the longest entry which holds it."""
    return LAYERS.index(max((name for name in LAYERS if f"{module}.".startswith(f"{name}.")), key=len))


def test_no_layer_imports_a_later_one():
    for path in (ROOT / "torchfair").rglob("*.py"):
        own = layer(".".join(path.relative_to(ROOT / "torchfair").with_suffix("").parts))
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("torchfair."):
                assert layer(node.module.removeprefix("torchfair.")) <= own, f"{path} imports {node.module}"
