"""Saving and loading fits: one `.npz` file of arrays with a JSON header. Nothing is pickled."""

import dataclasses
import datetime
import importlib
import io
import json
import math
import os
import sys
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxmta import atomic, records
from jaxmta.errors import DataError

FORMAT_VERSION = 1
_PACKAGES = ("attribution", "budget", "combine", "delay", "esmm", "features", "mmm", "tables")


def save(fit: object, path: str | os.PathLike[str]) -> None:
    """Write a fit, or any other result, to exactly this path. The file appears whole or not at all."""
    if type(fit) not in records.CLASSES.values():
        raise DataError(f"a {type(fit).__name__} cannot be saved. Pass a fit first, then the path.")
    writer = _Writer()
    header = json.dumps({"format": "jaxmta", "version": FORMAT_VERSION, "fit": writer.encode(fit)})
    writer.arrays["header"] = np.frombuffer(header.encode(), np.uint8)
    with atomic.writing(path) as file:
        np.savez(file, allow_pickle=False, **writer.arrays)


def load(path: str | os.PathLike[str], *, parts: Mapping[str, object] | None = None) -> Any:
    """Read what `save` wrote. `parts` gives back, by name, any function or class of your own in the fit."""
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise DataError(f"{path} cannot be opened: {error.strerror}. Check the path.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            arrays = _Arrays(archive, os.fstat(file.fileno()).st_size)
            header = json.loads(arrays.take("header").tobytes())
            if header["format"] == "jaxmta" and header["version"] > FORMAT_VERSION:
                raise _Unknown(f"has format {header['version']}")
            if header["format"] != "jaxmta" or "record" not in header["fit"]:
                raise ValueError("not a saved fit")
            return _Reader(arrays, parts or {}).decode(header["fit"])
    except _Unknown as error:
        raise DataError(f"{path} {error}, so a newer jaxmta saved it. Upgrade jaxmta to open it.") from None
    except (DataError, ImportError, MemoryError):
        raise
    except Exception as error:  # whatever a parser or a class makes of contents that `save` never wrote
        raise DataError(
            f"{path} is cut short or damaged, or is not a fit that jaxmta saved. Check the path, or save the fit again."
        ) from error


class _Unknown(Exception):
    """Something in a file that only a later version could have written."""


class _Arrays:
    """A file's arrays, which together take no more memory than the file has bytes. Each has its checksum checked."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive, self._members = archive, {member.filename: member for member in archive.infolist()}
        if sum(member.file_size for member in self._members.values()) > size:
            raise ValueError("compressed")

    def take(self, name: str) -> np.ndarray:
        member = self._members.pop(f"{name}.npy")
        with self._archive.open(member) as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            if file.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
                raise ValueError("not the shape of its bytes")
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)


def _field_names(cls: type) -> list[str]:
    return list(getattr(cls, "_fields", None) or [field.name for field in dataclasses.fields(cls)])


def _is(value: object, module: str, name: str) -> bool:
    """`isinstance` that imports nothing: a library which is not loaded has no instances."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


class _Writer:
    """Turns a value into JSON, and collects its arrays. Whatever is not plain becomes `{kind: content}`."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.names = {cls: name for name, cls in records.CLASSES.items()}
        self.parts: dict[str, object] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return self.encode(value.item())
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in self.names:
            fields = _field_names(type(value))
            return {"record": [self.names[type(value)], {f: self.encode(getattr(value, f)) for f in fields}]}
        if isinstance(value, np.ndarray) or _is(value, "jax", "Array"):
            return {"array": self._keep(np.asarray(value))}
        if type(value) in (list, tuple):
            return {type(value).__name__: [self.encode(item) for item in value]}
        if isinstance(value, Mapping):
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if isinstance(value, datetime.date):
            return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
        if _is(value, "polars", "Series"):
            return {"series": self.encode(value.to_frame())}
        if _is(value, "polars", "DataFrame"):
            return {"frame": self._keep(np.frombuffer(value.write_ipc(None).getvalue(), np.uint8))}
        if _is(value, "numpyro.distributions", "Distribution"):
            from jaxmta import distributions

            if described := distributions.describe(value):
                return {"distribution": self.encode(described)}
        return {"part": self._name_part(value)}

    def _keep(self, array: np.ndarray) -> str:
        name = f"array{len(self.arrays)}"
        self.arrays[name] = array
        return name

    def _name_part(self, part: object) -> str:
        if not callable(part):
            raise DataError(f"the fit holds a {type(part).__name__}, which cannot be saved.")
        name = getattr(part, "__name__", type(part).__name__)
        if self.parts.setdefault(name, part) is not part:
            raise DataError(f"two of the fit's own parts are named {name!r}. Give each its own `__name__`.")
        return name


@dataclasses.dataclass(frozen=True)
class _Reader:
    """Undoes `_Writer`. It builds only registered records and numpyro's own distributions."""

    arrays: _Arrays
    parts: Mapping[str, object]

    def decode(self, node: Any) -> Any:
        match node:
            case {"record": [str(name), fields]}:
                return _record_class(name, fields)(**{field: self.decode(item) for field, item in fields.items()})
            case {"array": name}:
                return self.arrays.take(name)
            case {"list": items}:
                return [self.decode(item) for item in items]
            case {"tuple": items}:
                return tuple(self.decode(item) for item in items)
            case {"dict": pairs}:
                return {self.decode(key): self.decode(item) for key, item in pairs}
            case {"date": text}:
                return datetime.date.fromisoformat(text)
            case {"datetime": text}:
                return datetime.datetime.fromisoformat(text)
            case {"series": frame}:
                return self.decode(frame).to_series()
            case {"frame": name}:
                return _frame(self.arrays.take(name).tobytes())
            case {"distribution": described}:
                from jaxmta import distributions

                return distributions.build(*self.decode(described))
            case {"part": name} if name in self.parts:
                return self.parts[name]
            case {"part": name}:
                raise DataError(f"this fit uses your own {name!r}. Load it with parts={{{name!r}: ...}}.")
            case dict() | list():
                raise ValueError("not a saved value")
        return node


def _record_class(name: str, fields: Iterable[str]) -> type:
    if (package := name.partition(".")[0]) in _PACKAGES:
        importlib.import_module(f"jaxmta.{package}")
        if name not in records.CLASSES:
            raise _Unknown(f"holds a {name[:80]!r}")
    if unknown := set(fields) - set(_field_names(records.CLASSES[name])):
        raise _Unknown(f"holds a {name} with a field {min(unknown)[:80]!r}")
    return records.CLASSES[name]


def _frame(content: bytes) -> Any:
    import polars as pl

    try:
        return pl.read_ipc(io.BytesIO(content))
    except pl.exceptions.PanicException as error:
        raise ValueError("not a frame") from error
