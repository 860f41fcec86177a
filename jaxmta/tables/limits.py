"""How large a source may be. Each limit is checked before the memory that it guards is taken."""

import io
from typing import IO, Any

from jaxmta.errors import DataError

COLUMNS = 20_000
ROWS = 100_000_000_000  # of one Parquet file
LINE_BYTES = 16 * 2**20  # and so of a cell
TEXT_BYTES = 16 * 2**30  # of a text file that is read whole, once unpacked
CELLS = 2_000_000_000  # in the wanted columns of a source that is read whole
BLOCK_CELLS = 2**28  # in all the columns of the lines that are parsed at once
SHEET_CELLS = 2**26  # of a workbook's sheet, from A1 to its last row and column
WORKBOOK_BYTES = 2 * 2**30  # once unpacked
UNPACKING = 500  # times its own size that a gzip file may grow to,
FREELY_UNPACKED = 256 * 2**20  # past these bytes

_SPLIT = "Keep fewer rows or columns."


def check(count: int, limit: int, what: str, name: str, remedy: str = _SPLIT) -> None:
    """Refuse a source that has more of something than the limit."""
    if count > limit:
        raise DataError(f"{name} has {count:,} {what}, over the limit of {limit:,}. {remedy}")


class Watched(io.RawIOBase):
    """A text file's bytes, which end in a `DataError` at a line that is too long or a file that grows too far."""

    def __init__(self, file: IO[bytes], name: str, most: float) -> None:
        self._file, self._name, self._most = file, name, most
        self._read = self._line = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._file.read(min(len(buffer), LINE_BYTES))
        buffer[: len(chunk)] = chunk
        end = max(last := chunk.rfind(b"\n"), chunk.rfind(b"\r", max(last, 0)))
        self._read, self._line = self._read + len(chunk), self._line + len(chunk) if end < 0 else len(chunk) - end - 1
        if self._line > LINE_BYTES:
            raise DataError(f"{self._name} has a line of over {LINE_BYTES:,} bytes. Check that it is a table of text.")
        if self._read > self._most:
            raise DataError(
                f"{self._name} unpacks to over {self._most:,} bytes. Unpack it first, or save it as Parquet."
            )
        return len(chunk)
