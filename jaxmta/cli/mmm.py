"""`jaxmta mmm`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

import jaxmta
from jaxmta.cli import options
from jaxmta.cli.commands import PATH, Command, Results
from jaxmta.cli.options import Given, by_name, column, columns, option, switch

_DATA = [
    column("--date", "The day, week or month of the row.", required=True),
    column("--kpi", "The outcome, in money or in units.", required=True),
    columns("--spend", "A paid channel's spend. The column's name is the channel's."),
    by_name("--channel", "NAME COLUMN", "The same, under a name of your own.", str),
    columns("--controls --control", "Another cause of the KPI, such as a price."),
    by_name("--exposure", "CHANNEL COLUMN", "Impressions or the like, which drive its effect.", str),
    by_name("--reach", "CHANNEL COLUMN", "The people that it reached.", str),
    by_name("--frequency", "CHANNEL COLUMN", "How often it reached them.", str),
    columns("--organic", "Unpaid media."),
    option("--revenue-per-unit", "COLUMN", "Or a number, for a KPI in units.", options.number_or_text(float)),
    column("--geo", "The region of the row."),
    column("--population", "The region's size."),
    option("--national", "CHANNEL", "Its spend is a total, repeated in each geo. Repeat it for each.", multiple=True),
    switch("--no-national", "Spend that is the same in every geo was really spent in each."),
    option("--lift-tests", "FILE", "Experiments: channel, start, end, spend_change, lift, standard_error.", PATH),
]
_MODEL = [
    by_name("--roas", "CHANNEL LOW HIGH", "A range that you are 90% sure of.", float, float),
    by_name("--signs --sign", "CONTROL SIGN", "positive or negative.", str),
    option("--carryover", "NAME", "geometric (the default), delayed or weibull."),
    option("--saturation", "NAME", "knee (the default), hill, logistic, michaelis_menten or power."),
    option("--max-lag", "LENGTH", "How long media acts; 8w by default."),
    option("--trend", "NAME", "smooth (the default), linear, power or none.", lambda name: name.lower()),
    option("--harmonics", "N", "Yearly Fourier terms; 16 by default, or 3 with geos.", int),
    option("--holidays", "COUNTRY", "A code such as US or DE-BY."),
    option("--noise", "NAME", "normal (the default), or student_t where the KPI has outliers."),
]
_SAMPLING = [
    option("--chains", "N", "4 by default.", int),
    option("--warmup", "N", "Steps of tuning a chain; 1000 by default.", int),
    option("--draws", "N", "Kept from each chain; 1000 by default.", int),
    option("--target-acceptance", "X", "Higher is slower and diverges less; 0.9 by default.", float),
    options.KEY,
]
_PRESET = option("--preset", "NAME", "A published model to start from: paper, adstock, hill_adstock or carryover.")
_OPTIONS = [*_DATA, _PRESET, *_MODEL, *_SAMPLING, options.DATE_FORMAT, options.TIME_UNIT, *options.OPENING]
_TABLES = ("roas", "marginal_roas", "contribution_totals", "contributions", "response_curves", "half_lives")
_FILES = ("report.html", *(f"{name}.csv" for name in _TABLES), "roas_by_geo.csv", "checks.csv", "fit.npz")


@click.command("mmm", cls=Command, files=_FILES, params=[options.FILES, *_OPTIONS])
def command(files: tuple[Path, ...], **flags: Any) -> Results:
    """What did each channel return?

    \b
    FILES hold a row a period, or a row a period and geo:
      jaxmta mmm weeks.csv --date week --kpi sales --spend tv --spend search --control price
    """
    mmm, given = jaxmta.mmm, Given(flags)
    given["spend"] = _channels(given)
    if given.pop("no_national", False) and given.setdefault("national", ()):
        raise click.UsageError("--national and --no-national contradict each other.")
    given.as_source("lift_tests")
    model, read = _model(given), given.bind(mmm.read, "mmm")
    fit = mmm.fit(read(given.source(files)), model, **given)
    tables, diagnosis = {f"{name}.csv": getattr(mmm, name)(fit) for name in _TABLES}, mmm.diagnose(fit)
    if fit.data.geos:
        tables["roas_by_geo.csv"] = mmm.roas(fit, by="geo")
    contents = {"report.html": jaxmta.report.html(fit), **tables, "checks.csv": diagnosis.findings, "fit.npz": fit}
    roas = tables["roas.csv"].rename({"mean": "roas"}).select("channel", "spend", "roas", "low", "high", "unit")
    return Results(contents, ["Return on spend, with a 90% interval:", roas, diagnosis.verdict])


def _channels(given: Given) -> dict[str, str]:
    pairs = [*((name, name) for name in given.pop("spend", ())), *given.pop("channel", {}).items()]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise click.UsageError("name each paid channel once, with --spend or --channel.")
    return dict(pairs)


def _model(given: Given) -> Any:
    start = jaxmta.mmm.preset(given.pop("preset")) if "preset" in given else jaxmta.mmm.Model()
    if given.get("trend") == "none":
        given["trend"] = None
    return dataclasses.replace(start, **given.take(*(str(each.name) for each in _MODEL)))
