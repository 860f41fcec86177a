"""Reading the periods to predict: past ones with other spend, or the ones that follow the data."""

from typing import NamedTuple, Unpack

import numpy as np

from jaxmta import tables
from jaxmta.errors import DataError
from jaxmta.mmm import timeline
from jaxmta.mmm.calendar import locate
from jaxmta.mmm.data import MOST_PERIODS, Data


class Scenario(NamedTuple):
    periods: np.ndarray  # of the source's rows, in their order
    media: np.ndarray  # [period, geo, channel], from the data's first row on
    control_values: np.ndarray  # [row, geo, column]


def as_observed(data: Data) -> Scenario:
    return Scenario(np.arange(len(data)), data.media, data.control_values)


def read(
    data: Data,
    source: tables.Source,
    repeat_controls: bool,
    date_format: str | None,
    **options: Unpack[tables.Options],
) -> Scenario:
    """The data's media with the source's rows written over it, and the controls of those rows."""
    columns = [name for channel in data.channels for name in channel[1:] if name is not None]
    table = tables.read(source, [data.date_column], [*columns, *(c.name for c in data.controls)], **options)
    calendar = data.calendar
    dates = table.dates(data.date_column, calendar.time_unit, date_format or calendar.date_format)
    periods = locate(calendar, table, data.date_column, dates)
    remedy = f"Predict from {calendar.label(0)} on, and at most {MOST_PERIODS:,} periods ahead."
    table.refuse((periods < 0) | (periods > len(data) + MOST_PERIODS), data.date_column, "is out of range", remedy)
    if len(skipped := np.setdiff1d(np.arange(len(data), periods.max()), periods)):
        raise DataError(
            f"column {data.date_column!r} of {table.name} skips {calendar.label(skipped[0])}, whose spend would "
            f"carry over. Give every period from {calendar.label(len(data))}, the first after the data."
        )
    media = timeline.extended(data, data.media, 0, max(periods.max() + 1, len(data)))
    media[periods, 0] = np.column_stack([_media(data, table, periods, place) for place in range(len(data.channels))])
    return Scenario(periods, media, _controls(data, table, periods, repeat_controls))


def _media(data: Data, table: tables.Table, periods: np.ndarray, place: int) -> np.ndarray:
    """A channel's exposure if the table has it, or else what its spend buys: in the past, at that period's price."""
    name, spend, exposure = data.channels[place]
    past = periods < len(data)
    spent, shown = (series[periods.clip(max=len(data) - 1), 0, place] for series in (data.spend, data.media))
    cost = table.numbers(spend, minimum=0) if spend is not None and spend in table else None
    if exposure is not None and exposure in table:
        given = table.numbers(exposure, minimum=0)
        if spend is not None and cost is not None:
            ignored = past & ~np.isclose(cost, spent, rtol=1e-3) & np.isclose(given, shown, rtol=1e-6)
            remedy = f"The effect follows {exposure!r}: change that too, or leave it out so that spend buys it."
            table.refuse(ignored, spend, "differs from the data while its exposure does not", remedy)
        return given
    if cost is not None:
        bought = np.where(past & (spent > 0), shown / np.where(spent > 0, spent, 1), 1 / timeline.prices(data)[place])
        return np.where(past & (cost == spent), shown, cost * bought)
    raise DataError(f"{table.name} has no column {spend or exposure!r} for channel {name!r}. Add it, with 0 for none.")


def _controls(data: Data, table: tables.Table, periods: np.ndarray, repeat: bool) -> np.ndarray:
    future, year = periods >= len(data), data.calendar.periods_in(timeline.DAYS_OF_REFERENCE)
    earlier = np.where(future, len(data) - year + (periods - len(data)) % year, periods)
    values, start = data.control_values[earlier.clip(0)], 0
    for control in data.controls:
        columns = slice(start, start := start + len(control.labels))
        if control.name in table:
            given = control.encode(table, needed=future & (not repeat))
            values[:, 0, columns] = np.where(np.isnan(given), values[:, 0, columns], given)
        elif future.any() and not repeat:
            raise DataError(
                f"{table.name} has no column {control.name!r}, a control that a forecast needs. Add it, or pass "
                "controls='last_year' to repeat last year's."
            )
    if repeat and data.controls and (earlier < 0).any():
        raise DataError("controls='last_year' needs a year of data. Give the controls' future values.")
    return values
