"""`jaxmta report`."""

from pathlib import Path

import click

import jaxmta
from jaxmta.cli import options
from jaxmta.cli.commands import Command, Results

_TITLE = options.option("--title", "TEXT", "The page's heading.")


@click.command("report", cls=Command, files=["report.html"], suffixes=[".html"], params=[options.FIT, _TITLE])
def command(fit: Path, title: str | None = None) -> Results:
    """Write the report of any saved result.

    \b
    FIT is what a command, or jaxmta.save in Python, has saved:
      jaxmta report jaxmta-mmm/fit.npz --title "Spring review" --out spring.html
    """
    return Results({"report.html": jaxmta.report.html(jaxmta.load(fit), title=title)})
