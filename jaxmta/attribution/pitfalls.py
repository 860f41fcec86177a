"""Signs, in journeys from any reader, that their channels or values are not what they seem."""

import dataclasses

from jaxmta.attribution.journeys import Journeys
from jaxmta.errors import DataError, warn
from jaxmta.tables.headers import canonical

_MOST_WITHOUT_VALUE = 0.05


def checked(journeys: Journeys) -> Journeys:
    """The journeys with these warnings after their own, all of which are issued."""
    messages = (*journeys.warnings, *look_alikes(journeys.channels), *_empty_values(journeys))
    warn(*messages)
    return dataclasses.replace(journeys, warnings=messages)


def look_alikes(channels: tuple[str, ...]) -> list[str]:
    """A message if two names differ only in letter case, spacing or a closing full stop."""
    spellings: dict[str, list[str]] = {}
    for name in channels:
        spellings.setdefault(canonical(name).rstrip("."), []).append(name)
    if not (twins := [names for names in spellings.values() if len(names) > 1]):
        return []
    others = f", and so are {len(twins) - 1:,} more such groups" * (len(twins) > 1)
    return [
        f"{twins[0][0]!r} and {twins[0][1]!r} are spelled almost alike, but are counted as two channels{others}. "
        "If they are one, correct the names, or merge them with group_channels(journeys, str.lower) or a dict."
    ]


def _empty_values(journeys: Journeys) -> list[str]:
    empty, sold = journeys.summary.get("conversions_without_value", 0), journeys.summary["conversions"]
    if not journeys.has_value or empty <= _MOST_WITHOUT_VALUE * sold:
        return []
    if empty >= round(sold):
        raise DataError("the column of values is empty for every conversion. Name another as `value`, or none.")
    return [
        f"{empty:,} of the {sold:,.0f} conversions have an empty value, which counts as 0, so value and ROAS may "
        "come out too low. Fill in their values, with 0 where that is right."
    ]
