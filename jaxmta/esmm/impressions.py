"""Reading a log of impressions, a piece at a time."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, Unpack

import numpy as np

from jaxmta import features, progress, tables, threads
from jaxmta.errors import DataError, warn
from jaxmta.esmm.leaks import Leaks
from jaxmta.esmm.spool import Spool
from jaxmta.records import record

_MOST_FIELDS = 2000
_USUAL_SHARE_WITHOUT_CLICK = 0.25
_CELLS_A_PIECE = 2**23
_CELLS_A_LIST = 64  # a guess, since pieces are cut before any list is seen
_LABEL_OPTIONS = "click, conversion or weight"


@record("esmm.Summary")
@dataclasses.dataclass(frozen=True)
class Summary:
    """What a log holds, in rows. `conversions` follow a click; those without one count as no conversion."""

    impressions: int
    clicks: int
    conversions: int
    conversions_without_click: int


@record("esmm.Labels")
class Labels(NamedTuple):
    """The names of the columns that are not features. If `is_timed`, `conversion` holds times and not flags."""

    click: str
    conversion: str
    weight: str | None = None
    is_timed: bool = False


class Piece(NamedTuple):
    """Consecutive impressions. `weight` is None where the log has none, and `age` where its conversions are final."""

    columns: features.Columns
    click: np.ndarray
    conversion: np.ndarray
    weight: np.ndarray | None
    age: np.ndarray | None = None

    def stages(self) -> np.ndarray:
        """0 for no click, 1 for a click alone, and 2 for a click and a conversion."""
        return self.click.astype(np.int8) + (self.click & self.conversion)

    def take(self, rows: np.ndarray) -> "Piece":
        weight, age = (None if part is None else part[rows] for part in (self.weight, self.age))
        return Piece(self.columns.take(rows), self.click[rows], self.conversion[rows], weight, age)


Maturity: TypeAlias = Callable[[Piece], np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Impressions:
    """Features and outcomes, one row an impression. A large log lies in a temporary file, not in memory.

    Attributes:
        pieces: the rows in order, to iterate over. `fit.encoder.encode(piece.columns)` gives a piece's arrays.
        totals: the summed weight of the rows at each of the three `Piece.stages`.
        maturity: where the pieces have ages, what gives their `Batch.maturity`.
    """

    fields: features.Fields
    labels: Labels
    pieces: Spool[Piece]
    summary: Summary
    totals: np.ndarray
    warnings: tuple[str, ...]
    maturity: Maturity | None = None

    def __len__(self) -> int:
        return self.summary.impressions

    def __repr__(self) -> str:
        return f"Impressions({self.summary}, fields={list(self.fields.names)})"


def read(
    source: tables.Source,
    *,
    click: str,
    conversion: str,
    categorical: str | Sequence[str] = (),
    numeric: str | Sequence[str] = (),
    lists: str | Sequence[str] = (),
    weight: str | None = None,
    separator: str = "|",
    **options: Unpack[tables.Options],
) -> Impressions:
    """Read a file, a glob of shards or a frame, of any size, with one row for each impression, clicked or not.

    Args:
        click, conversion: columns of flags, such as 1/0 or yes/no. An empty cell is a no.
        categorical: columns of ids or names.
        numeric: columns of numbers, which may be partly empty.
        lists: columns that hold lists of ids, or text with `separator` between them.
        weight: a column that says how much each row counts, such as 10 where one row in ten was logged.
        options: how to read a file: `sheet`, `encoding`, `decimal`.
    """
    labels = Labels(click, conversion, weight)
    fields, named = declare(labels, categorical=categorical, numeric=numeric, lists=lists, separator=separator)
    return collect(open_tables(source, fields, named, **options), fields, labels)


def declare(labels: Labels, **kinds: Any) -> tuple[features.Fields, tuple[str, ...]]:
    """Check a reader's options. Returns the features, and the names of the labels' columns."""
    weight = [] if labels.weight is None else [one_name(labels.weight, "weight")]
    given = one_name(labels.click, "click"), one_name(labels.conversion, "conversion"), *weight
    named = tables.names(given, _LABEL_OPTIONS)
    fields = features.declare(**kinds, labels=named)
    if not 0 < len(fields.names) <= _MOST_FIELDS:
        raise DataError(
            f"ESMM takes from 1 to {_MOST_FIELDS:,} features, not {len(fields.names):,}. "
            "Name their columns in categorical=, numeric= or lists=."
        )
    return fields, named


def open_tables(
    source: tables.Source,
    fields: features.Fields,
    others: Sequence[str] = (),
    optional: Sequence[str] = (),
    **options: Unpack[tables.Options],
) -> tables.Pieces:
    """The source as tables that fit in memory, with the features' columns and these others."""
    rows = _CELLS_A_PIECE // (len(fields.columns) + _CELLS_A_LIST * len(fields.lists) + 4)
    return tables.Pieces(source, dict.fromkeys((*fields.columns, *others)), optional, rows, **options)


def labelled_tables(
    source: tables.Source, fields: features.Fields, labels: Labels, *others: str, **options: Unpack[tables.Options]
) -> tables.Pieces:
    """More rows with the columns of those that a model learns from. They need not have its weights."""
    if labels.is_timed:
        raise DataError(
            f"a table does not say up to when its conversions in {labels.conversion!r} are known. Pass what "
            "combine.read_impressions returns, or what esmm.read returns if no more conversions can come."
        )
    return open_tables(source, fields, (*labels[:2], *others), tables.names(labels.weight, "weight"), **options)


def to_piece(
    table: tables.Table, fields: features.Fields, labels: Labels, converted: np.ndarray | None = None
) -> Piece:
    """The table's rows. `converted` stands in for its column of conversions."""
    weight = table.numbers(labels.weight, minimum=0) if labels.weight and labels.weight in table else None
    columns, click = features.read(table, fields), table.flags(labels.click)
    return Piece(columns, click, table.flags(labels.conversion) if converted is None else converted, weight)


def collect(
    parts: Iterable[tables.Table],
    fields: features.Fields,
    labels: Labels,
    convert: Callable[[tables.Table, features.Fields, Labels], Piece] = to_piece,
) -> Impressions:
    """Check and keep the rows of these tables."""
    pieces, counts, totals, leaks = Spool[Piece](), np.zeros(4, np.int64), np.zeros(3), Leaks(*labels[:2])
    with progress.bar("Reading impressions", None, "row") as bar:
        for table in threads.ahead(parts):
            piece = convert(table, fields, labels)
            if len(piece.click):
                pieces.append(piece)
                leaks.add(table, *piece[:3])
            counts += np.bincount(2 * piece.click + piece.conversion, minlength=4)
            totals += np.bincount(piece.stages(), piece.weight, minlength=3)
            bar.update(len(table))
    summary = Summary(int(counts.sum()), int(counts[2:].sum()), int(counts[3]), int(counts[1]))
    return Impressions(fields, labels, pieces, summary, totals, (*leaks.check(), *_check_funnel(summary, labels)))


def pieces_like(
    source: "tables.Source | Impressions",
    fields: features.Fields,
    labels: Labels,
    **options: Unpack[tables.Options],
) -> Iterator[Piece]:
    """More impressions, with the columns of those that a model learns from."""
    if not isinstance(source, Impressions):
        return (to_piece(table, fields, labels) for table in labelled_tables(source, fields, labels, **options))
    if source.fields != fields:
        raise DataError(
            f"these impressions were read with {source.fields}, and the model's with {fields}. "
            "Read both with the same options."
        )
    return iter(source.pieces)


def one_name(name: str, option: str) -> str:
    if not isinstance(name, str):
        raise DataError(f"{option}={name!r} must be the name of one column.")
    return name


def _check_funnel(summary: Summary, labels: Labels) -> tuple[str, ...]:
    lost, total = summary.conversions_without_click, summary.conversions_without_click + summary.conversions
    if lost <= _USUAL_SHARE_WITHOUT_CLICK * total:
        return ()
    message = (
        f"{lost:,} of the {total:,} conversions in column {labels.conversion!r} have no click in column "
        f"{labels.click!r}, and count as no conversion. "
        "Check that the columns are not swapped, and that no clicks were lost."
    )
    warn(message)
    return (message,)
