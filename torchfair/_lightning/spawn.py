"""Getting results back from the child processes of ddp_spawn and ddp_fork, which Lightning does not do."""

import json
import multiprocessing
import os
import shutil
import tempfile
import uuid
import weakref
from pathlib import Path
from typing import Any, final

from torchfair._report.saved.files import write_atomically


@final
class ResultsFile:
    """A file that a child writes and its parent reads, once."""

    def __init__(self, token: str | None = None) -> None:
        self._token = token or uuid.uuid4().hex
        weakref.finalize(self, _remove, self._token)

    def send(self, results: list[Any]) -> None:
        path = self._path_to_parent()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(path, json.dumps(results))

    def receive(self) -> list[Any] | None:
        results = _read(_path(self._token, os.getpid()))
        _remove(self._token)
        return results

    def sent_earlier(self) -> list[Any] | None:
        """In a child: what the child of an earlier run sent, if the parent has not read it."""
        return _read(self._path_to_parent())

    def _path_to_parent(self) -> Path:
        parent = multiprocessing.parent_process()
        assert parent is not None
        return _path(self._token, parent.pid)

    def __reduce__(self) -> tuple[Any, ...]:
        return ResultsFile, (self._token,)

    def __deepcopy__(self, memo: dict[int, Any]) -> "ResultsFile":
        return ResultsFile()


def _path(token: str, reader: int | None) -> Path:
    return Path(tempfile.gettempdir(), f"torchfair-{token}-{reader}", "results.json")


def _read(path: Path) -> list[Any] | None:
    if not path.exists():
        return None
    return json.loads(path.read_text())


def _remove(token: str) -> None:
    shutil.rmtree(_path(token, os.getpid()).parent, ignore_errors=True)
