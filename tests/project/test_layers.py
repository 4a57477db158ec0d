"""Imports run one way through the layers of docs/architecture.md."""

import ast

from support import ROOT

LAYERS = [
    "_errors", "_table", "_keywords", "_groups.grouping", "_options", "_signatures", "_groups", "_state", "_core",
    "_classification", "_segmentation", "_scores", "_catalog", "_uncertainty", "_report", "_metrics", "functional",
    "_evaluate", "_attributes", "_lightning", "_api", "__init__",
]  # fmt: skip


def layer(module):
    """The position of a module, such as "_core.samples"."""
    return LAYERS.index(module if module in LAYERS else module.split(".")[0])


def test_no_layer_imports_a_later_one():
    for path in (ROOT / "torchfair").rglob("*.py"):
        own = layer(".".join(path.relative_to(ROOT / "torchfair").with_suffix("").parts))
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("torchfair."):
                assert layer(node.module.removeprefix("torchfair.")) <= own, f"{path} imports {node.module}"
