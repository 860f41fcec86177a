"""Journeys from an event log, whose row is one touch or one conversion."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Unpack

from jaxmta import progress, tables, threads
from jaxmta.attribution import pitfalls
from jaxmta.attribution.cutting import Cuts, Habits, cut
from jaxmta.attribution.event_tables import EventTable, Layout
from jaxmta.attribution.journeys import Journeys, assemble
from jaxmta.attribution.rows import Clock, Rows, concatenate
from jaxmta.attribution.shards import Shards
from jaxmta.errors import DataError

_ENOUGH_USERS = 10


def read_events(
    source: tables.Source,
    *,
    user: str | tuple[str, str],
    time: str | tuple[str, str],
    channel: str | Sequence[str],
    conversion: str | tuple[str, object] | None = None,
    value: str | None = None,
    conversion_table: tables.Source = None,
    lookback: tables.Duration | None = None,
    gap: tables.Duration | None = None,
    conversion_is_touch: bool = True,
    touch_columns: str | Sequence[str] = (),
    journey_columns: str | Sequence[str] = (),
    time_unit: str | None = None,
    date_format: str | None = None,
    **options: Unpack[tables.Options],
) -> Journeys:
    """Read a log with a row an event, in any order and of any size.

    Each user's events are put in order of time; in a tie conversions come last, then the rows' order decides.
    A conversion ends a journey, and the touches after a user's last one are a journey that did not convert.

    Args:
        source: a file, a pattern of files, or a frame.
        user: the column of user ids; or a pair, if it has another name in `conversion_table`.
        time: the column of times; or such a pair.
        channel: the column of channels, which may be empty on a conversion; or several, such as a source and a
            medium, which are joined as `google / cpc`.
        conversion: a column of yes and no, or a column and the value that marks a conversion, as in
            `("event", "purchase")`. Without it or a `conversion_table`, the journeys are only for `predict`.
        value: the column with each conversion's value.
        conversion_table: a second source, with a row a conversion. `value`, `journey_columns` and any
            `conversion` then name its columns, and `source` holds only touches.
        lookback: touches longer than this before their journey's end are left out, as in `"30d"`.
        gap: a longer silence than this ends a journey without a conversion, and the next event starts another.
        conversion_is_touch: whether a conversion's row is also a touch by the channel that it names.
        touch_columns: columns to carry into `by_touch`, such as a campaign.
        journey_columns: columns to carry from a journey's last row into `by_journey`, such as an order's id.
        time_unit: the unit of times that are numbers, such as `"s"`.
        date_format: how times are written, such as `"%d/%m/%Y %H:%M"`, if the column leaves it open.
        **options: `sheet`, `encoding` and `decimal`, as for every reader.
    """
    sources = [source] if conversion_table is None else [source, conversion_table]
    users, times = _for_each(user, "user", len(sources)), _for_each(time, "time", len(sources))
    reach = [
        None if length is None else tables.duration(length, option, time_unit)
        for option, length in (("lookback", lookback), ("gap", gap))
    ]
    touches = Layout(users[0], times[0], tables.names(channel, "channel"), tables.names(touch_columns, "touch_columns"))
    if not touches.channel:
        raise DataError(f"channel={channel!r} names no column. Name the column of channels.")
    kept = tables.names(journey_columns, "journey_columns")
    sales = Layout(users[-1], times[-1], (), (), *_conversion_column(conversion), value, kept)
    if conversion_table is None:
        layouts = [sales._replace(channel=touches.channel, touch_columns=touches.touch_columns)]
    else:
        layouts = [touches, sales]
    logs = [EventTable(*each, time_unit, date_format, **options) for each in zip(sources, layouts, strict=True)]
    rows, counts, habits = _rows(logs, conversion_is_touch, *reach)
    messages = (*_crowds(habits, counts, users[0]), *_items(rows, counts))
    messages += (*_flagged_by_user(rows, habits, logs), *_mismatches(rows, logs))
    return pitfalls.checked(assemble(list(logs[0].names), rows, counts, has_value=value is not None, warnings=messages))


def _for_each(names: object, option: str, sources: int) -> Sequence[str]:
    match names:
        case str():
            return [names] * sources
        case [str(first), str(second)] if sources == 2:
            return [first, second]
    raise DataError(f"{option}={names!r} must be a column, or with a conversion_table a pair of them.")


def _conversion_column(conversion: object) -> tuple[str | None, str | None]:
    match conversion:
        case None | str():
            return conversion, None
        case [str(column), str() | int() as label] if str(label).strip():
            return column, str(label).strip()
    raise DataError(f"conversion={conversion!r} must be a column, or a pair such as ('event', 'purchase').")


def _rows(
    logs: Sequence[EventTable], conversion_is_touch: bool, lookback: int | None, gap: int | None
) -> tuple[Rows, Counter[str], Habits]:
    """Deal the events by user, and cut each shard of users into journeys."""
    text_ids = any(log.text_ids for log in logs)
    counts: Counter[str] = Counter()
    habits: list[Habits] = []
    with Shards() as shards:
        with progress.bar("Reading", None, "row") as bar:
            for dealt in (dealt for log in logs for dealt in log.frames(text_ids, conversion_is_touch)):
                shards.add(dealt)
                bar.update(len(dealt.frame))
        for log in logs:
            counts.update(log.counts)
        if counts["rows"] == counts["other_rows"]:
            raise DataError("no row names a channel or is a conversion. Check `channel` and `conversion`.")
        cuts = Cuts(lookback, gap, _days_end(logs))
        clock = functools.reduce(Clock.shared_with, (clock for log in logs for clock in log.clocks))

        def parts(numbers: range) -> Iterator[Rows]:
            with progress.bar("Journeys", len(numbers), "shard") as bar:
                for rows, own, seen in threads.stream(lambda shard: cut(shards[shard], cuts, clock), numbers):
                    counts.update(own)
                    habits.append(seen)
                    bar.update()
                    yield rows

        rows = concatenate(parts(shards.finish()), counts["rows"] - counts["other_rows"])
    return rows, counts, functools.reduce(Habits.joined, habits)


def _days_end(logs: Sequence[EventTable]) -> bool:
    return logs[-1].dates_only and not logs[0].dates_only


def _crowds(habits: Habits, counts: Counter[str], column: str) -> Iterator[str]:
    """A message if one id has a hundred times the others' events, and enough of the log to move its credit."""
    (events, user), total = habits.busiest, counts["rows"] - counts["other_rows"]
    if counts["users"] > _ENOUGH_USERS and events > max(100 * (total - events) / (counts["users"] - 1), total / 100):
        yield (
            f"user {user!r} of column {column!r} has {events:,} of the {total:,} events. If that id stands for unknown "
            "users, give each of its rows an id of its own; if it is a robot or a shared login, remove them."
        )


def _items(rows: Rows, counts: Counter[str]) -> Iterator[str]:
    """A message if orders seem to have a row an item, or to be there twice."""
    tied, sold = counts["simultaneous_conversions"], rows.weights.conversions.sum()
    if tied >= max(_ENOUGH_USERS, sold / 20):
        yield (
            f"{tied:,} of the {sold:,.0f} conversions are at the same time as another by the same user, so they get "
            "none of the touches before it. If they are items of one order, or repeats, make them one row."
        )


def _flagged_by_user(rows: Rows, habits: Habits, logs: Sequence[EventTable]) -> Iterator[str]:
    """A message if no user has both kinds of row, though many convert on several."""
    suspect = len(logs) == 1 and not habits.with_both_kinds and rows.weights.nulls.any()
    if suspect and (users := habits.converting_twice_running) >= _ENOUGH_USERS:
        yield (
            f"column {logs[0].layout.flag!r} marks every row of each user who converts ({users:,} have several), so "
            "every touch counts as a conversion of its own. If it says whether the user converted at all, mark only "
            "each journey's last row."
        )


def _mismatches(rows: Rows, logs: Sequence[EventTable]) -> Iterator[str]:
    """Messages if a table of conversions does not give its times or its users as the touches do."""
    touches, sales = logs[0], logs[-1]
    if _days_end(logs):
        yield (
            f"the conversions' column {sales.layout.time!r} has no time of day, so each conversion is put after all "
            "of that day's touches, even those that followed it. Give the time if you have it."
        )
    elif touches.zoned != sales.zoned:
        yield (
            f"of the touches' {touches.layout.time!r} and the conversions' {sales.layout.time!r}, only one has a "
            "time zone. The other is read as UTC; if it is not, give it its zone."
        )
    sold, touched = rows.weights.conversions.sum(), rows.weights.conversions.sum(where=rows.paths.lengths > 0)
    if len(logs) > 1 and touched < sold / 20:
        yield (
            f"only {touched:,.0f} of the {sold:,.0f} conversions follow a touch. Check that {touches.layout.user!r} "
            f"and {sales.layout.user!r} hold the same kind of id, and that the tables cover the same dates."
        )
