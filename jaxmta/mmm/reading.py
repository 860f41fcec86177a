"""Reading a table of spend and KPI by period, and perhaps by geo."""

from collections.abc import Iterable, Mapping
from typing import Unpack

import numpy as np

from jaxmta import tables
from jaxmta.errors import DataError, check_number, warn
from jaxmta.mmm import calendar as calendars
from jaxmta.mmm import channels as media_columns
from jaxmta.mmm import limits
from jaxmta.mmm.channels import Columns
from jaxmta.mmm.controls import MOST_COLUMNS, learn
from jaxmta.mmm.data import Channel, Data
from jaxmta.mmm.layout import Layout, arrange, refuse_gaps

RESERVED = ("date", "geo", "kpi", "fitted", "baseline")  # the other columns of `mmm.contributions`
_NAMES_OF_RESULTS = f"the list of channels, controls and the results' own columns {RESERVED}"


def read(
    source: tables.Source,
    *,
    date: str,
    kpi: str,
    spend: Columns,
    controls: str | Iterable[str] = (),
    exposure: Mapping[str, str] | None = None,
    reach: Mapping[str, str] | None = None,
    frequency: Mapping[str, str] | None = None,
    organic: Columns = (),
    revenue_per_unit: str | float | None = None,
    geo: str | None = None,
    population: str | None = None,
    national: str | Iterable[str] | None = None,
    time_unit: str | None = None,
    date_format: str | None = None,
    **options: Unpack[tables.Options],
) -> Data:
    """Read one row a period (a day, a week, a month, or any other even step), or one a period and geo.

    Args:
        kpi: The outcome, in money or in units. Leave a cell empty where it is unknown.
        spend: The paid channels' columns, or `{channel: column}`.
        controls: Other causes of the KPI, as numbers or labels. None of them may itself be caused by media.
        exposure: `{channel: column}` for channels whose effect follows impressions or the like, not spend.
        reach: `{channel: column}` of the people reached, who saw it as often as its `frequency` says.
        organic: Unpaid media, which carries over and saturates but has no ROAS.
        revenue_per_unit: A column or a number, for a KPI in units. ROAS is then in money.
        population: The column of each geo's size. Without it, a geo's mean KPI stands in.
        national: Channels whose columns repeat a national total in every geo's row.
    """
    nationwide = tables.names(national, "national")
    if geo is None and (population is not None or nationwide):
        raise DataError("population and national need geo. Name the column of the geos, or leave them out.")
    channels = media_columns.declare(spend, organic, nationwide, exposure=exposure, reach=reach, frequency=frequency)
    control_names = tables.names(controls, "controls")
    media_names = [name for channel in channels for name in channel.columns]
    columns = tables.names([date, kpi, *filter(None, [geo, population]), *media_names, *control_names], "mmm.read")
    tables.names([*RESERVED, *(channel.name for channel in channels), *control_names], _NAMES_OF_RESULTS)
    table = tables.read(source, [*columns, *[revenue_per_unit] * isinstance(revenue_per_unit, str)], **options)  # type: ignore[list-item]
    dates = table.dates(date, time_unit, date_format)
    layout = arrange(table, date, dates, calendars.infer(table, date, dates, time_unit, date_format), geo)
    counts = len(np.unique(layout.periods)), max(len(layout.names), 1)
    limits.check_table(table.name, *counts, len(channels))
    refuse_gaps(layout)
    if national is None and len(layout.names) > 1:
        media_columns.refuse_undeclared_national(layout, channels)

    outcome = table.numbers(kpi, empty=np.nan)
    known = ~np.isnan(outcome)
    _refuse_blank_end(layout, kpi, media_names, known)
    learnt = tuple(learn(table, name) for name in control_names)
    if (width := sum(len(control.labels) for control in learnt)) > MOST_COLUMNS:
        raise DataError(f"the controls make more than {MOST_COLUMNS} columns. Leave some out.")
    limits.check_controls(*counts, width)
    size = _sizes(layout, population, outcome)
    cost = np.column_stack([_amounts(layout, channel, channel.spend, size) for channel in channels])
    media = np.column_stack([_amounts(layout, c, c.exposure or c.spend, size) for c in channels])
    messages = tuple(media_columns.unmatched(channels, layout.grid(cost), layout.grid(media), layout.calendar))
    warn(*messages)
    return Data(
        calendar=layout.calendar,
        date_column=date,
        kpi_column=kpi,
        geo_column=geo,
        geos=layout.names,
        size=size,
        channels=channels,
        controls=learnt,
        kpi=layout.grid(outcome),
        spend=layout.grid(cost),
        media=layout.grid(media),
        frequency=_frequencies(layout, channels, media),
        control_values=layout.grid(np.hstack([np.zeros((len(table), 0)), *(c.encode(table, known) for c in learnt)])),
        revenue_per_unit=_prices(layout, revenue_per_unit, sold=known & (outcome != 0)),
        warnings=messages,
    )


def _refuse_blank_end(layout: Layout, kpi: str, media_names: list[str], known: np.ndarray) -> None:
    """A template's unused rows would count as dark periods, which shifts ROAS, the current mix and a plan's start."""
    table = layout.table
    if not known.any():
        raise DataError(f"column {kpi!r} of {table.name} is empty in every row. Name the column that holds the KPI.")
    used = known | np.any([table.numbers(name, empty=0) for name in media_names], axis=0)
    remedy = "Remove these closing rows, which hold neither a KPI nor any media."
    table.refuse(layout.periods > layout.periods[used].max(), kpi, "is empty", remedy)


def _sizes(layout: Layout, population: str | None, kpi: np.ndarray) -> np.ndarray:
    """Each geo's mean population, or else its mean KPI."""
    if not layout.names:
        return np.ones(1)
    for geo in np.flatnonzero(~np.nan_to_num(layout.grid(kpi)).any(axis=0)):
        raise DataError(f"the KPI of {layout.names[geo]!r} is empty or 0 in every row. Leave that geo out.")
    if population is None:
        return np.nanmean(np.abs(layout.grid(kpi)), axis=0)
    people = layout.table.numbers(population, empty=np.nan, minimum=0)
    unknown = np.isnan(layout.grid(people)).all(axis=0)[layout.geos]
    layout.table.refuse((people == 0) | unknown, population, "is empty or 0", "Give each geo's population.")
    return np.nanmean(layout.grid(people), axis=0)


def _amounts(layout: Layout, channel: Channel, column: str | None, size: np.ndarray) -> np.ndarray:
    values = media_columns.amounts(layout, channel, column, size)
    if column is not None and not values.any():
        raise DataError(f"column {column!r} of {layout.table.name} is 0 in every row. Leave that channel out.")
    return values


def _frequencies(layout: Layout, channels: tuple[Channel, ...], reach: np.ndarray) -> np.ndarray | None:
    found = np.ones_like(reach)
    for place, channel in enumerate(channels):
        if channel.frequency is not None:
            given = media_columns.frequencies(layout.table, channel, reach[:, place])
            usual = np.nansum(given * reach[:, place]) / reach[:, place].sum()
            found[:, place] = np.nan_to_num(given, nan=usual)
    return layout.grid(found) if any(channel.frequency for channel in channels) else None


def _prices(layout: Layout, revenue_per_unit: str | float | None, sold: np.ndarray) -> np.ndarray | None:
    """Each row's price. One with no sales may have none, and takes its neighbours', since carryover lands there."""
    if not isinstance(revenue_per_unit, str):
        if revenue_per_unit is None:
            return None
        check_number("revenue_per_unit", revenue_per_unit, above=True)
        return layout.grid(np.full(len(sold), float(revenue_per_unit)))
    prices = layout.table.numbers(revenue_per_unit, empty=0, minimum=0)
    missing = (prices == 0) & (sold | (not prices.any()))
    layout.table.refuse(missing, revenue_per_unit, "is empty or 0", "Give a price for each period that has sales.")
    by_geo = layout.grid(prices).T
    return np.column_stack([np.interp(np.arange(len(own)), np.flatnonzero(own), own[own > 0]) for own in by_geo])
