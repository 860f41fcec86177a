"""Tables of spend by date: reading those that users make, and writing a plan's."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import polars as pl

from jaxmta import mmm, tables
from jaxmta.budget.lines import Lines
from jaxmta.mmm import timeline
from jaxmta.mmm.layout import arrange


def read(
    data: mmm.Data,
    lines: Lines,
    periods: int,
    channels: Sequence[int],
    source: tables.Source,
    **options: Unpack[tables.Options],
) -> np.ndarray:
    """[period, geo, paid]: the spend of these channels, and NaN for the others and where the source has no value.

    Without a geo column, a channel's spend is split over geos as it was recently. A plan by geo needs that column.
    """
    columns, geo = {place: str(data.channels[place].spend) for place in channels}, [*filter(None, [data.geo_column])]
    local = lines.by_geo and not all(data.channels[place].national for place in channels)
    table = tables.read(source, [data.date_column, *columns.values(), *geo * local], geo, **options)
    calendar, first = data.calendar, len(data)
    dates = calendar.read(table, data.date_column)
    by_geo = data.geo_column in table
    layout = arrange(table, data.date_column, dates, calendar, *((data.geo_column, data.geos) if by_geo else (None,)))
    rows = layout.periods - first
    remedy = f"The plan's periods are dated {calendar.label(first)} to {calendar.label(first + periods - 1)}."
    table.refuse((rows < 0) | (rows >= periods), data.date_column, "is not a planned period", remedy)
    spend = np.full((periods, *lines.line.shape), np.nan)
    for place, column in columns.items():
        amounts = table.numbers(column, empty=np.nan, minimum=0)
        if by_geo and not data.channels[place].national:
            spend[rows, layout.geos, place] = amounts
        else:
            layout.check_national(column, amounts)
            given = ~np.isnan(amounts)
            spend[rows[given], :, place] = np.outer(amounts[given], lines.usual[:, place])
    return spend


def write(data: mmm.Data, spend: np.ndarray, prices: np.ndarray) -> pl.DataFrame:
    """A source for `mmm.predict`, with organic media at its usual level."""
    periods, geos, _ = spend.shape
    labels = data.labels(range(len(data), len(data) + periods), bool(data.geos))
    columns = dict(zip([data.date_column, str(data.geo_column)], labels.values(), strict=False))
    usual = timeline.extended(data, data.media, len(data), len(data) + periods)
    for place, channel in enumerate(data.channels):
        amounts = (spend if place < data.paid else usual)[..., place]
        amounts = np.repeat(amounts.sum(axis=1), geos) if channel.national else amounts.ravel()
        columns[str(channel.spend or channel.exposure)] = pl.Series(amounts)
    for place in np.flatnonzero((prices != 1).any(axis=0)).tolist():
        columns[data.channels[place].price_column] = pl.Series(np.repeat(prices[:, place], geos))
    return pl.DataFrame(columns)
