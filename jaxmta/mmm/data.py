"""Reading a table of spend and KPI by period."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from jaxmta import tables
from jaxmta.errors import DataError, check_number, warn
from jaxmta.mmm import calendar as calendars
from jaxmta.mmm.calendar import Calendar
from jaxmta.mmm.controls import MOST_COLUMNS, Control, learn
from jaxmta.records import record

MOST_PERIODS = 20_000
MOST_CHANNELS = 200
RESERVED = ("date", "kpi", "fitted", "baseline")  # the other columns of `mmm.contributions`
_NAMES_OF_RESULTS = f"the list of channels, controls and the results' own columns {RESERVED}"


@record("mmm.Channel")
class Channel(NamedTuple):
    """A channel's name and columns. Organic media has no spend, and is its own exposure."""

    name: str
    spend: str | None
    exposure: str | None


@record("mmm.Data")
@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """A market's history, in the user's units. Arrays are [period, geo, ...]; a national market is one geo."""

    calendar: Calendar
    date_column: str
    kpi_column: str
    channels: tuple[Channel, ...]  # the paid ones first
    controls: tuple[Control, ...]
    kpi: np.ndarray  # NaN where it is unknown
    spend: np.ndarray
    media: np.ndarray  # what drives each channel's effect: its exposure, or else its spend
    control_values: np.ndarray
    revenue_per_unit: np.ndarray | None
    warnings: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """The channels' names, in the order of every channel axis."""
        return [channel.name for channel in self.channels]

    @property
    def control_labels(self) -> list[str]:
        """The names of the columns of `control_values`."""
        return [label for control in self.controls for label in control.labels]

    @property
    def paid(self) -> int:
        """How many channels have spend."""
        return sum(channel.spend is not None for channel in self.channels)

    def __len__(self) -> int:
        return len(self.kpi)

    def __repr__(self) -> str:
        span = f"{self.calendar.label(0)} to {self.calendar.label(len(self) - 1)}"
        return (
            f"Data({len(self)} periods, {span}, {np.isnan(self.kpi).sum()} without a KPI; "
            f"channels {self.names}; {len(self.controls)} controls)"
        )


def read(
    source: tables.Source,
    *,
    date: str,
    kpi: str,
    spend: str | Iterable[str] | Mapping[str, str],
    controls: str | Iterable[str] = (),
    exposure: Mapping[str, str] | None = None,
    organic: str | Iterable[str] | Mapping[str, str] = (),
    revenue_per_unit: str | float | None = None,
    time_unit: str | None = None,
    date_format: str | None = None,
    **options: Unpack[tables.Options],
) -> Data:
    """Read one row a period: a day, a week, a month, or any other even step.

    Args:
        kpi: The outcome, in money or in units. Leave a cell empty where it is unknown.
        spend: The paid channels' columns, or `{channel: column}`.
        controls: Other causes of the KPI, as numbers or labels. None of them may itself be caused by media.
        exposure: `{channel: column}` for channels whose effect follows impressions or the like, not spend.
        organic: Unpaid media, which carries over and saturates but has no ROAS.
        revenue_per_unit: A column or a number, for a KPI in units. ROAS is then in money.
    """
    channels = _channels(_named(spend, "spend"), exposure or {}, _named(organic, "organic"))
    control_names = tables.names(controls, "controls")
    media_columns = [name for channel in channels for name in dict.fromkeys(channel[1:]) if name is not None]
    columns = tables.names([date, kpi, *media_columns, *control_names], "mmm.read")
    tables.names([*RESERVED, *(channel.name for channel in channels), *control_names], _NAMES_OF_RESULTS)
    price_column = [revenue_per_unit] if isinstance(revenue_per_unit, str) else []
    table = tables.read(source, [*columns, *price_column], **options)
    if len(table) > MOST_PERIODS or len(channels) > MOST_CHANNELS:
        raise DataError(
            f"{table.name} has {len(table):,} rows and {len(channels)} channels; the limits are "
            f"{MOST_PERIODS:,} and {MOST_CHANNELS}. Add up rows by date, or group channels."
        )

    dates = table.dates(date, time_unit, date_format)
    calendar = calendars.infer(table, date, dates, time_unit, date_format)
    periods = calendars.locate(calendar, table, date, dates)
    calendars.refuse_gaps(calendar, table, date, periods)
    order = np.argsort(periods)

    outcome = table.numbers(kpi, empty=np.nan)
    known = ~np.isnan(outcome)
    _refuse_blank_end(table, kpi, media_columns, periods > periods[known].max(initial=-1))
    learnt = tuple(learn(table, name) for name in control_names)
    if sum(len(control.labels) for control in learnt) > MOST_COLUMNS:
        raise DataError(f"the controls make more than {MOST_COLUMNS} columns. Leave some out.")
    control_values = np.hstack([np.zeros((len(table), 0)), *(c.encode(table, known) for c in learnt)])[order, None]
    cost = np.column_stack([_amounts(table, channel.spend) for channel in channels])[order, None]
    media = np.column_stack([_amounts(table, c.exposure or c.spend) for c in channels])[order, None]
    price = _prices(table, revenue_per_unit, periods, sold=known & (outcome != 0))
    messages = tuple(_unmatched(channels, cost, media, calendar))
    for message in messages:
        warn(message)
    return Data(
        calendar, date, kpi, channels, learnt, outcome[order, None], cost, media, control_values, price, messages
    )


def _named(columns: str | Iterable[str] | Mapping[str, str], option: str) -> dict[str, str]:
    names = tables.names(columns, option)
    return dict(columns) if isinstance(columns, Mapping) else dict(zip(names, names, strict=True))


def _channels(spend: dict[str, str], exposure: Mapping[str, str], organic: dict[str, str]) -> tuple[Channel, ...]:
    if not spend:
        raise DataError("spend names no column. Name one for each paid channel.")
    if not isinstance(exposure, Mapping):
        raise DataError(f"exposure must pair channels with columns, such as {{{next(iter(spend))!r}: 'views'}}.")
    if unknown := [name for name in exposure if name not in spend]:
        raise DataError(f"exposure names {unknown[0]!r}, which is not a paid channel. Use one of {list(spend)}.")
    paid = [Channel(name, column, exposure.get(name)) for name, column in spend.items()]
    return (*paid, *(Channel(name, None, column) for name, column in organic.items()))


def _refuse_blank_end(table: tables.Table, kpi: str, media_columns: list[str], after_last_kpi: np.ndarray) -> None:
    """A template's unused rows would count as dark periods, which shifts ROAS, the current mix and a plan's start."""
    if after_last_kpi.all():
        raise DataError(f"column {kpi!r} of {table.name} is empty in every row. Name the column that holds the KPI.")
    if after_last_kpi.any() and not any(table.numbers(name, empty=0)[after_last_kpi].any() for name in media_columns):
        remedy = "Remove these closing rows, which hold neither a KPI nor any media."
        table.refuse(after_last_kpi, kpi, "is empty", remedy)


def _amounts(table: tables.Table, column: str | None) -> np.ndarray:
    if column is None:
        return np.zeros(len(table))
    values = table.numbers(column, minimum=0)
    if not values.any():
        raise DataError(f"column {column!r} of {table.name} is 0 in every row. Leave that channel out.")
    return values


def _prices(
    table: tables.Table, revenue_per_unit: str | float | None, periods: np.ndarray, sold: np.ndarray
) -> np.ndarray | None:
    """Each period's price. One with no sales may have none, and takes its neighbours', since carryover lands there."""
    if not isinstance(revenue_per_unit, str):
        if revenue_per_unit is None:
            return None
        check_number("revenue_per_unit", revenue_per_unit, above=True)
        return np.full((len(table), 1), float(revenue_per_unit))
    prices = table.numbers(revenue_per_unit, empty=0, minimum=0)
    missing = (prices == 0) & (sold | (not prices.any()))
    table.refuse(missing, revenue_per_unit, "is empty or 0", "Give a price for each period that has sales.")
    by_period = prices[np.argsort(periods)]
    return np.interp(np.arange(len(table)), np.flatnonzero(by_period), by_period[by_period > 0])[:, None]


def _unmatched(
    channels: tuple[Channel, ...], spend: np.ndarray, media: np.ndarray, calendar: Calendar
) -> Iterable[str]:
    """Messages about spend that bought no exposure, which lowers ROAS, and the reverse, which raises it."""
    for place, channel in enumerate(channels):
        if channel.spend is None:
            continue
        cost, shown = spend[..., place], media[..., place]
        for present, absent, what in [
            (cost, shown, "spend with no exposure"),
            (shown, cost, "exposure with no spend"),
        ]:
            amounts = np.where(absent == 0, present, 0).sum(axis=1)
            if len(periods := np.flatnonzero(amounts)):
                dates = ", ".join(map(calendar.label, periods[:5])) + (", ..." if len(periods) > 5 else "")
                yield (
                    f"channel {channel.name!r} has {amounts.sum():,.2f} of {what}, in {len(periods)} periods "
                    f"({dates}). Its effect follows the exposure, and its ROAS counts all the spend."
                )
