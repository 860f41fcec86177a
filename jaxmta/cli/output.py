"""Where a command's files go. They are checked before the work, and appear together after it."""

import dataclasses
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jaxmta
from jaxmta import DataError, atomic

_TIME = "%Y-%m-%d %H:%M:%S%.f"


@dataclasses.dataclass(frozen=True)
class Output:
    """A folder, and the names of all the files that a command may write there."""

    folder: Path
    names: tuple[str, ...]
    overwrite: bool

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Refuse to replace a file unasked, or an input at all, and find out now whether the folder takes files."""
        if not self._nearest().is_dir():
            raise DataError(f"{self._nearest()} is a file, so nothing can be written under it. Choose another --out.")
        present = [self.folder / name for name in self.names if (self.folder / name).exists()]
        read = [path for path in inputs if path.exists()]
        for path in present:
            atomic.check_target(path)
            if any(map(path.samefile, read)):
                raise DataError(f"{path} is an input, and would be overwritten. Choose another --out.")
        if present and not self.overwrite:
            raise DataError(f"{present[0]} exists. Choose another --out, or pass --overwrite to replace it.")
        try:
            tempfile.TemporaryFile(dir=self._nearest()).close()
        except OSError as error:
            raise DataError(f"{self.folder} cannot be written to ({error.strerror}). Choose another --out.") from error

    def write(self, contents: Mapping[str, Any]) -> None:
        """Write the files, and remove those of an earlier run that have no successor, lest they pass for this run's."""
        assert contents.keys() <= set(self.names)
        with atomic.scratch(self._nearest()) as scratch:
            for name, content in contents.items():
                _write(content, scratch / name)
            self.check()
            self.folder.mkdir(parents=True, exist_ok=True)
            for name in self.names:
                if name in contents:
                    atomic.replace(scratch / name, self.folder / name)
                else:
                    (self.folder / name).unlink(missing_ok=True)

    def _nearest(self) -> Path:
        return next(path for path in (self.folder, *self.folder.absolute().parents) if path.exists())


def _write(content: Any, path: Path) -> None:
    match path.suffix.lower():
        case ".csv":
            _write_csv(content, path)
        case ".parquet":
            content.write_parquet(path)
        case ".html":
            path.write_text(content, "utf-8", errors="replace")
        case _:
            jaxmta.save(content, path)


def _write_csv(table: Any, path: Path) -> None:
    """As Excel reads it best: with a byte order mark, and a space before a time of day."""
    import polars as pl

    table = table.with_columns(pl.selectors.datetime(time_zone="*").dt.to_string(f"{_TIME}%:z"))
    try:
        jaxmta.tables.guarded(table).write_csv(path, include_bom=True, datetime_format=_TIME)
    except pl.exceptions.ComputeError as error:
        raise DataError(f"{path.name} cannot be written ({error}). Use --keep for columns of plain values.") from error
