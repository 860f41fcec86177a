"""Holding more data than memory can."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from jaxmta import threads
from jaxmta.errors import DataError

Part = TypeVar("Part")

MEMORY = 2**28  # bytes that a spool keeps in memory before it moves to disk


class Spool(Generic[Part]):
    """A list that moves to a temporary file once it is large.

    The file has no name, so no other program writes what is unpickled here, and not even a kill leaves it behind.
    """

    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY)  # noqa: SIM115
        self._starts: list[int] = []
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        for part in parts:
            self.append(part)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> Part:
        with self._lock:
            self._file.seek(self._starts[index])
            return pickle.load(self._file)

    def __iter__(self) -> Iterator[Part]:
        return threads.ahead(map(self.__getitem__, range(len(self))))

    def append(self, part: Part) -> None:
        try:
            with self._lock:
                self._starts.append(self._file.seek(0, 2))
                pickle.dump(part, self._file, protocol=5)
        except OSError as error:
            raise DataError(
                f"the log cannot be written to {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a folder on a disk with more room."
            ) from error
