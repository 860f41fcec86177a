"""What every command does around its own work: checking the output, reporting errors and warnings, and writing."""

import contextlib
import dataclasses
import glob
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from jaxmta import DataError, FitWarning
from jaxmta.cli import wording
from jaxmta.cli.output import Output

PATH = click.Path(path_type=Path, readable=False)


@dataclasses.dataclass(frozen=True)
class Results:
    """What a command's function returns: its files' contents by name, and text and tables to print."""

    files: dict[str, Any]
    shown: Sequence[object] = ()


class Command(click.Command):
    """A command that may write these `files` into a folder; or, if it has `suffixes`, the first of them anywhere."""

    def __init__(self, name: str, *, files: Sequence[str], suffixes: Sequence[str] = (), **settings: Any) -> None:
        super().__init__(name, no_args_is_help=bool(settings["params"]), **settings)
        self.files, self.suffixes = tuple(files), tuple(suffixes)
        default = files[0] if suffixes else f"jaxmta-{self.name}"
        what = f"The {' or '.join(suffixes)} file to write" if suffixes else "The folder to write into"
        self.params += [
            click.Option(["--out", "-o"], type=PATH, default=default, help=f"{what}; {default} by default."),
            click.Option(["--overwrite"], is_flag=True, help="Replace what an earlier run wrote there."),
        ]

    def invoke(self, context: click.Context) -> None:
        with _plain_speech(context):
            results = self.produce(context)
            from jaxmta.cli.printing import show  # it loads polars

            show(*results.shown)
            click.echo(f"Wrote {context.params['out']}" + ("" if self.suffixes else f": {', '.join(results.files)}"))

    def produce(self, context: click.Context) -> Results:
        """Do the work and write the files."""
        values = dict(context.params)
        output = self._output(values.pop("out").expanduser(), values.pop("overwrite"))
        output.check(_paths(list(values.values())))
        assert self.callback is not None
        results = self.callback(**{name: value for name, value in values.items() if value not in (None, ())})
        output.write(dict(zip(output.names, results.files.values(), strict=True)) if self.suffixes else results.files)
        return results

    def _output(self, out: Path, overwrite: bool) -> Output:
        if not self.suffixes:
            return Output(out, self.files, overwrite)
        if out.suffix.lower() not in self.suffixes:
            raise DataError(f"--out must name a {' or '.join(self.suffixes)} file, such as {self.files[0]}.")
        return Output(out.parent, (out.name,), overwrite)


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value.expanduser()
        yield from map(Path, glob.iglob(str(value.expanduser()), recursive=True))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item)


@contextlib.contextmanager
def _plain_speech(context: click.Context) -> Iterator[None]:
    """Each warning, and any error that is not a bug, as one line on standard error."""

    def warn(message: Warning | str, *_: object, **__: object) -> None:
        from tqdm import tqdm

        with tqdm.external_write_mode():
            click.echo(f"Warning: {wording.translate(str(message), context)}", err=True)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", FitWarning)
            warnings.showwarning = warn
            yield
    except DataError as error:
        raise click.ClickException(wording.translate(str(error), context)) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise click.ClickException(f"{error}. Check the paths, and that the disk has room.") from None
    except MemoryError:
        raise click.ClickException("the machine's memory is too small for this input. Give it fewer rows.") from None
