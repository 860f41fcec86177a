"""`jaxmta esmm`."""

from pathlib import Path
from typing import Any

import click

import jaxmta
from jaxmta.cli import options
from jaxmta.cli.commands import PATH, Command, Results
from jaxmta.cli.options import Given, column, columns, option

_OPTIONS = [
    column("--click", "Whether the impression was clicked.", required=True),
    column("--conversion", "Whether it converted.", required=True),
    columns("--categorical", "A feature of labels or ids."),
    columns("--numeric", "A feature of numbers."),
    columns("--lists --list", "A feature of several ids a cell."),
    option("--separator", "TEXT", "What stands between those ids; | by default."),
    column("--weight", "How much the row counts."),
    option("--validation", "FILE", "Rows that choose the best epoch; by default a tenth is held out.", PATH),
    option("--test", "FILE", "Later rows on which to score the fit.", PATH),
    option("--epochs", "N", "The most passes over the rows; 10 by default.", int),
    option("--batch-size", "N", "About 1% of the rows by default.", int),
    option("--embedding-size", "N", "18 by default.", int),
    option("--embedding-rate", "X", "The embeddings' learning rate; 0.05 by default.", float),
    option("--keep-unclicked", "SHARE", "Of the unclicked rows in an epoch; all of a small log by default.", float),
    option("--max-items", "N", "Keep only a list's last N ids.", int),
    *options.VOCABULARY,
    option("--checkpoint", "FILE", "Keep the training's state here, and go on from it if it exists.", PATH),
    options.KEY,
    *options.OPENING,
]
_FILES = ("report.html", "scores.csv", "history.csv", "fit.npz")


@click.command("esmm", cls=Command, files=_FILES, params=[options.FILES, *_OPTIONS])
def command(files: tuple[Path, ...], test: Path | None = None, **flags: Any) -> Results:
    """Would this impression convert, if clicked?

    \b
    FILES hold a row an impression, clicked or not:
      jaxmta esmm log.csv --click click --conversion buy --categorical site --numeric price
    """
    esmm, given = jaxmta.esmm, Given(flags)
    given.as_source("validation")
    network = esmm.Network(**given.take("embedding_size"))
    training = esmm.Training(**given.take("embedding_rate", "keep_unclicked"))
    read, fitting = given.bind(esmm.read, "esmm"), given.bind(esmm.fit, "esmm")
    given.finish("esmm")
    later = None if test is None else read(given.source(test, main=False))
    fit = fitting(read(given.source(files)), network=network, training=training)
    scores = fit.validation if later is None else esmm.evaluate(fit, later)
    files_out = {"scores.csv": scores, "history.csv": fit.history, "fit.npz": fit}
    summary = f"Epoch {fit.best_epoch} was the best. Its scores on {test or 'the validation rows'}:"
    return Results({"report.html": jaxmta.report.html(fit, data=later), **files_out}, [summary, scores])
