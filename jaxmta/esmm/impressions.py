"""Reading a log of impressions."""

import dataclasses
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from jaxmta import features, tables
from jaxmta.errors import DataError, warn
from jaxmta.records import record

_MOST_FIELDS = 2000
_USUAL_SHARE_WITHOUT_CLICK = 0.25


@record("esmm.Summary")
@dataclasses.dataclass(frozen=True)
class Summary:
    """What a log holds. `conversions` follow a click; those without one count as no conversion."""

    impressions: int
    clicks: int
    conversions: int
    conversions_without_click: int


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Impressions:
    """Features and outcomes, one row an impression. `labels` names the click and the conversion column."""

    columns: features.Columns
    click: np.ndarray
    conversion: np.ndarray
    labels: tuple[str, str]
    warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.click)

    def __repr__(self) -> str:
        return f"Impressions({self.summary}, fields={list(self.columns.fields.names)})"

    @property
    def summary(self) -> Summary:
        counted = (self.click, self.click & self.conversion, ~self.click & self.conversion)
        return Summary(len(self), *(int(rows.sum()) for rows in counted))

    def take(self, rows: np.ndarray) -> "Impressions":
        """The rows that an index array or a mask picks."""
        return dataclasses.replace(
            self, columns=self.columns.take(rows), click=self.click[rows], conversion=self.conversion[rows]
        )


def read(
    source: tables.Source,
    *,
    click: str,
    conversion: str,
    categorical: str | Sequence[str] = (),
    numeric: str | Sequence[str] = (),
    lists: str | Sequence[str] = (),
    separator: str = "|",
    **options: Unpack[tables.Options],
) -> Impressions:
    """Read a file or frame with one row for each impression, clicked or not.

    Args:
        click, conversion: columns of flags, such as 1/0 or yes/no. An empty cell is a no.
        categorical: columns of ids or names.
        numeric: columns of numbers, which may be partly empty.
        lists: columns that hold lists of ids, or text with `separator` between them.
        options: how to read a file: `sheet`, `encoding`, `decimal`.
    """
    labels = (_one_name(click, "click"), _one_name(conversion, "conversion"))
    tables.names(labels, "click and conversion")
    fields = features.declare(categorical=categorical, numeric=numeric, lists=lists, separator=separator, labels=labels)
    if not 0 < len(fields.names) <= _MOST_FIELDS:
        raise DataError(
            f"ESMM takes from 1 to {_MOST_FIELDS:,} features, not {len(fields.names):,}. "
            "Name their columns in categorical=, numeric= or lists=."
        )
    table = tables.read(source, (*fields.columns, *labels), **options)
    log = _from_table(table, fields, labels)
    messages = (
        *features.check_leaks(table, log.columns, click, log.click),
        *features.check_leaks(table, log.columns, conversion, log.conversion, rows=log.click),
        *_check_funnel(log),
    )
    return dataclasses.replace(log, warnings=messages)


def read_like(
    source: "tables.Source | Impressions",
    fields: features.Fields,
    labels: tuple[str, str],
    **options: Unpack[tables.Options],
) -> Impressions:
    """More impressions, with the columns of those that a model learns from."""
    if not isinstance(source, Impressions):
        table = tables.read(source, (*fields.columns, *labels), **options)
        return _from_table(table, fields, labels)
    if source.columns.fields != fields:
        raise DataError(
            f"these impressions were read with {source.columns.fields}, and the model's with {fields}. "
            "Read both with the same options."
        )
    return source


def _from_table(table: tables.Table, fields: features.Fields, labels: tuple[str, str]) -> Impressions:
    click, conversion = map(table.flags, labels)
    return Impressions(features.read(table, fields), click, conversion, labels)


def _one_name(name: str, option: str) -> str:
    if not isinstance(name, str):
        raise DataError(f"{option}={name!r} must be the name of one column.")
    return name


def _check_funnel(log: Impressions) -> tuple[str, ...]:
    summary = log.summary
    lost, total = summary.conversions_without_click, summary.conversions_without_click + summary.conversions
    if lost <= _USUAL_SHARE_WITHOUT_CLICK * total:
        return ()
    click, conversion = log.labels
    message = (
        f"{lost:,} of the {total:,} conversions in column {conversion!r} have no click in column {click!r}, "
        "and count as no conversion. Check that the columns are not swapped, and that no clicks were lost."
    )
    warn(message)
    return (message,)
