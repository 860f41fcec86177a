"""Writing a file so that it appears whole or not at all."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from jaxmta.errors import DataError


@contextlib.contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` when the block ends. An error or Ctrl-C leaves `path` as it was."""
    target = Path(path).expanduser()
    if not target.parent.is_dir():
        raise DataError(f"the folder {target.parent} does not exist. Make it first.")
    if target.is_dir():
        raise DataError(f"{target} is a folder. Give the name of a file to write.")
    scratch = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with scratch.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
