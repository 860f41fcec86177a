"""Reading the periods to predict: past ones with other spend, or the ones that follow the data."""

from typing import NamedTuple, Unpack

import numpy as np

from jaxmta import padding, tables
from jaxmta.errors import DataError
from jaxmta.mmm import baseline, channels, limits, timeline
from jaxmta.mmm.data import Data
from jaxmta.mmm.frame import Setup
from jaxmta.mmm.layout import Layout, arrange
from jaxmta.mmm.limits import MOST_PERIODS


class Scenario(NamedTuple):
    """The data with some rows written over it. Series are [period, geo, ...], from the data's first period on."""

    periods: np.ndarray  # of those rows, in their order
    geos: np.ndarray
    media: np.ndarray
    frequency: np.ndarray | None
    control_values: np.ndarray


def as_observed(data: Data, stop: int = 0) -> Scenario:
    """Every row of the data. Up to a later `stop`, media goes on at its usual level and controls repeat last year's."""
    periods, year = np.arange(max(stop, len(data))), data.calendar.periods_in(timeline.DAYS_OF_REFERENCE)
    earlier = np.where(periods < len(data), periods, len(data) - year + (periods - len(data)) % year)
    controls = np.where(earlier[:, None, None] < 0, np.nan, data.control_values[earlier.clip(0)])
    media = timeline.extended(data, data.media, 0, len(periods))
    rows, geos = np.indices(data.kpi.shape).reshape(2, -1)
    return Scenario(rows, geos, media, timeline.frequencies(data, 0, len(periods)), controls)


def read(
    data: Data,
    source: tables.Source,
    repeat_controls: bool,
    date_format: str | None,
    **options: Unpack[tables.Options],
) -> Scenario:
    """The data with the source's rows written over it."""
    columns = [*(name for channel in data.channels for name in channel.columns), *(c.name for c in data.controls)]
    columns += [channel.price_column for channel in data.channels[: data.paid]]
    table = tables.read(source, [data.date_column, *filter(None, [data.geo_column])], columns, **options)
    calendar = data.calendar
    dates = calendar.read(table, data.date_column, date_format)
    layout = arrange(table, data.date_column, dates, calendar, data.geo_column, data.geos)
    _refuse_unreachable(data, layout)
    cells = layout.periods, layout.geos
    found = as_observed(data, layout.periods.max() + 1)._replace(periods=layout.periods, geos=layout.geos)
    for place, channel in enumerate(data.channels):
        found.media[*cells, place] = _media(data, layout, place)
        if found.frequency is not None and channel.frequency is not None and channel.frequency in table:
            remedy = f"Add {channel.exposure!r}, or leave it out so that spend buys reach at the usual frequency."
            table.refuse([channel.exposure not in table], channel.frequency, "stands without its reach", remedy)
            given = channels.frequencies(table, channel, found.media[*cells, place])
            found.frequency[*cells, place] = np.where(np.isnan(given), found.frequency[*cells, place], given)
    found.control_values[cells] = _controls(data, layout, found.control_values[cells], repeat_controls)
    return found


def inputs(setup: Setup, rows: Scenario, periods: range) -> tuple[np.ndarray, np.ndarray | None, dict[str, np.ndarray]]:
    """Scaled media, frequency and bases, over these periods padded to a round number."""
    frame, padded = setup.frame, periods.start + np.arange(padding.bucket(len(periods)))
    limits.check_lagged(setup.data, len(periods), frame.lags, "Predict fewer periods.")
    media, frequency, _ = timeline.window(setup, periods.start, padded[-1] + 1)
    earliest = periods.start - frame.lags + 1
    known = np.arange(max(earliest, 0), min(periods.stop, len(rows.media)))
    media[known - earliest] = rows.media[known] / frame.media_scale
    if frequency is not None and rows.frequency is not None:
        frequency[known - earliest] = rows.frequency[known] / frame.frequency_scale
    controls = padding.pad(rows.control_values[periods.start : periods.stop], len(padded), fill=np.nan)
    return media, frequency, baseline.bases(setup, padded) | baseline.control_bases(setup, controls)


def _refuse_unreachable(data: Data, layout: Layout) -> None:
    table, periods, label = layout.table, layout.periods, data.calendar.label
    remedy = f"Predict from {label(0)} on, and at most {MOST_PERIODS:,} periods ahead."
    table.refuse((periods < 0) | (periods > len(data) + MOST_PERIODS), data.date_column, "is out of range", remedy)
    last = np.zeros(len(data.size), int)
    np.maximum.at(last, layout.geos, periods)
    if skipped := layout.first_missing(len(data), last):
        raise DataError(
            f"column {data.date_column!r} of {table.name} skips {layout.label(*skipped)}, whose spend would "
            f"carry over. Give every period from {label(len(data))}, the first after the data."
        )


def _media(data: Data, layout: Layout, place: int) -> np.ndarray:
    """A channel's exposure if the table has it, or else what its spend buys: in the past, at that period's price."""
    table, channel = layout.table, data.channels[place]
    name, spend, exposure = channel[:3]
    past, cells = layout.periods < len(data), (layout.periods.clip(max=len(data) - 1), layout.geos, place)
    spent, shown = data.spend[cells], data.media[cells]
    cost = channels.amounts(layout, channel, spend, data.size) if spend in table else None
    if exposure in table:
        given = channels.amounts(layout, channel, exposure, data.size)
        if spend is not None and cost is not None:
            ignored = past & ~np.isclose(cost, spent, rtol=1e-3) & np.isclose(given, shown, rtol=1e-6)
            remedy = f"The effect follows {exposure!r}: change that too, or leave it out so that spend buys it."
            if channel.frequency in table and data.frequency is not None:
                as_often = np.isclose(table.numbers(str(channel.frequency), empty=0), data.frequency[cells])
                ignored &= as_often | (given == 0)
            table.refuse(ignored, spend, "differs from the data while its exposure does not", remedy)
        return given
    if cost is not None:
        usual = 1 / timeline.prices(data)[layout.geos, place]
        bought = np.divide(shown, spent, out=usual, where=past & (spent > 0))
        return np.where(past & (cost == spent), shown, cost * bought) / _price_index(table, channel.price_column)
    raise DataError(f"{table.name} has no column {spend or exposure!r} for channel {name!r}. Add it, with 0 for none.")


def _price_index(table: tables.Table, column: str) -> np.ndarray | int:
    if column not in table:
        return 1
    index = table.numbers(column, empty=1)
    table.refuse(index <= 0, column, "is not above 0", "Give the price as a multiple of the usual, such as 1.2.")
    return index


def _controls(data: Data, layout: Layout, values: np.ndarray, repeat: bool) -> np.ndarray:
    """The rows' controls: the table's, or else the `values` that they had."""
    table, future, start = layout.table, layout.periods >= len(data), 0
    for control in data.controls:
        columns = slice(start, start := start + len(control.labels))
        if control.name in table:
            given = control.encode(table, needed=future & (not repeat))
            values[:, columns] = np.where(np.isnan(given), values[:, columns], given)
        elif future.any() and not repeat:
            raise DataError(
                f"{table.name} has no column {control.name!r}, a control that a forecast needs. Add it, or pass "
                "controls='last_year' to repeat last year's."
            )
    return values
