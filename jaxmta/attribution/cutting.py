"""Cutting some users' events into journeys."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta import tables
from jaxmta.attribution.event_tables import JOURNEY, TOUCH
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.rows import Clock, Columns, Rows, Timeline, Weights, with_user
from jaxmta.attribution.shards import keys
from jaxmta.numbering import in_order, stable_order


class Cuts(NamedTuple):
    """Where journeys end, and how far back they reach, in microseconds.

    Attributes:
        lookback: older touches than this at their journey's end are left out.
        gap: a longer silence than this ends a journey.
        days_end: whether conversions have only a date, and so follow all of that day's touches.
    """

    lookback: int | None
    gap: int | None
    days_end: bool


class Habits(NamedTuple):
    """What shows that a log is misread.

    Attributes:
        with_both_kinds: how often a user's row of one kind, conversion or not, follows one of the other.
        converting_twice_running: the users who do.
        busiest: the most events that one user has, and that user.
    """

    with_both_kinds: int
    converting_twice_running: int
    busiest: tuple[int, object]

    def joined(self, other: "Habits") -> "Habits":
        return Habits(
            self.with_both_kinds + other.with_both_kinds,
            self.converting_twice_running + other.converting_twice_running,
            max(self.busiest, other.busiest, key=lambda busiest: busiest[0]),
        )


def cut(events: pl.DataFrame, cuts: Cuts, clock: Clock) -> tuple[Rows, Counter[str], Habits]:
    """The journeys of one of `EventTable`'s frames, counts for the summary, and its users' habits."""
    order, same_user, time, converted = _by_user_and_time(events, cuts.days_end)
    channel = events["channel"].to_numpy().take(order)
    continues = same_user & ~converted[:-1]
    if cuts.gap is not None:
        continues &= np.diff(time) <= cuts.gap
    last = np.flatnonzero(np.append(~continues, True)[: len(order)])
    whole = Paths(channel, np.diff(last, prepend=-1))
    age, touches = whole.spread(time[last]) - time, channel >= 0
    kept = touches if cuts.lookback is None else touches & (age <= cuts.lookback)
    paths, ended = whole.keep(kept), converted[last]
    ties_next = same_user & (time[1:] == time[:-1])
    counts = Counter(
        users=len(order) - int(np.count_nonzero(same_user)),
        duplicate_rows=_duplicates(events, order, ties_next),
        simultaneous_conversions=int(np.count_nonzero(ties_next & converted[:-1])),
        touches_before_lookback=int(np.count_nonzero(touches) - len(paths.channel)),
        conversions_touched_by_own_row_alone=int((ended & kept[last] & (paths.lengths == 1)).sum()),
    )
    closing = order[last]
    value = events["value"].to_numpy().take(closing) if "value" in events else np.zeros(len(last))
    rows = Rows(
        paths,
        Weights(ended.astype(float), (~ended).astype(float), np.where(ended & (value > 0), value, 0)),
        with_user(events["user"].gather(closing), _kept(events, JOURNEY, closing)),
        Timeline(time[last], age[kept], _kept(events, TOUCH, order, kept), clock),
    )
    return rows, counts, _habits(events["user"], order, same_user, converted)


def _habits(users: pl.Series, order: np.ndarray, same_user: np.ndarray, converted: np.ndarray) -> Habits:
    changes, twice = same_user & (converted[1:] != converted[:-1]), same_user & converted[1:] & converted[:-1]
    last = np.append(np.flatnonzero(~same_user), len(order) - 1)
    events = np.diff(last, prepend=-1)
    busiest = int(events.max()), users[int(order[last[events.argmax()]])] if len(order) else None
    return Habits(int(np.count_nonzero(changes)), users.gather(order[1:][twice]).n_unique(), busiest)


def _by_user_and_time(events: pl.DataFrame, days_end: bool) -> tuple[np.ndarray, ...]:
    """The rows in order, whether each has the next one's user, their times, and whether they are conversions.

    In a tie conversions come last, then the rows' own order decides. Most logs come in order of time, so only
    the users whose rows do not are sorted again.
    """
    order, key = in_order(keys(events["user"]))
    time, converted = events["time"].to_numpy().take(order), events["converted"].to_numpy().view(bool).take(order)
    same_user, moment = key[1:] == key[:-1], 2 * time + converted * (2 * tables.DAY - 1 if days_end else 1)
    if (early := same_user & (moment[1:] < moment[:-1])).any():
        user = np.cumulative_sum(~same_user, include_initial=True)
        rows = np.flatnonzero(np.isin(user, user[1:][early], kind="table"))
        by_time = rows.take(stable_order(moment.take(rows) - moment.min()))
        right = by_time.take(stable_order(user.take(by_time)))
        for column in (order, time, converted):
            column[rows] = column.take(right)
    return order, same_user, time, converted


def _kept(events: pl.DataFrame, prefix: str, rows: np.ndarray, among: np.ndarray | slice = slice(None)) -> Columns:
    names = [name for name in events.columns if name.startswith(prefix)]
    return {name.removeprefix(prefix): events[name].gather(rows[among]) for name in names}


def _duplicates(events: pl.DataFrame, order: np.ndarray, ties_next: np.ndarray) -> int:
    """The rows that repeat an earlier one. Only rows that tie in user and time can."""
    tied = np.flatnonzero(ties_next)
    rows = events[order[np.union1d(tied, tied + 1)]]
    return rows.height - rows.n_unique() if len(tied) else 0
