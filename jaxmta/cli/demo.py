"""`jaxmta demo`."""

import shlex
import time
from pathlib import Path
from typing import Any

import click

from jaxmta.cli import allocate, attribute, delay, esmm, mmm
from jaxmta.cli.commands import Command, Results
from jaxmta.cli.output import Output

_COMMANDS = {str(each.command.name): each.command for each in (attribute, delay, esmm, mmm, allocate)}
_INPUTS = ("events.csv", "clicks.csv", "impressions.csv", "new_impressions.csv", "weeks.csv")


class Runner:
    """Runs the other commands on files in a folder, and shows how it called them."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self._overwrite, self._steps = folder, overwrite, 0
        Output(folder, _INPUTS, overwrite).check()
        for name, command in _COMMANDS.items():
            Output(folder / name, command.files, overwrite).check()

    def file(self, name: str, table: Any) -> Path:
        """Write a table for a command to read."""
        Output(self.folder, (name,), self._overwrite).write({name: table})
        return self.folder / name

    def run(self, name: str, source: Path, flags: str) -> dict[str, Any]:
        """The contents of the files that the command wrote."""
        command, start = _COMMANDS[name], time.perf_counter()
        self._steps += 1
        title = f"{self._steps}. {command.get_short_help_str(100)}"
        arguments = [str(source), *flags.split(), "--out", str(self.folder / name)]
        click.echo(f"{title}\n{'=' * len(title)}\n$ jaxmta {name} {shlex.join(arguments)}")
        with command.make_context(name, arguments + ["--overwrite"] * self._overwrite) as context:
            files = command.produce(context).files
        click.echo(f"({time.perf_counter() - start:.1f} s)\n")
        return files


class _Demo(Command):
    def produce(self, context: click.Context) -> Results:
        runner = Runner(context.params["out"].expanduser(), context.params["overwrite"])
        from jaxmta.cli import tour  # it loads every model

        tour.take(runner)
        return Results(dict.fromkeys(f"{name}/report.html" for name in _COMMANDS))


command = _Demo(
    "demo",
    files=_INPUTS,
    params=[],
    help="Run all five steps on simulated data.\n\nEach estimate is printed beside the truth that made the data. The "
    "folder gets the simulated files, and each step's report, tables and fit.",
)
