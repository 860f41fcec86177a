"""Journeys with fewer touches, or with their channels grouped. Each function returns new journeys."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from jaxmta import tables
from jaxmta.attribution import pitfalls
from jaxmta.attribution.journeys import Journeys, check_journeys
from jaxmta.errors import DataError, check_choice, check_count


def merge_repeats(journeys: Journeys) -> Journeys:
    """Make each run of touches by one channel a single touch, the last: `A > A > B > A` becomes `A > B > A`."""
    check_journeys(journeys, "merge_repeats")
    rows = journeys.rows()
    kept = rows.paths.is_last | (rows.paths.channel != np.roll(rows.paths.channel, -1))
    return journeys.rebuilt(journeys.channels, rows.keep(kept), touches_merged=int((~kept).sum()))


def skip_channels(journeys: Journeys, channels: str | Sequence[str]) -> Journeys:
    """Leave out the touches of these channels, such as Direct, except from journeys that have no others."""
    check_journeys(journeys, "skip_channels")
    for name in (skipped := tables.names(channels, "channels")):
        check_choice("channels", name, journeys.channels)
    rows = journeys.rows()
    kept = ~np.isin(journeys.channels, skipped)[rows.paths.channel]
    kept |= rows.paths.spread(rows.paths.reduce(kept) == 0)
    return journeys.rebuilt(journeys.channels, rows.keep(kept), touches_skipped=int((~kept).sum()))


def group_channels(journeys: Journeys, groups: Mapping[str, str] | Callable[[str], str]) -> Journeys:
    """Rename channels, by a function of the name or a dict from old names to new. Those it omits keep theirs."""
    check_journeys(journeys, "group_channels")
    if isinstance(groups, Mapping):
        if not any(name in groups for name in journeys.channels):
            listed = ", ".join(map(repr, journeys.channels[:10]))
            raise DataError(f"none of the keys of groups is a channel. Map old names to new, from: {listed}.")
        names = [groups.get(name, name) for name in journeys.channels]
    elif callable(groups):
        names = [groups(name) for name in journeys.channels]
    else:
        raise DataError(f"groups={groups!r} must be a dict from old names to new, or a function of the name.")
    for old, new in zip(journeys.channels, names, strict=True):
        if not isinstance(new, str) or not new.strip():
            raise DataError(f"groups turns {old!r} into {new!r}. Give every channel a name.")
    grouped = journeys.rebuilt([name.strip() for name in names], journeys.rows())
    before, after = pitfalls.look_alikes(journeys.channels), pitfalls.look_alikes(grouped.channels)
    return dataclasses.replace(grouped, warnings=(*(each for each in journeys.warnings if each not in before), *after))


def group_rare(journeys: Journeys, keep: int, *, into: str = "Other") -> Journeys:
    """Keep the `keep` channels that touch the most journeys, and make the rest one channel named `into`."""
    check_journeys(journeys, "group_rare")
    check_count("keep", keep)
    reach = journeys.paths.members().totals(journeys.weights.journeys, len(journeys.channels))
    common = {journeys.channels[index] for index in np.argsort(-reach, stable=True)[:keep]}
    return group_channels(journeys, lambda name: name if name in common else into)
