"""`FairnessReport`."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, final

from torchfair._report import files, text
from torchfair._report.build import ReportBuilder

if TYPE_CHECKING:
    import pandas as pd

_TEXT_COLUMNS = ("attribute", "group", "class", "metric", "statistic", "skipped", "reason", "verdict", "note")


@final
class FairnessReport:
    """Every metric for every attribute, each group's statistics, and what was left out.

    Made by `evaluate`, `evaluate_segmentation`, a report metric's `report()`, or `from_json`.
    """

    def __init__(self, data: dict[str, Any], source: ReportBuilder | None = None) -> None:
        self._data = files.strict(data)
        self._source = source

    @property
    def task(self) -> str:
        """Either "classification" or "segmentation"."""
        return self._data["task"]

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each attribute and a column for each metric. With `average=None`, `class_summary`."""
        if self._data["metadata"]["options"].get("average", "macro") is None and self._data["class_summary"]:
            return self.class_summary
        return frame(self._data["summary"], ["attribute"])

    @property
    def by_group(self) -> pd.DataFrame:
        """Each group's statistics, indexed by (attribute, group). `skipped` says what a group was left out of."""
        return frame(self._data["by_group"], ["attribute", "group"])

    @property
    def class_summary(self) -> pd.DataFrame:
        """The summary for each label, class or organ, indexed by (attribute, class)."""
        return frame(self._data["class_summary"], ["attribute", "class"])

    @property
    def by_class(self) -> pd.DataFrame:
        """`by_group` for each label, class or organ, indexed by (attribute, group, class)."""
        return frame(self._data["by_class"], ["attribute", "group", "class"])

    @property
    def overall(self) -> dict[str, float]:
        """The statistics of `by_group`, on all samples."""
        return {name: math.nan if value is None else value for name, value in self._data["overall"].items()}

    @property
    def warnings(self) -> list[str]:
        """What is undefined, what was left out, and what could mislead."""
        return list(self._data["warnings"])

    @property
    def metadata(self) -> dict[str, Any]:
        """How the input was read: the options, the kind of scores, the thresholds, the missing values."""
        return files.strict(self._data["metadata"])

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON values, with None for NaN. It holds aggregates only."""
        return files.strict(self._data)

    def to_json(self, path: files.Location | None = None) -> str:
        """The report as strict JSON, also written to `path` if one is given. The same data give the same bytes."""
        document = json.dumps(self._data, indent=1, allow_nan=False) + "\n"
        if path is not None:
            files.write_atomically(path, document)
        return document

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> FairnessReport:
        """The report that `to_dict` gave."""
        return cls(files.checked(data))

    @classmethod
    def from_json(cls, path: files.Location) -> FairnessReport:
        """The report that `to_json` wrote to `path`, or returned as text."""
        is_document = isinstance(path, str) and path.lstrip().startswith("{") and path.rstrip().endswith("}")
        return cls.from_dict(json.loads(str(path)) if is_document else files.read_json(path))

    def __repr__(self) -> str:
        return text.full(self._data)

    def __getstate__(self) -> dict[str, Any]:
        # A pickled report, like its JSON, must not carry anyone's samples.
        return {"_data": self._data, "_source": None}


def frame(rows: Sequence[dict[str, Any]], index: list[str]) -> pd.DataFrame:
    import pandas as pd

    columns = {}
    for name in rows[0] if rows else index:
        values = [row[name] for row in rows]
        if name in _TEXT_COLUMNS:
            columns[name] = pd.Series(values, dtype=object)
        else:
            columns[name] = pd.Series([math.nan if value is None else value for value in values])
    return pd.DataFrame(columns).set_index(index)
