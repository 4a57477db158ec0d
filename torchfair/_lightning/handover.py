"""Getting reports back from the child processes of ddp_spawn and ddp_fork, which Lightning does not do."""

import json
import multiprocessing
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
    """A file that a child writes and its parent reads, once."""

    def __init__(self, token: str | None = None) -> None:
        self._token = token or uuid.uuid4().hex
        weakref.finalize(self, _remove, self._token)

    def send(self, reports: list[FairnessReport]) -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        path = _path(self._token, parent.pid)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(path, json.dumps([report.to_dict() for report in reports]))

    def receive(self) -> list[FairnessReport] | None:
        path = _path(self._token, os.getpid())
        if not path.exists():
            return None
        reports = [FairnessReport.from_dict(data) for data in json.loads(path.read_text())]
        _remove(self._token)
        return reports

    def __reduce__(self) -> tuple[Any, ...]:
        return Handover, (self._token,)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Handover":
        return Handover()


def _path(token: str, reader: int | None) -> Path:
    return Path(tempfile.gettempdir(), f"torchfair-{token}-{reader}", "reports.json")


def _remove(token: str) -> None:
    path = _path(token, os.getpid())
    if path.exists():
        path.unlink()
        path.parent.rmdir()
