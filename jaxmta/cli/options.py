"""Declaring flags, and handing those that were given to the library. Defaults are the library's own."""

import functools
import inspect
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import click

import jaxmta
from jaxmta.cli.commands import PATH
from jaxmta.cli.wording import flag


def option(flags: str, metavar: str, text: str, kind: Any = str, **settings: Any) -> click.Option:
    """An option that is None unless it is given. The first of its flags names it."""
    spellings = flags.split()
    name = spellings[0][2:].replace("-", "_")
    return click.Option([*spellings, name], metavar=metavar, help=text, type=kind, **settings)


def column(flags: str, text: str, **settings: Any) -> click.Option:
    return option(flags, "COLUMN", text, **settings)


def columns(flags: str, text: str, **settings: Any) -> click.Option:
    return column(flags, f"{text} Repeat it for each.", multiple=True, **settings)


def switch(flags: str, text: str) -> click.Option:
    return click.Option(flags.split(), is_flag=True, default=None, help=text)


def by_name(flags: str, metavar: str, text: str, *kinds: Any) -> click.Option:
    """An option that is repeated with a name and its values, and gives a dict."""

    def gather(context: click.Context, parameter: click.Parameter, given: tuple[tuple[Any, ...], ...]) -> Any:
        for name, count in Counter(name for name, *_ in given).items():
            if count > 1:
                raise click.BadParameter(f"{name!r} is given {count} times.")
        return {name: values[0] if len(kinds) == 1 else tuple(values) for name, *values in given} or None

    return option(flags, metavar, f"{text} Repeat it for each.", (str, *kinds), multiple=True, callback=gather)


def number_or_text(kind: type) -> Callable[[str], object]:
    """The type of a value that is a number if it reads as one."""

    def convert(value: str) -> object:
        try:
            return kind(value)
        except ValueError:
            return value

    return convert


FILES = click.Argument(["files"], type=PATH, nargs=-1, required=True)
FIT = click.Argument(["fit"], type=PATH)
KEY = option("--key", "N", "The seed of whatever is random; 0 by default.", int)
DATE_FORMAT = option("--date-format", "FORMAT", "Such as %d/%m/%Y, where dates leave it open; excel for day numbers.")
TIME_UNIT = option("--time-unit", "UNIT", "Of times that are numbers: ns, us, ms, s, min, h, d or w.")
OPENING = [
    option("--encoding", "NAME", "Of text files, such as cp1252 or utf-16; UTF-8 by default."),
    option("--decimal", "MARK", "The decimal mark, . or , where the numbers leave it open."),
    option("--sheet", "NAME", "A workbook's sheet, if several have the columns."),
]
VOCABULARY = [
    option("--min-count", "N", "A value seen less often counts as rare; 2 by default.", int),
    option("--hash-buckets", "N", "Hash each feature's values into this many buckets.", int),
]
_NO_WORKBOOK = r"(?i)\.(csv|tsv|txt|gz|parquet)$"


class Given(dict[str, Any]):
    """The options that were given and are still to be used."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(options)
        self._opening: Any = {each.name: self.pop(each.name) for each in OPENING if each.name in self}

    def source(self, paths: Any, *, main: bool = True) -> Any:
        """Files to read. `--sheet` is for the main ones; in others, the sheet is the one with the columns."""
        if (
            main
            and "sheet" in self._opening
            and re.search(_NO_WORKBOOK, str(paths[0] if type(paths) is tuple else paths))
        ):
            raise click.UsageError("--sheet does not apply to a file that is not a workbook.")
        opening: Any = {name: value for name, value in self._opening.items() if main or name != "sheet"}
        return jaxmta.tables.Files(paths, opening)

    def refuse_opening(self, what: str) -> None:
        """Refuse the options for opening a file, where none would take them."""
        if self._opening:
            raise click.UsageError(f"{flag(next(iter(self._opening)))} does not apply to {what}.")

    def as_source(self, name: str) -> None:
        """Make an option that names a second file a source."""
        if name in self:
            self[name] = self.source(self[name], main=False)

    def rename(self, old: str, new: str) -> None:
        if old in self:
            self[new] = self.pop(old)

    def pair(self, name: str, second: str) -> None:
        """Join two flags into the pair that the library takes, if both were given."""
        if name in self and second in self:
            self[name] = self[name], self.pop(second)

    def take(self, *names: str) -> dict[str, Any]:
        """Those of these options that were given."""
        return {name: self.pop(name) for name in names if name in self}

    def bind(self, function: Callable[..., Any], what: str) -> Callable[..., Any]:
        """The function with the options that it has keywords for. Those without a default must have been given."""
        keywords = [each for each in inspect.signature(function).parameters.values() if each.kind == each.KEYWORD_ONLY]
        if missing := [flag(each.name) for each in keywords if each.default is each.empty and each.name not in self]:
            raise click.UsageError(f"{what} needs {' and '.join(missing)}.")
        return functools.partial(function, **self.take(*(each.name for each in keywords)))

    def finish(self, what: str) -> None:
        """Refuse an option that nothing has used, since its user expects it to matter."""
        if self:
            raise click.UsageError(f"{flag(next(iter(self)))} does not apply to {what}.")
