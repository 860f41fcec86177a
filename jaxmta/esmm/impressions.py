"""Reading a log of impressions, a piece at a time."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Unpack

import numpy as np

from jaxmta import features, progress, tables
from jaxmta.errors import DataError, warn
from jaxmta.esmm.leaks import Leaks
from jaxmta.esmm.spool import Spool, ahead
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
    """The names of the columns that are not features."""

    click: str
    conversion: str
    weight: str | None = None


class Piece(NamedTuple):
    """Consecutive impressions. `weight` is None where the log has none."""

    columns: features.Columns
    click: np.ndarray
    conversion: np.ndarray
    weight: np.ndarray | None

    def stages(self) -> np.ndarray:
        """0 for no click, 1 for a click alone, and 2 for a click and a conversion."""
        return self.click.astype(np.int8) + (self.click & self.conversion)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Impressions:
    """Features and outcomes, one row an impression. A large log lies in a temporary file, not in memory.

    Attributes:
        pieces: the rows in order, to iterate over. `fit.encoder.encode(piece.columns)` gives a piece's arrays.
        totals: the summed weight of the rows at each of the three `Piece.stages`.
    """

    fields: features.Fields
    labels: Labels
    pieces: Spool[Piece]
    summary: Summary
    totals: np.ndarray
    warnings: tuple[str, ...]

    def __len__(self) -> int:
        return self.summary.impressions

    def __repr__(self) -> str:
        return f"Impressions({self.summary}, fields={list(self.fields.names)})"

    @property
    def base_rates(self) -> tuple[float, float]:
        """The log's CTR and CVR."""
        return float(self.totals[1:].sum() / self.totals.sum()), float(self.totals[2] / self.totals[1:].sum())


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
    labels = Labels(one_name(click, "click"), one_name(conversion, "conversion"), weight)
    named = tables.names(labels[:2] if weight is None else (*labels[:2], one_name(weight, "weight")), _LABEL_OPTIONS)
    fields = features.declare(categorical=categorical, numeric=numeric, lists=lists, separator=separator, labels=named)
    if not 0 < len(fields.names) <= _MOST_FIELDS:
        raise DataError(
            f"ESMM takes from 1 to {_MOST_FIELDS:,} features, not {len(fields.names):,}. "
            "Name their columns in categorical=, numeric= or lists=."
        )
    return collect(open_tables(source, fields, named, **options), fields, labels)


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


def collect(parts: Iterable[tables.Table], fields: features.Fields, labels: Labels) -> Impressions:
    """Check and keep the rows of these tables."""
    pieces, counts, totals, leaks = Spool[Piece](), np.zeros(4, np.int64), np.zeros(3), Leaks(*labels[:2])
    with progress.bar("Reading impressions", None, "row") as bar:
        for table in ahead(parts):
            pieces.append(piece := to_piece(table, fields, labels))
            counts += np.bincount(2 * piece.click + piece.conversion, minlength=4)
            totals += np.bincount(piece.stages(), piece.weight, minlength=3)
            leaks.add(table, *piece[:3])
            bar.update(len(table))
    summary = Summary(int(counts.sum()), int(counts[2:].sum()), int(counts[3]), int(counts[1]))
    return Impressions(fields, labels, pieces, summary, totals, (*leaks.check(), *_check_funnel(summary, labels)))


def pieces_like(
    source: "tables.Source | Impressions",
    fields: features.Fields,
    labels: Labels,
    **options: Unpack[tables.Options],
) -> Iterator[Piece]:
    """More impressions, with the columns of those that a model learns from. They need not have its weights."""
    if not isinstance(source, Impressions):
        parts = open_tables(source, fields, labels[:2], tables.names(labels.weight, "weight"), **options)
        return (to_piece(table, fields, labels) for table in parts)
    if source.fields != fields:
        raise DataError(
            f"these impressions were read with {source.fields}, and the model's with {fields}. "
            "Read both with the same options."
        )
    return iter(source.pieces)


def to_piece(table: tables.Table, fields: features.Fields, labels: Labels) -> Piece:
    weight = table.numbers(labels.weight, minimum=0) if labels.weight and labels.weight in table else None
    return Piece(features.read(table, fields), table.flags(labels.click), table.flags(labels.conversion), weight)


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
