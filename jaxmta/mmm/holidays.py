"""Which periods hold each holiday."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxmta.errors import DataError
from jaxmta.mmm.calendar import Calendar

MOST_HOLIDAYS = 100
YEARS_AHEAD = 10
OFFSETS = (-1, 0, 1)  # the periods on either side catch a lead-up, a lull, and weeks that are dated by their end


def locate(choice: str | Mapping[str, Sequence[Any]] | None, calendar: Calendar, periods: int) -> dict[str, np.ndarray]:
    """The period of each day of each holiday that the data meets, those of later years included."""
    if choice is None:
        return {}
    if isinstance(choice, str):
        days = _of_country(choice, calendar, periods)
    else:
        days = {name: [calendar.date_of(day, "holidays") for day in dates] for name, dates in choice.items()}
    found = {name: calendar.holding(np.unique(np.array(dates, "datetime64[D]"))) for name, dates in days.items()}
    met = {name: places for name, places in found.items() if ((places >= 0) & (places < periods)).any()}
    if not isinstance(choice, str) and (unmet := [name for name in found if name not in met]):
        span = f"{calendar.label(0)} to {calendar.label(periods - 1)}"
        raise DataError(f"holiday {unmet[0]!r} has no date from {span}, so its effect is unknown. Add its past dates.")
    if len(met) > MOST_HOLIDAYS:
        raise DataError(f"holidays has {len(met)} names, over the limit of {MOST_HOLIDAYS}. Group them.")
    return met


def basis(holidays: Mapping[str, np.ndarray], periods: np.ndarray) -> np.ndarray:
    """[period, holiday x offset]: whether the holiday falls in the next period, in this one, or in the last."""
    columns = [np.isin(periods, places + offset) for places in holidays.values() for offset in OFFSETS]
    return np.array(columns, float).reshape(-1, len(periods)).T


def labels(holidays: Mapping[str, np.ndarray]) -> list[str]:
    """The names of the basis's columns."""
    return [f"{name} {offset:+}" if offset else name for name in holidays for offset in OFFSETS]


def _of_country(code: str, calendar: Calendar, periods: int) -> dict[str, list[Any]]:
    import holidays

    if calendar.time_unit is not None:
        raise DataError("a country's holidays need dates, and these periods are numbers. Give {name: periods}.")
    country, _, region = code.upper().partition("-")
    years = range(calendar.first.year - 1, calendar.dates(periods).item().year + YEARS_AHEAD + 1)
    try:
        known = holidays.country_holidays(country, region or None, years, observed=False, language="en_US")
    except NotImplementedError:
        raise DataError(f"holidays={code!r} is not known. Use an ISO 3166 code, such as 'US' or 'DE-BY'.") from None
    days = defaultdict(list)
    for day in sorted(known):
        for name in known.get_list(day):
            days[name].append(day)
    return days
