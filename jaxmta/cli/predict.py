"""`jaxmta predict`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import jaxmta
from jaxmta.cli import attribute, options
from jaxmta.cli.commands import Command, Results
from jaxmta.cli.options import Given, columns, option, switch

_OPTIONS = [
    columns("--keep", "Carry it into the predictions, such as an id."),
    option("--within", "LENGTH", "delay: count only conversions with at most this delay, such as 30d."),
    option("--as-of", "TIME", "delay: also say what to expect of each click from this time on."),
    option("--controls", "last_year", "mmm: repeat last year's values of future controls that the file lacks."),
    switch("--total", "mmm: add up the geos of each date."),
    *attribute.PATHS,
    options.KEY,
    options.DATE_FORMAT,
    *options.OPENING,
]


@click.command(
    "predict",
    cls=Command,
    files=["predictions.csv"],
    suffixes=[".csv", ".parquet"],
    params=[options.FIT, options.FILES, *_OPTIONS],
)
def command(fit: Path, files: tuple[Path, ...], keep: tuple[str, ...] = (), **flags: Any) -> Results:
    """Apply a saved fit to new rows.

    \b
    FILES have the columns that the FIT was made from, but need no outcome. Each row gets a prediction, in order:
      jaxmta predict jaxmta-esmm/fit.npz today.csv --keep request_id
      jaxmta predict jaxmta-mmm/fit.npz jaxmta-allocate/schedule.csv --controls last_year
    """
    if keep and "total" in flags:
        raise click.UsageError("--keep does not go with --total, which adds rows up.")
    given = Given(flags)
    source, predicting = given.source(files), _predicting(fit, given)
    kept = jaxmta.tables.read(source, jaxmta.tables.names(keep, "keep")) if keep else None
    table = predicting(source)
    if kept is not None:
        for place, name in enumerate(keep):
            table.insert_column(place, kept.given(name).alias(name + "_given" * (name in table)))
    return Results({"predictions.csv": table}, [f"{len(table):,} rows, which begin:", table.head(5)])


def _predicting(path: Path, given: Given) -> Callable[[Any], Any]:
    """What gives the saved fit's predictions for a source. Only its own family is imported."""
    fit = jaxmta.load(path)
    families = {cls.__name__: cls.__module__.split(".")[1] for cls in type(fit).__mro__ if "." in cls.__module__}
    if "Credit" in families:
        read = given.bind(jaxmta.attribution.read_paths, "predicting from attribution's credit")
        given.finish("attribution's credit")
        return lambda source: jaxmta.attribution.predict(fit, read(source))
    if (family := families.get("Fit")) is None:
        remedy = "Give the fit.npz of `jaxmta mmm`, `jaxmta delay`, `jaxmta esmm`, or `jaxmta attribute` with --method."
        raise jaxmta.DataError(f"{path} holds a {type(fit).__name__}, which does not predict. {remedy}")
    predict = given.bind(getattr(jaxmta, family).predict, family)
    given.finish(f"a fit of `jaxmta {family}`")
    return lambda source: predict(fit, source)
