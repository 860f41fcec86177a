"""A table whose columns are converted by their role, with errors that name column, row and remedy."""

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from jaxmta.errors import DataError
from jaxmta.tables import cells, lists, numbers, times
from jaxmta.tables.cells import Unreadable
from jaxmta.tables.precedents import DATES, NUMBERS, Precedents, Spelling
from jaxmta.tables.sheets import Sheet
from jaxmta.tables.times import DAY, Times

_NEEDS_UNIT = (
    "holds a number, not a date",
    "Pass time_unit ('s', 'ms', 'us', 'h', 'd' or 'w'), or date_format='%Y%m%d' for dates like 20240131, "
    "or date_format='excel' for a spreadsheet's day numbers.",
)


class Table:
    """The wanted columns of one or more files, or of a frame. `tables.read` and `tables.Pieces` make it."""

    def __init__(
        self,
        name: str,
        sheets: Sequence[Sheet],
        decimal: str | None,
        many_files: bool,
        precedents: Precedents | None = None,
    ) -> None:
        self.name, self._sheets, self._decimal = name, sheets, decimal
        self._many_files, self._precedents = many_files, precedents
        self._starts = np.cumsum([0, *(len(sheet.rows) for sheet in sheets)])
        self._columns = pl.concat([sheet.columns for sheet in sheets], how="vertical_relaxed")

    @property
    def totals_passed_over(self) -> int:
        """The rows of totals that a report had, and that are not among the table's rows."""
        return sum(sheet.totals for sheet in self._sheets)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __contains__(self, name: object) -> bool:
        return name in self._columns.columns

    def row(self, index: int) -> str:
        """A row as its user sees it: by its number in the file or sheet, or in a frame counting from 1."""
        part = int(np.searchsorted(self._starts, index, side="right")) - 1
        sheet = self._sheets[part]
        label = f"row {sheet.rows[index - self._starts[part]]}"
        return f"{label} of {sheet.name}" if self._many_files else label

    def refuse(self, mask: ArrayLike, name: str, problem: str, remedy: str) -> None:
        """Raise a `DataError` about the first marked row, if there is one."""
        marked = np.flatnonzero(mask)
        if len(marked):
            cell = self._columns[name][int(marked[0])]
            value = "" if cell is None else f" ({str(cell)[:80]!r})"
            others = len(marked) - 1
            more = f", and in {others:,} more row{'s' * (others > 1)}" if others else ""
            where = self.row(int(marked[0]))
            raise DataError(f"column {name!r} of {self.name} {problem} in {where}{value}{more}. {remedy}")

    def text(self, name: str, required: bool = False) -> pl.Series:
        """Trimmed text, null where empty. Ids keep every digit and leading zero."""
        with self._naming(name):
            values = cells.text(self._columns[name])
        if required:
            self._refuse_empty(values, name)
        return values

    def distinct(self, name: str) -> tuple[pl.Series, np.ndarray]:
        """`text` as its distinct values and each row's place among them. Each value is cleaned only once."""
        with self._naming(name):
            return cells.distinct_text(self._columns[name])

    def ids(self, name: str) -> pl.Series:
        """Ids, none of them empty: whole numbers if they are typed as such, and otherwise text."""
        column = self._columns[name]
        self._refuse_empty(column := column if column.dtype.is_integer() else self.text(name), name)
        return column

    def given(self, name: str) -> pl.Series:
        """A column that is only carried along: as it is if it is typed, and otherwise as `text`."""
        column = self._columns[name]
        return self.text(name) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column

    def dtype(self, name: str) -> pl.DataType:
        """The column's type in its source. A text file's is text."""
        return self._columns[name].dtype

    def numbers(self, name: str, empty: float | None = None, minimum: float | None = None) -> np.ndarray:
        """Finite floats. An empty cell becomes `empty`, or is an error if that is None."""
        values = self._numbers(name)
        if minimum is not None:
            problem = "is negative" if minimum == 0 else f"is below {minimum:g}"
            self.refuse((values < minimum).fill_null(False), name, problem, "Correct the value.")
        if empty is None:
            self._refuse_empty(values, name, "Fill it in, with 0 if there was none.")
        elif values.has_nulls() and not np.isnan(empty):
            values = values.fill_null(empty)
        return values.to_numpy(writable=True)

    def holds_numbers(self, name: str) -> bool:
        """Whether a column that may hold either has numbers, rather than labels, in most filled cells."""
        column = self._columns[name]
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            return True
        with self._naming(name):
            return numbers.mostly(column)

    def flags(self, name: str) -> np.ndarray:
        """Yes or no. An empty cell is no."""
        with self._naming(name):
            return cells.flags(self._columns[name]).to_numpy()

    def items(self, name: str, separator: str = "|") -> lists.Items:
        """The items of a list column, or of text with a separator."""
        with self._naming(name):
            return lists.items(self._columns[name], separator)

    def lists(self, name: str, separator: str = "|") -> pl.Series:
        """`items` as a list of text for each row."""
        return self.items(name, separator).as_lists().alias(name)

    def times(
        self,
        *names: str,
        time_unit: str | None = None,
        date_format: str | None = None,
        optional: Collection[str] = (),
    ) -> tuple[Times, ...]:
        """Each column's times. Text columns are read together, so a 13/01 in one settles 01/02 in another."""
        counted = [name for name in names if date_format is None and times.is_numeric(self._columns[name])]
        written = [name for name in names if name not in counted and self._columns[name].dtype == pl.String]
        found = {name: self._counted_times(name, time_unit) for name in counted}
        if written:
            joined = self._parsed(tuple(written), DATES, lambda column: times.parse(column, date_format))
            found |= {name: joined.slice(place * len(self), len(self)) for place, name in enumerate(written)}
        for name in names:
            if name not in found:
                with self._naming(name):
                    found[name] = times.parse(self._columns[name], date_format)
            if name not in optional:
                self._refuse_empty(found[name], name)
            if counted and name not in counted:
                problem = f"holds a date, but {counted[0]!r} holds numbers,"
                self.refuse(found[name].is_not_null(), name, problem, "Write all times the same way.")
        columns = {name: Times.of(found[name], numeric=bool(counted)) for name in names}
        for name, other in itertools.pairwise(name for name, own in columns.items() if not own.dates_only):
            self.check_zones(name, self, other)
        return tuple(columns[name] for name in names)

    def dates(self, name: str, time_unit: str | None = None, date_format: str | None = None) -> np.ndarray:
        """The local days that label a series' periods. Even spacing settles the order of day and month."""
        column = self._columns[name]
        with self._naming(name):
            if date_format is not None or not times.is_numeric(column):
                found = times.parse(column, date_format, local=True, plausible=times.evenly_spaced)
            elif time_unit is None and (calendar := times.from_calendar_numbers(column)) is not None:
                found = calendar
            else:
                found = self._counted_times(name, time_unit)
        self._refuse_empty(found, name)
        return (found.to_numpy() // DAY).astype("datetime64[D]")

    def zoned(self, name: str) -> bool:
        """Whether a column of times says which time zone it is in."""
        return times.is_zoned(self._columns[name])

    def check_zones(self, name: str, table: "Table", other: str) -> None:
        """Refuse times of day of which only one column has a zone, since that would shift every gap by some hours."""
        if self.zoned(name) != table.zoned(other):
            raise DataError(f"of {name!r} and {other!r}, only one has a time zone. Give both a zone, or neither.")

    def _counted_times(self, name: str, time_unit: str | None) -> pl.Series:
        column = self._columns[name]
        with self._naming(name):
            if time_unit is None:
                raise Unreadable(column.is_not_null(), *_NEEDS_UNIT)
            return times.from_numbers(column if column.dtype.is_integer() else self._numbers(name), time_unit)

    def _numbers(self, name: str) -> pl.Series:
        return self._parsed((name,), NUMBERS, lambda column: numbers.parse(column, self._decimal, self._usual_mark))

    def _parsed(self, names: tuple[str, ...], spelling: Spelling, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
        """These columns, laid end to end and parsed as the source's other pieces are."""
        column = pl.concat([self._columns[name] for name in names])
        with self._naming(*names):
            if self._precedents is None or column.dtype != pl.String:
                return parse(column)
            before = self._precedents.of(names, column, spelling)
            try:
                return parse(pl.concat([before, column]))[len(before) :]
            except Unreadable as error:
                if (own := pl.Series(error.mask[len(before) :])).any():
                    raise Unreadable(own, error.problem, error.remedy) from None
                problem = f"is not written like {before.filter(error.mask[: len(before)])[0]!r}, which it also holds,"
                raise Unreadable(column.is_not_null(), problem, "Write the whole column one way.") from None

    def _usual_mark(self) -> str | None:
        """The decimal mark that the other wanted columns show; where commas separate the cells, only a point."""
        marks = {numbers.evident_mark(column) for column in self._columns.head(1000) if column.dtype == pl.String}
        marks = (marks - {None}) | ({"."} if self._sheets[0].separator == "," else set())
        return marks.pop() if len(marks) == 1 else None

    def _refuse_empty(self, values: pl.Series, name: str, remedy: str = "Fill it in, or remove the row.") -> None:
        if values.has_nulls():
            self.refuse(values.is_null(), name, "is empty", remedy)

    @contextlib.contextmanager
    def _naming(self, *names: str) -> Iterator[None]:
        """Turn a parser's complaint about these columns, laid end to end, into a `DataError`."""
        try:
            yield
        except Unreadable as error:
            for name, mask in zip(names, np.split(error.mask, len(names)), strict=True):
                try:
                    self.refuse(mask, name, error.problem, error.remedy)
                except DataError as named:
                    raise named from None
            raise
