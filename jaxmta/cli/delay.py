"""`jaxmta delay`."""

import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import jaxmta
from jaxmta.cli import options
from jaxmta.cli.commands import PATH, Command, Results
from jaxmta.cli.options import Given, column, columns, option, switch

_PERIODS = click.Choice(["day", "week", "month", "all"])
_OPTIONS = [
    option("--as-of", "TIME", "Up to when conversions are known, usually the time of the export."),
    column("--click-time", "When the click happened."),
    column("--conversion-time", "When it converted; empty if it has not."),
    columns("--categorical", "A feature of labels or ids."),
    columns("--numeric", "A feature of numbers."),
    option("--crosses --cross", "COLUMN COLUMN", "A feature of pairs. Repeat it for each.", nargs=2, multiple=True),
    column("--cost", "What the clicks cost, for the CPA."),
    option("--window", "LENGTH", "The platform's attribution window, such as 30d."),
    option("--early-conversions", "WHAT", "For a conversion before its click: error (the default) or drop."),
    option("--conversion-table", "FILE", "A second file, which holds the conversions.", PATH),
    column("--click-id", "Two tables: the id that joins them."),
    column("--conversion-click-id", "Two tables: that id's name among the conversions, if it has another."),
    column("--date", "Counts: the click's day, in both files."),
    column("--clicks", "Counts: how many clicks."),
    column("--conversions", "Counts: how many conversions, in the second file."),
    column("--lag", "Counts: the days to them, or a bucket's name. Twice, a bucket's start and end.", multiple=True),
    switch("--criteo", "The file is in the format of Criteo's conversion logs."),
    columns("--by", "Split the nowcast by it."),
    option("--period", "NAME", "Of the nowcast's rows: day (the default), week, month or all.", _PERIODS),
    option("--until", "TIME", "Count conversions up to this time; by default, in the end."),
    option("--distribution", "NAME", "exponential, weibull, mixture, piecewise or staged; chosen by default."),
    option("--penalty", "X", "On the features' weights; tuned by default.", float),
    option("--max-steps", "N", "Of the final fit; 5000 by default.", int),
    *options.VOCABULARY,
    options.KEY,
    options.DATE_FORMAT,
    options.TIME_UNIT,
    *options.OPENING,
]
_FILES = ("report.html", "nowcast.csv", "curve.csv", "coefficients.csv", "fit.npz")


@click.command("delay", cls=Command, files=_FILES, params=[options.FILES, *_OPTIONS])
def command(files: tuple[Path, ...], **flags: Any) -> Results:
    """How many of these clicks will still convert?

    \b
    FILES hold a row a click, or counts of clicks by day:
      jaxmta delay clicks.csv --as-of 2024-03-01 --click-time clicked --conversion-time bought
      jaxmta delay clicks.csv --as-of 2024-03-01 --click-time clicked --conversion-time bought \\
        --conversion-table orders.csv --click-id gclid
      jaxmta delay days.csv --as-of 2024-03-01 --date day --clicks clicks \\
        --conversion-table lags.csv --conversions sales --lag lag
    """
    delay, given = jaxmta.delay, Given(flags)
    if given.get("period") == "all":
        given["period"] = None
    what, read = _reader(files, given)
    fitting, nowcasting = given.bind(delay.fit, what), given.bind(delay.nowcast, what)
    given.finish(what)
    fit = fitting(clicks := read())
    with warnings.catch_warnings(record=True) as doubts:  # of its groups, which the fit does not hold
        nowcast = nowcasting(fit, clicks)
    for doubt in doubts:
        warnings.warn(doubt.message, stacklevel=1)
    tables = {
        "nowcast.csv": nowcast,
        "curve.csv": delay.curve(fit, clicks),
        "coefficients.csv": delay.coefficients(fit),
    }
    page = jaxmta.report.html(fit, data=clicks, warnings=[str(doubt.message) for doubt in doubts])
    shown = [str(fit).partition("\n")[0], "The nowcast ends:", nowcast.tail(7)]
    return Results({"report.html": page, **tables, "fit.npz": fit}, shown)


def _reader(files: tuple[Path, ...], given: Given) -> tuple[str, Callable[[], Any]]:
    """The kind of log that the flags describe, and what reads it."""
    delay, source = jaxmta.delay, given.source(files)
    if given.pop("criteo", False):
        given.refuse_opening("--criteo")
        if len(files) > 1:
            raise click.UsageError("--criteo takes one file.")
        return "Criteo's logs", functools.partial(given.bind(delay.read_criteo, "--criteo"), files[0])
    given.as_source("conversion_table")
    if given.keys() & {"date", "clicks", "conversions", "lag"}:
        if "conversion_table" not in given:
            raise click.UsageError("a table of counts needs --conversion-table, with the conversions by day and lag.")
        read = given.bind(delay.read_counts, "a table of counts")
        return "a table of counts", functools.partial(read, source, given.pop("conversion_table"))
    given.rename("conversion_table", "conversions")
    given.pair("click_id", "conversion_click_id")
    read = given.bind(delay.read, "a click log")
    return "a click log", functools.partial(read, source, groups=given.get("by", ()))
