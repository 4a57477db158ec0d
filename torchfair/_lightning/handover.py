"""Getting reports back from the child processes of ddp_spawn and ddp_fork, which Lightning does not do."""

import json
import os
import tempfile
import uuid
import weakref
from pathlib import Path
from typing import Any, final

from torchfair._report.files import write_atomically
from torchfair._report.report import FairnessReport


@final
class Handover:
    """A file that a child writes and the process that made this object reads, once."""

    def __init__(self) -> None:
        self._parent = os.getpid()
        self._path = Path(tempfile.gettempdir(), f"torchfair-{uuid.uuid4().hex}", "reports.json")
        weakref.finalize(self, _remove, self._path, self._parent)

    def send(self, reports: list[FairnessReport]) -> None:
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self._path, json.dumps([report.to_dict() for report in reports]))

    def receive(self) -> list[FairnessReport] | None:
        if os.getpid() != self._parent or not self._path.exists():
            return None
        reports = [FairnessReport.from_dict(data) for data in json.loads(self._path.read_text())]
        _remove(self._path, self._parent)
        return reports

    def __deepcopy__(self, memo: dict[int, Any]) -> "Handover":
        return Handover()


def _remove(path: Path, parent: int) -> None:
    if os.getpid() == parent and path.parent.exists():
        path.unlink(missing_ok=True)
        path.parent.rmdir()
