"""Reports as strict JSON, and writing a file so that no reader ever sees half of it."""

import itertools
import json
import math
import os
import uuid
from collections.abc import Callable
from typing import Any

import fsspec

from torchfair._report.build import SCHEMA_VERSION

Location = str | os.PathLike[str]
_TABLES = ("summary", "by_group", "class_summary", "by_class")
_UNBOUNDED = frozenset(["low", "high", "size_low", "size_high", "threshold_logit", "selection_threshold_logit"])


def _mapped(value: Any, leaf: Callable[[Any, str], Any], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _mapped(item, leaf, name) for name, item in value.items()}
    return [_mapped(item, leaf, key) for item in value] if isinstance(value, list) else leaf(value, key)


def normalised(data: Any) -> Any:
    """A copy as a report holds it: None for NaN, and infinity as a number."""
    return _mapped(
        data,
        lambda value, key: (
            None if value != value else float(value) if key in _UNBOUNDED and value in ("inf", "-inf") else value
        ),
    )


def strict(data: Any) -> Any:
    """A copy for JSON, which has no number for infinity."""
    return _mapped(data, lambda value, key: str(value) if value in (math.inf, -math.inf) else value)


def read_json(path: Location) -> dict[str, Any]:
    filesystem, name = fsspec.core.url_to_fs(os.fspath(path))
    try:
        return json.loads(filesystem.cat_file(name))
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)!r} is not JSON: {error}") from None


def checked(data: Any) -> dict[str, Any]:
    if not isinstance(data, dict) or not isinstance(data.get("schema_version"), int):
        raise ValueError("This is not a torchfair report: it has no schema_version.")
    if data["schema_version"] > SCHEMA_VERSION:
        raise ValueError(f"This report has schema_version {data['schema_version']}, which needs a newer torchfair.")
    if lacking := [
        key
        for key in ("task", "metrics", "statistics", *_TABLES, "overall", "findings", "warnings", "caveats", "metadata")
        if key not in data
    ]:
        raise ValueError(f"This report is incomplete: it lacks {', '.join(lacking)}.")
    return data


def unused_name(directory: str, name: str, suffix: str) -> str:
    """`name`, or `name-v1` and so on if that file exists."""
    filesystem, folder = fsspec.core.url_to_fs(directory)
    candidates = (f"{name}-v{version}" if version else name for version in itertools.count())
    return next(candidate for candidate in candidates if not filesystem.exists(f"{folder}/{candidate}{suffix}"))


def write_atomically(path: Location, text: str) -> None:
    """`path` may be local, or any URL that fsspec opens."""
    filesystem, name = fsspec.core.url_to_fs(os.fspath(path))
    filesystem.makedirs(name.rpartition("/")[0] or "/", exist_ok=True)
    draft = f"{name}.{uuid.uuid4().hex}.tmp"
    try:
        filesystem.pipe_file(draft, text.encode(errors="backslashreplace"))
        filesystem.mv(draft, name)
    finally:
        if filesystem.exists(draft):
            filesystem.rm_file(draft)
