"""`jaxmta attribute`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import jaxmta
from jaxmta.cli import options
from jaxmta.cli.commands import PATH, Command, Results
from jaxmta.cli.options import Given, column, columns, option, switch

_RULES = ("first_touch", "last_touch", "linear", "position_based", "time_decay")
_METHODS = (*_RULES, "markov", "shapley", "probabilistic", "bagged_logistic")
PATHS = [
    column("--path", "Path table: the channels in order, as in 'Search > Email'."),
    option("--separator", "TEXT", "Path table: what stands between two channels; > by default."),
]
_OPTIONS = [
    column("--conversion --conversions", "Yes or no; in a table of paths or users, also a count."),
    column("--value", "The conversions' value."),
    column("--user", "Event log: the user's id."),
    column("--time", "Event log: when the event happened."),
    columns("--channel", "Event log: the channel, or a part of it such as the source or the medium."),
    option("--conversion-label", "TEXT", "Event log: what --conversion holds on a conversion, such as purchase."),
    option("--conversion-table", "FILE", "Event log: a second file, with a row a conversion.", PATH),
    column("--conversion-user", "That file's name for --user, if it has another."),
    column("--conversion-time", "That file's name for --time, if it has another."),
    switch("--conversion-is-no-touch", "Event log: the channel on a conversion's row only repeats the last click."),
    option("--lookback", "LENGTH", "Event log: leave out touches older than this, such as 30d."),
    option("--gap", "LENGTH", "Event log: a longer silence ends a journey."),
    option("--as-of", "TIME", "Event log: it is whole up to then, and open journeys count by their chance."),
    *PATHS,
    column("--nulls", "Table of paths or users: how many journeys did not convert."),
    columns("--touches", "Table of users: a channel's count of touches."),
    option("--cost", "FILE", "A table with the columns channel and cost, for CPA and ROAS.", PATH),
    option("--group-rare", "N", "Keep the N commonest channels, and call the rest Other.", int),
    option("--method", "NAME", f"One of {', '.join(_METHODS)}; by default all that apply.", click.Choice(_METHODS)),
    option("--order", "N", "markov: the touches in a state, or auto; 1 by default.", options.number_or_text(int)),
    option("--half-life", "LENGTH", "time_decay: 7d by default."),
    option("--skip", "CHANNEL", "last_touch: pass over this channel. Repeat it for each.", multiple=True),
    option("--game", "NAME", "shapley: rate (the default), or count if all journeys converted."),
    option("--bags", "N", "bagged_logistic: 1000 by default.", int),
    option("--row-fraction", "SHARE", "bagged_logistic: of the journeys in a bag; 0.5 by default.", float),
    option("--channel-fraction", "SHARE", "bagged_logistic: of the channels in a bag; 0.5 by default.", float),
    option("--penalty", "X", "bagged_logistic: the ridge; 1 by default.", float),
    option("--resamples", "N", "For the intervals; 200 by default, and 0 for none.", int),
    switch("--by-journey", "With --method: also write the credit for each conversion."),
    columns("--journey-columns --keep", "Carry it into that table, such as an order's id."),
    options.KEY,
    options.DATE_FORMAT,
    options.TIME_UNIT,
    *options.OPENING,
]
_FILES = ("report.html", "credit.csv", "shares.csv", "by_journey.csv", "fit.npz")


@click.command("attribute", cls=Command, files=_FILES, params=[options.FILES, *_OPTIONS])
def command(files: tuple[Path, ...], method: str | None = None, by_journey: bool = False, **flags: Any) -> Results:
    """Which channels earned these conversions?

    \b
    FILES hold an event log, a path table or a row a user:
      jaxmta attribute events.csv --user id --time time --channel channel --conversion bought
      jaxmta attribute paths.csv --path path --conversions sales --nulls lost
      jaxmta attribute users.csv --touches Search --touches Email --conversions bought
    """
    if (by_journey and method is None) or ("journey_columns" in flags and not by_journey):
        raise click.UsageError("--keep needs --by-journey, and --by-journey needs --method.")
    attribution, given = jaxmta.attribution, Given(flags)
    given.as_source("cost")
    what, read = _reader(given)
    compare, keep = given.bind(attribution.compare, what), given.pop("group_rare", None)
    methods = None if method is None else {method: given.bind(getattr(attribution, method), method)}
    given.finish(f"{what} with --method {method}" if method else f"{what} without --method")
    journeys = read(given.source(files))
    journeys = journeys if keep is None else attribution.group_rare(journeys, keep)
    comparison = compare(journeys, methods=methods)
    result = comparison if method is None else comparison.credits[method]
    tables = {"credit.csv": comparison.details(), "shares.csv": comparison.table("share")}
    if by_journey:
        tables["by_journey.csv"] = attribution.by_journey(result, journeys)
    page = jaxmta.report.html(comparison if "cost" in flags else result, data=journeys)
    shown = ["Conversions by channel:", comparison.table()]
    shown += [f"Left out: {', '.join(comparison.skipped)}. The report says why."] * bool(comparison.skipped)
    return Results({"report.html": page, **tables, "fit.npz": result}, shown)


def _reader(given: Given) -> tuple[str, Callable[..., Any]]:
    """The kind of table that the flags describe, and what reads it."""
    if not given.keys() & {"conversion", "conversion_table"}:
        raise click.UsageError("name the column of conversions with --conversion.")
    if not given.keys() & {"path", "touches"}:
        return "an event log", _events(given)
    given.rename("conversion", "conversions")
    if "path" in given:
        return "a path table", given.bind(jaxmta.attribution.read_paths, "a path table")
    given.rename("touches", "channels")
    return "a table of users", given.bind(jaxmta.attribution.read_users, "a table of users")


def _events(given: Given) -> Callable[..., Any]:
    given.as_source("conversion_table")
    given.pair("conversion", "conversion_label")
    if "conversion_table" in given:
        given.pair("user", "conversion_user")
        given.pair("time", "conversion_time")
    read = given.bind(jaxmta.attribution.read_events, "without --path or --touches, the file is an event log, which")
    read = functools.partial(read, conversion_is_touch=not given.pop("conversion_is_no_touch", False))
    if "as_of" not in given:
        return read
    complete = functools.partial(jaxmta.combine.complete_journeys, as_of=given.pop("as_of"), key=given.get("key", 0))
    return lambda source: complete(read(source))
