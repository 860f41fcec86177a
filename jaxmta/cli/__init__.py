"""The `jaxmta` command. Only a command that runs loads NumPy, polars or JAX, so that help comes at once."""

import io
import sys

import click

from jaxmta.cli import allocate, attribute, cache, delay, demo, esmm, interrupts, mmm, predict, report

COMMANDS = click.Group(
    "jaxmta",
    [module.command for module in (demo, attribute, delay, esmm, mmm, allocate, predict, report)],
    help="What your advertising earned, and where the next budget should go.\n\n"
    "The models read CSV, Parquet or Excel files, and write tables, a saved fit and a report into a folder. "
    "Start with `jaxmta demo`.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
click.version_option(package_name="jaxmta")(COMMANDS)


def main() -> None:
    """Run the command line as a process of its own."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    with interrupts.watched():
        cache.turn_on()
        COMMANDS(prog_name="jaxmta", windows_expand_args=False)
