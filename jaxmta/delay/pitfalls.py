"""Signs that a log does not hold all the conversions that it seems to."""

import numpy as np

from jaxmta.delay import kaplan_meier
from jaxmta.delay.clicks import Clicks
from jaxmta.errors import warn
from jaxmta.tables import DAY, Times

FAR = 3650 * DAY  # a stamp this far from the log, such as 1970 or 9999, stands for "never"

_ENOUGH = 30  # conversions, to tell a pattern from chance
_MISSING = 15  # conversions that should be there; chance hides so many once in three million logs


def check(clicks: Clicks, clicked: Times, bought: Times) -> tuple[str, ...]:
    """Warn of each sign, and return the warnings. The times are those of the whole source, past `as_of` too."""
    if clicks.counts["converted"] < _ENOUGH:
        return ()
    latest = bought.microseconds.max(where=bought.known & (bought.microseconds < clicks.end + FAR), initial=-FAR)
    found = _no_pending(clicks), _opening(clicks), _ending(clicks, max(latest, clicked.microseconds.max()))
    messages = tuple(message for message in (*found, _hidden_window(clicks)) if message)
    warn(*messages)
    return messages


def _no_pending(clicks: Clicks) -> str | None:
    """A log of conversions alone, as an inner join of clicks and sales gives."""
    if clicks.counts["pending"]:
        return None
    return (
        f"all {clicks.counts['clicks']:,} clicks have converted, so every rate comes out at 100%. "
        "Add the clicks that have not."
    )


def _opening(clicks: Clicks) -> str | None:
    """Clicks from before conversions were recorded, which pass for failures.

    The later clicks say how many conversions should have come before the first one did.
    """
    first = clicks.bought[clicks.converted].min()
    before = clicks.clicked < first
    if clicks.weight @ before < _MISSING or before.all():
        return None
    waits = clicks.stamps.age(clicks.clicked[before], first)
    later = clicks.weight * ~before
    quick = clicks.converted & (clicks.time <= waits.max())
    if (clicks.weight @ before) * (later @ quick) < _MISSING / 2 * later.sum():
        return None  # a rough count, which spares most logs the sorting
    missing = clicks.weight[before] @ kaplan_meier.estimate(clicks, waits, ~before).converted
    if missing < max(_MISSING, 0.002 * clicks.counts["converted"]):
        return None
    return (
        f"no conversion comes in the log's first {waits.max():,.1f} days, where later clicks suggest about "
        f"{missing:,.0f}. Probably they were not recorded yet, and then rates come out too low and delays too long. "
        "Leave out the clicks from before the recording began."
    )


def _ending(clicks: Clicks, latest: int) -> str | None:
    """An `as_of` later than the export, which would pass young clicks off as old failures.

    Conversions die away over several mean delays, so a log in which they stop dead has been cut.
    """
    done = clicks.converted
    span = _last_stretch(clicks.bought[done] / DAY, clicks.weight[done]) + clicks.stamps.step
    silence = (clicks.end - latest) / DAY
    if span > np.average(clicks.time[done], weights=clicks.weight[done]) / 2 or silence < 1.5 + 2 * span:
        return None
    return (
        f"the log stops dead {silence:,.1f} days before as_of. If it was exported then, its last "
        "clicks pass for failures and rates come out too low. Set as_of to the time of the export."
    )


def _hidden_window(clicks: Clicks) -> str | None:
    """Delays that stop dead, though many clicks have been watched for longer."""
    done = clicks.converted
    delays = clicks.time[done] if clicks.bounds is None else clicks.bounds[done, 1]
    longest, span = delays.max(), _last_stretch(delays, clicks.weight[done]) + clicks.stamps.step
    if longest >= 0.8 * (clicks.stamps.cutoff or np.inf) or span > longest / 5 or longest < 0.9:
        return None
    if clicks.weight @ (clicks.age > longest + 2 * span) < clicks.weight @ (clicks.age > longest - span) / 3:
        return None
    return (
        f"delays stop dead at {longest:,.3g} days, though many clicks are older. If the platform has an attribution "
        f"window, pass it, such as window='{np.ceil(longest - 1e-9):.0f}d', or too many conversions are expected."
    )


def _last_stretch(values: np.ndarray, weight: np.ndarray) -> float:
    """How far the largest values spread, taking just enough of them."""
    order = np.argsort(-values)
    last = min(int(np.searchsorted(np.cumsum(weight[order]), _ENOUGH)), len(order) - 1)
    return values[order[0]] - values[order[last]]
