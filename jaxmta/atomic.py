"""Writing files so that they appear whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from jaxmta.errors import DataError

_UNFINISHED: set[Path] = set()


@contextlib.contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` when the block ends. An error or Ctrl-C leaves `path` as it was."""
    target = Path(path).expanduser()
    check_target(target)
    if not (folder := target.resolve().parent).is_dir():
        raise DataError(f"the folder {target.parent} does not exist. Make it first.")
    with scratch(folder) as own:
        with (own / "file").open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        replace(own / "file", target)


def check_target(target: Path) -> None:
    """Refuse to take the place of a folder, a device or a pipe."""
    if target.exists() and not target.is_file():
        raise DataError(f"{target} is a folder or a device. Give the name of a file to write.")


def replace(finished: Path, target: Path) -> None:
    """Move a file into place. Where it replaces one, it keeps that one's permissions and any link to it."""
    if target.exists():
        shutil.copymode(target, finished)
    finished.replace(target.resolve())


@contextlib.contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """A hidden folder for unfinished files, which goes with all that is left in it."""
    folder = parent / f".{uuid.uuid4().hex}.tmp"
    try:
        _UNFINISHED.add(folder)
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _UNFINISHED.discard(folder)


def abandon() -> None:
    """Remove every unfinished file, for a process that is about to end without unwinding."""
    for folder in list(_UNFINISHED):
        shutil.rmtree(folder, ignore_errors=True)
