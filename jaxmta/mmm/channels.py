"""A table's media columns: which channel each belongs to, and their amounts by period and geo."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from jaxmta import tables
from jaxmta.errors import DataError, listed
from jaxmta.mmm.calendar import Calendar
from jaxmta.mmm.data import Channel
from jaxmta.mmm.layout import Layout

Columns = str | Iterable[str] | Mapping[str, str]


def declare(
    spend: Columns, organic: Columns, national: Iterable[str], **paired: Mapping[str, str] | None
) -> tuple[Channel, ...]:
    """The channels, from `mmm.read`'s arguments; `paired` are exposure, reach and frequency."""
    paid, unpaid = _named(spend, "spend"), _named(organic, "organic")
    if not paid:
        raise DataError("spend names no column. Name one for each paid channel.")
    exposure, reach, frequency = (
        _paired(option, paired[option], paid) for option in ("exposure", "reach", "frequency")
    )
    if odd := sorted(reach.keys() ^ frequency.keys()):
        raise DataError(f"channel {odd[0]!r} needs both a reach and a frequency. Name a column for it in each.")
    if both := sorted(reach.keys() & exposure.keys()):
        raise DataError(f"channel {both[0]!r} has both an exposure and a reach. Leave its exposure out.")
    if unknown := [name for name in national if name not in paid | unpaid]:
        raise DataError(f"national names {unknown[0]!r}, which is not a channel. Use one of {[*paid, *unpaid]}.")
    driver = exposure | reach
    return (
        *(Channel(name, cost, driver.get(name), frequency.get(name), name in national) for name, cost in paid.items()),
        *(Channel(name, None, column, None, name in national) for name, column in unpaid.items()),
    )


def amounts(layout: Layout, channel: Channel, column: str | None, size: np.ndarray) -> np.ndarray:
    """Spend or exposure in each row. Geos share a national channel's by their size."""
    if column is None:
        return np.zeros(len(layout.table))
    values = layout.table.numbers(column, minimum=0)
    if not channel.national:
        return values
    layout.check_national(column, values)
    return values * (size / size.sum())[layout.geos]


def frequencies(table: tables.Table, channel: Channel, reach: np.ndarray) -> np.ndarray:
    """The frequency in each row, or NaN where nobody was reached."""
    assert channel.frequency is not None
    values = table.numbers(channel.frequency, empty=0, minimum=0)
    remedy = "Give the impressions for each person reached."  # an estimated reach can put that a little under 1
    table.refuse((reach > 0) & (values == 0), channel.frequency, "is empty or 0 beside a reach", remedy)
    return np.where(reach > 0, values, np.nan)


def refuse_undeclared_national(layout: Layout, channels: Iterable[Channel]) -> None:
    """A national total repeated in every geo would count once for each, and divide ROAS by their number."""
    table = layout.table
    if same := [c.name for c in channels if c.spend is not None and layout.is_national(table.numbers(c.spend)).all()]:
        raise DataError(
            f"the spend of {listed(same)} in {table.name} is the same in every geo. For national totals, pass "
            f"national={same}, leaving out any channel on which each geo really spent that much."
        )


def unmatched(channels: Iterable[Channel], spend: np.ndarray, media: np.ndarray, calendar: Calendar) -> Iterator[str]:
    """Messages about spend that bought no exposure, which lowers ROAS, and the reverse, which raises it."""
    for place, channel in enumerate(channels):
        if channel.spend is None:
            continue
        cost, shown = spend[..., place], media[..., place]
        for present, absent, what in [
            (cost, shown, "spend with no exposure"),
            (shown, cost, "exposure with no spend"),
        ]:
            found = np.where(absent == 0, present, 0).sum(axis=1)
            if len(periods := np.flatnonzero(found)):
                dates = listed(periods, calendar.label, 5)
                yield (
                    f"channel {channel.name!r} has {found.sum():,.2f} of {what}, in {len(periods)} periods "
                    f"({dates}). Its effect follows the exposure, and its ROAS counts all the spend."
                )


def _named(columns: Columns, option: str) -> dict[str, str]:
    names = tables.names(columns, option)
    return dict(columns) if isinstance(columns, Mapping) else dict(zip(names, names, strict=True))


def _paired(option: str, columns: Mapping[str, str] | None, paid: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(columns, Mapping | None):
        raise DataError(f"{option} must pair channels with columns, such as {{{next(iter(paid))!r}: 'views'}}.")
    if unknown := [name for name in columns or () if name not in paid]:
        raise DataError(f"{option} names {unknown[0]!r}, which is not a paid channel. Use one of {list(paid)}.")
    return dict(columns or {})
