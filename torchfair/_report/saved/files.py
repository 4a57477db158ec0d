"""Reading a report's file, and writing one so that no reader ever sees half of it."""

import errno
import itertools
import json
import os
import stat
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

Location = str | os.PathLike[str]


def _located(path: Location) -> tuple[Any, str]:
    """The file system, and the name in it. Only a URL goes to fsspec's parser, which gives "::" a meaning."""
    name = os.fspath(path)
    if "://" in name:
        return fsspec.core.url_to_fs(name)
    return LocalFileSystem(), os.path.abspath(os.path.expanduser(name))


def read_json(path: Location) -> dict[str, Any]:
    filesystem, name = _located(path)
    try:
        return json.loads(filesystem.cat_file(name))
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)!r} is not JSON: {error}") from None


def unused_name(directory: str, name: str, suffix: str) -> str:
    """`name`, or `name-v1` and so on if that file exists."""
    filesystem, folder = _located(directory)
    candidates = itertools.chain([name], (f"{name}-v{version}" for version in itertools.count(1)))
    return next(candidate for candidate in candidates if not filesystem.exists(f"{folder}/{candidate}{suffix}"))


def write_atomically(path: Location, text: str) -> None:
    """`path` may be local, or any URL that fsspec opens."""
    filesystem, name = _located(path)
    if os.fspath(path).endswith(("/", os.sep)) or filesystem.isdir(name):
        raise IsADirectoryError(errno.EISDIR, "This is a folder. Add the name of the file to write", os.fspath(path))
    content = text.encode(errors="backslashreplace")
    filesystem.makedirs(filesystem._parent(name), exist_ok=True)
    if isinstance(filesystem, LocalFileSystem):
        _write_locally(Path(name), content)
    else:
        # An object store shows an upload only once it is whole. fsspec's `mv` would read a name with "[" as a pattern.
        filesystem.pipe_file(name, content)


def _write_locally(path: Path, content: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout, must not be replaced
        path.write_bytes(content)
        return
    path = path.resolve()  # a link stays a link
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if path.exists():
            _create_like(draft, path.stat())
        draft.write_bytes(content)
        if path.exists():
            draft.chmod(_mode_for(draft.stat(), path.stat()))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _create_like(draft: Path, old: os.stat_result) -> None:
    """An empty file that only its owner can open, in the old file's group if that is allowed."""
    draft.touch(0o600)
    if draft.stat().st_gid != old.st_gid:
        with suppress(OSError):
            os.chown(draft, -1, old.st_gid)


def _mode_for(new: os.stat_result, old: os.stat_result) -> int:
    """The old file's permissions. Those of its group never pass to another group."""
    if new.st_gid == old.st_gid:
        return stat.S_IMODE(old.st_mode)
    return stat.S_IMODE(old.st_mode) & ~stat.S_IRWXG
