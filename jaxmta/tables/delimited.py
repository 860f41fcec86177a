"""CSV and TSV files. Every cell is read as text, so that its column's role decides what it becomes."""

import collections
import contextlib
import csv
import gzip
import io
import itertools
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from jaxmta.errors import DataError
from jaxmta.tables import limits, reports
from jaxmta.tables.headers import SEARCHED_ROWS, Wanted
from jaxmta.tables.sheets import CLOSING_ROWS, Place, Sheet, assemble

_GZIP = b"\x1f\x8b"
_SEPARATORS = ",;\t|"
_SEARCHED_CHARACTERS = 2**17  # of each line that may be the header
_SPARE_COLUMNS = 4  # read past the header's width, to notice a row that spills over
_LINES_IN_A_CELL = 1_000  # a quote that stays open for longer is a stray one, as in 5" screen
_COUNTED_LINES = 2**14  # a longer run is cut by its characters, which is much quicker
_CHARACTERS_AT_ONCE, _CELLS_AT_ONCE = 2**26, 2**24  # every column is parsed, and only the wanted ones are kept


def read(path: Path, wanted: Wanted, encoding: str, size: int | None) -> Iterator[Sheet]:
    """The rows under the line that names the most of the wanted columns, up to about `size` at a time."""
    with _opened(path, encoding, whole=size is None) as file:
        lines = [file.readline().removeprefix("\ufeff"), *itertools.islice(file, SEARCHED_ROWS - 1)]
        if not any(line.strip() for line in lines):
            raise DataError(f"{path.name} is empty. Export it again.")
        index, separator = _find_header(lines, wanted)
        header = _fields(lines[index], separator)
        limits.check(len(header), limits.COLUMNS, "columns", path.name)
        size = size and min(size, _CELLS_AT_ONCE // max(len(header), 1))
        positions, rows_before = wanted.locate(header, path.name), index + 1
        blocks, totals = _blocks(lines[index + 1 :], file, size), 0
        if reports.is_report(lines[:index]):
            rest, label = [*lines[index + 1 :], *file], next(iter(positions.values()), 0)
            kept, totals = reports.data_rows([_fields(line, separator) for line in rest], header, label)
            blocks = iter([("".join(line if own else "\n" for line, own in zip(rest, kept, strict=True)), True)])
        for body, closes in blocks:
            place = Place(rows_before, rows_before == index + 1, closes)
            cells = _cells(body, len(header), separator, path.name, place)
            _refuse_second_header(cells, header, positions, path.name, place)
            rows_before += cells.height
            sheet = assemble(path.name, cells, positions, place, typed=False, separator=separator)
            yield sheet._replace(totals=totals)


def text_blocks(path: Path, encoding: str) -> Iterator[str]:
    """A file that has no header, as long runs of whole lines."""
    with _opened(path, encoding, whole=True) as file:
        yield from (body for body, _ in _blocks([], file, None))


@contextlib.contextmanager
def _opened(path: Path, encoding: str, whole: bool) -> Iterator[IO[str]]:
    size, most = path.stat().st_size, limits.TEXT_BYTES if whole else math.inf
    if whole:
        limits.check(size, limits.TEXT_BYTES, "bytes", path.name, "Keep fewer columns, or save it as Parquet.")
    try:
        with path.open("rb") as raw:
            file: Any = raw
            if raw.peek(2).startswith(_GZIP):
                file, most = gzip.GzipFile(fileobj=raw), min(most, max(limits.FREELY_UNPACKED, limits.UNPACKING * size))
            yield io.TextIOWrapper(io.BufferedReader(limits.Watched(file, path.name, most), 2**20), encoding)
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path.name} is not text in encoding={encoding!r}. "
            "Pass its encoding, such as 'cp1252' or 'utf-16', or save it as UTF-8."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path.name} is cut short or damaged. Export it again.") from error


def _blocks(opening: list[str], file: IO[str], size: int | None) -> Iterator[tuple[str, bool]]:
    """Runs of about `size` lines, or else very long ones, that do not end inside quotes; and whether each is last."""
    waiting, length = collections.deque(opening), sum(map(len, opening)) / max(len(opening), 1)
    characters = int(min((size or math.inf) * max(length, 1), _CHARACTERS_AT_ONCE))
    while True:
        rest = itertools.chain((waiting.popleft() for _ in range(len(waiting))), file)
        if size is None or size > _COUNTED_LINES:
            parts = ["".join([*itertools.islice(rest, len(waiting)), file.read(characters), next(rest, "")])]
        else:
            parts = ["".join(itertools.islice(rest, size))]
        quotes = parts[0].count('"') if '"' in parts[0] else 0
        while quotes % 2 and len(parts) <= _LINES_IN_A_CELL:
            parts.append(next(rest, ""))
            quotes += parts[-1].count('"')
        ahead = list(itertools.islice(rest, CLOSING_ROWS + 1))
        if len(ahead) <= CLOSING_ROWS:
            yield "".join(parts + ahead), True
            return
        waiting.extendleft(reversed(ahead))
        yield "".join(parts), False


def _cells(body: str, width: int, separator: str, name: str, place: Place) -> pl.DataFrame:
    if len(body) * width > limits.BLOCK_CELLS:
        remedy = "Remove its empty rows and columns, or check that its rows are as wide as its header."
        limits.check(body.count("\n") * width, limits.BLOCK_CELLS, "cells in a stretch of short rows", name, remedy)
    body = _requoted(body, separator, name, place.rows_before)
    if place.closes:
        _refuse_short_end(body, separator, name)
    cells = pl.read_csv(
        (separator * (width + _SPARE_COLUMNS - 1) + "\n" + body).encode(),
        has_header=False,
        separator=separator,
        infer_schema=False,
        truncate_ragged_lines=True,
    )[1:]
    spilled = cells[:, width:].select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    if spilled.any():
        raise DataError(
            f"row {spilled.arg_true()[0] + place.rows_before + 1} of {name} has more cells than the header. "
            f"Put quotes around any cell that holds a {separator!r}."
        )
    return cells[:, :width]


def _refuse_second_header(
    cells: pl.DataFrame, header: list[str], positions: dict[str, int], name: str, place: Place
) -> None:
    first = [(cells.to_series(column) == header[column]) for column in list(positions.values())[:2]]
    if len(first) == 2 and (again := first[0] & first[1]).any():
        row = again.arg_true()[0] + place.rows_before + 1
        raise DataError(f"row {row} of {name} repeats the header. Remove it, or save each export as its own file.")


def _fields(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a cell that is longer than the module takes
        return line.rstrip("\n").split(separator)


def _find_header(lines: list[str], wanted: Wanted) -> tuple[int, str]:
    """The first line with the most wanted names, unless it is a lone title; and the separator that cuts it most."""

    def merit(candidate: tuple[int, str]) -> tuple[int, bool, int, int]:
        fields = _fields(lines[candidate[0]][:_SEARCHED_CHARACTERS], candidate[1])[: limits.COLUMNS]
        return wanted.count_in(fields), sum(map(bool, fields)) > 1, -candidate[0], len(fields)

    first = max(itertools.product([0], _SEPARATORS), key=merit)
    if merit(first)[:2] == (wanted.count_in(itertools.chain(*wanted)), True):
        return first
    return max(itertools.product(range(len(lines)), _SEPARATORS), key=merit)


def _refuse_short_end(body: str, separator: str, name: str) -> None:
    """Refuse a last line with fewer cells than the lines before it: a footnote, or a row that was cut off."""
    *before, last = [line for line in body[-20_000:].split("\n") if line.strip(f" {separator}")] or [""]
    counts = [len(_fields(line, separator)) for line in before[len(body) > 20_000 :]]
    if counts and last.count('"') % 2 == 0 and len(_fields(last, separator)) < min(counts):
        raise DataError(
            f"the last row of {name} ({last[:80]!r}) has fewer cells than the rows before it. "
            "Remove it if it is a note or a total; export the file again if it was cut short."
        )


def _requoted(body: str, separator: str, name: str, rows_before: int) -> str:
    """The text with strict quoting, which polars needs and typed files lack: `a, "b"` or `5" screen`."""
    strict = f'^(?:(?:"(?:[^"]|"")*"|[^"{separator}\\n]*)(?:[{separator}\\n]|$))*$'
    if '"' not in body or pl.Series([body]).str.contains(strict).item():
        return body
    output, done = io.StringIO(), 0
    writer = csv.writer(output, delimiter=separator, lineterminator="\n")
    try:
        for fields in csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True):
            writer.writerow(fields)
            done += 1
    except csv.Error as error:
        raise DataError(
            f"row {rows_before + done + 1} of {name} has a quote that does not close at the end of its cell. "
            "Put the whole cell in quotes, and double the quotes inside it."
        ) from error
    return output.getvalue()
