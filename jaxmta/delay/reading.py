"""Reading a log with one row a click."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Literal, NamedTuple, Unpack

import numpy as np

from jaxmta import features, tables
from jaxmta.delay import joining, pitfalls
from jaxmta.delay.clicks import Clicks
from jaxmta.delay.timing import FollowUp, Moment, Stamps, follow_up
from jaxmta.errors import DataError, check_choice
from jaxmta.features.fields import Names
from jaxmta.tables import criteo

Early = Literal["error", "drop"]

MAX_FEATURES = 1_000
MAX_CELLS = 4_000_000_000  # clicks x features, in one process


class _Roles(NamedTuple):
    """What to take from the table of clicks, besides its times."""

    fields: features.Fields
    groups: tuple[str, ...] = ()
    cost: str | None = None


def read(
    source: tables.Source,
    *,
    click_time: str,
    conversion_time: str,
    as_of: Moment,
    categorical: Names = (),
    numeric: Names = (),
    crosses: Sequence[Sequence[str]] = (),
    groups: Names = (),
    cost: str | None = None,
    window: tables.Duration | None = None,
    conversions: tables.Source | None = None,
    click_id: str | tuple[str, str] | None = None,
    early_conversions: Early = "error",
    time_unit: str | None = None,
    date_format: str | None = None,
    **options: Unpack[tables.Options],
) -> Clicks:
    """Read a log with one row a click.

    Args:
        conversion_time: the column that is empty for a click with no conversion so far.
        as_of: up to when conversions are known: a time, or a date, which includes that whole day.
            A later conversion counts as not seen yet, and a later click is left out.
        crosses: groups of columns whose combinations are features, such as `[("campaign", "device")]`.
        groups: columns that are not features, by which to split results. The categorical ones serve already.
        cost: the column of what each click cost.
        window: the platform's attribution window, such as `"30d"`. A conversion with a longer delay is none.
        conversions: a second source, which holds `conversion_time`, with one row a conversion.
        click_id: the column that joins the two, or its names among the clicks and among the conversions.
        early_conversions: what to do with a row whose conversion comes before its click.
        time_unit: the unit of times that are given as numbers.
    """
    joined = conversions is not None
    if joined == (click_id is None):
        raise DataError("conversions and click_id go together. Pass both for two tables, and neither for one.")
    own = [click_time] if joined else tables.names([click_time, conversion_time], "click_time with conversion_time")
    fields = features.declare(categorical=categorical, crosses=crosses, numeric=numeric, labels=own[1:])
    if len(fields.names) > MAX_FEATURES:
        raise DataError(f"delay takes up to {MAX_FEATURES:,} features, not {len(fields.names):,}. Keep the strongest.")
    roles = _Roles(fields, tables.names(groups, "groups"), cost)
    label = conversion_time if conversion_time != click_time else None
    stamps = Stamps(click_time, label, time_unit, date_format).with_window(window)
    moment, ids = stamps.moment(as_of, "as_of"), joining.id_names(click_id)
    wanted = [*own, *ids[:1], *fields.columns, *roles.groups, *tables.names(cost, "cost")]
    table = tables.read(source, dict.fromkeys(wanted), **options)
    if joined:
        sales = tables.read(conversions, dict.fromkeys([ids[1], conversion_time]), **options)
        found = joining.two_tables(table, sales, ids, conversion_time, stamps)
    else:
        found = joining.one_table(table, conversion_time, stamps)
    return _assemble(table, found, moment, stamps, roles, early_conversions)


def read_criteo(
    path: str | os.PathLike[str], *, as_of: float | None = None, early_conversions: Early = "error"
) -> Clicks:
    """Read Criteo's conversion logs (Chapelle 2014), whose attribution window is 30 days.

    The features are named `integer_1` to `integer_8` and `categorical_1` to `categorical_9`.

    Args:
        as_of: in the file's own seconds; by default its last stamp.
    """
    table = criteo.read(path)
    stamps = Stamps("click_time", "conversion_time", "s", None).with_window("30d")
    found = joining.one_table(table, "conversion_time", stamps)
    last = max(found.clicked.microseconds.max(), found.bought.microseconds.max()) / 1e6
    roles = _Roles(features.declare(categorical=criteo.CATEGORICAL, numeric=criteo.INTEGER))
    moment = stamps.moment(last if as_of is None else as_of, "as_of")
    return _assemble(table, found, moment, stamps, roles, early_conversions)


def checked_follow_up(found: joining.Joined, as_of: tables.Times | int, stamps: Stamps, early: Early) -> FollowUp:
    """`follow_up`, refusing conversions that come before their clicks."""
    check_choice("early_conversions", early, ("error", "drop"))
    seen = follow_up(found.clicked, found.bought, as_of, stamps)
    stand_in = found.bought.known & (found.bought.microseconds < found.clicked.microseconds.min() - pitfalls.FAR)
    remedy = "If that stands for no conversion, empty the cell: dropping those rows would inflate the rate."
    found.refuse(stand_in & (stand_in.sum() > 1), "is years before the first click", remedy)
    if early == "error":
        remedy = "Check the columns' time zones, or pass early_conversions='drop' to leave such rows out."
        found.refuse(seen.early & ~seen.late, f"is before {stamps.click_time!r}", remedy)
    return seen


def _assemble(
    table: tables.Table, found: joining.Joined, as_of: tables.Times, stamps: Stamps, roles: _Roles, early: Early
) -> Clicks:
    if len(table) * len(roles.fields.names) > MAX_CELLS:
        raise DataError(
            f"{len(table):,} clicks times {len(roles.fields.names):,} features is over the {MAX_CELLS:,} that one "
            "process takes. Sample the clicks, or let several processes read their own files and fit with mesh=."
        )
    seen = checked_follow_up(found, as_of, stamps, early)
    if (seen.late | seen.early).all():
        raise DataError(
            f"no click of {table.name} is left: each comes after as_of, or after its own conversion. "
            f"Check as_of, {stamps.click_time!r} and {found.column!r}."
        )
    columns = features.read(table, roles.fields)
    leaks = features.check_leaks(table, columns, found.column, found.bought.known)
    extra = features.read(table, features.Fields(roles.groups))
    groups = zip((*roles.groups, *roles.fields.categorical), (*extra.categories, *columns.categories), strict=False)
    cost = None if roles.cost is None else table.numbers(roles.cost, minimum=0)
    clicks = Clicks.of(seen, np.ones(len(table)), columns=columns, groups=dict(groups), cost=cost, bounds=None)
    warnings = (*found.warnings, *leaks, *pitfalls.check(clicks, found.clicked, found.bought))
    return dataclasses.replace(clicks, counts=clicks.counts | found.counts, warnings=warnings)
