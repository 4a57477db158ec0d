"""Imports run one way through the layers of docs/architecture.md."""

import ast

from support import ROOT

LAYERS = [
    "_errors", "_kernels", "_sorting", "_voxels", "_inputs", "_state", "_samples", "_statistics", "_comparisons",
    "_analysis", "_uncertainty", "_tasks", "_outcome", "_report", "_reporting", "_metrics", "functional", "_evaluate",
    "_attribute_table", "_association", "_proxies", "_lightning", "_api", "__init__",
]  # fmt: skip


def test_no_layer_imports_a_later_one():
    for path in (ROOT / "torchfair").rglob("*.py"):
        layer = path.relative_to(ROOT / "torchfair").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("torchfair."):
                assert LAYERS.index(node.module.split(".")[1]) <= LAYERS.index(layer), f"{path} imports {node.module}"
