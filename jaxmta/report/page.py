"""What a report says, apart from how it looks. All its text is plain, and is escaped when it is set."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl
from matplotlib.axes import Axes

from jaxmta.errors import DataError
from jaxmta.report import words

Draw = Callable[[Axes], object]

UNSETTLED = "The calculation did not settle, so running it again could give other numbers."
_TERMS = {
    "not converge": UNSETTLED,
    "not identified": "There is too little data to pin the answer down: very different ones would fit about as well.",
}


class Doubt(NamedTuple):
    """A reason for care: in plain words, and in the analyst's, with what to try."""

    plain: str
    details: Sequence[str] = ()


class Chart(NamedTuple):
    """One plot, or several small ones by name."""

    title: str
    caption: str
    draw: Draw | dict[str, Draw]


class Column(NamedTuple):
    """A column of a frame, and those of its interval. It is left out if the frame lacks it, or it is empty."""

    heading: str
    name: str
    kind: Literal["number", "percent", "text"] = "number"
    ends: tuple[str, str] | None = None


CHANNEL, REGION, RANGE = Column("Channel", "channel", "text"), Column("Region", "geo", "text"), ("low", "high")


class Table(NamedTuple):
    title: str
    caption: str
    frame: pl.DataFrame
    columns: Sequence[Column]


@dataclass(frozen=True, kw_only=True)
class Page:
    """A report's content, in the order in which it is read.

    Attributes:
        about: the method and the data, in a line.
        answer: sentences, of which the first is the headline.
        figures: a few numbers to show large, by what they are.
        usable: False if the result must not be acted on, as when a fit has not converged.
        evidence: what was checked, and what was found.
        limits: what the method cannot tell, however good the fit.
    """

    question: str
    about: str
    answer: Sequence[str]
    figures: dict[str, str]
    usable: bool = True
    doubts: Sequence[Doubt]
    evidence: Sequence[str]
    limits: Sequence[str]
    charts: Sequence[Chart]
    tables: Sequence[Table]


@functools.singledispatch
def describe(result: object, data: object) -> Page:
    """The page for a result. Each module of `pages` registers its family's."""
    raise DataError(
        f"a {type(result).__name__} has no report. Pass a result: a credit, comparison or stability; a delay, ESMM "
        "or media mix fit; a validation; a plan; or a join's returns."
    )


def refuse_data(data: object, result: str) -> None:
    """For the results that hold all that their report needs."""
    if data is not None:
        raise DataError(f"the report of {result} needs no data. Leave out data=.")


def warned(messages: Iterable[str]) -> list[Doubt]:
    """Warnings as doubts. One that uses a statistician's term is put in plain words first."""
    doubts = []
    for message in map(words.sentence, dict.fromkeys(messages)):
        plain = next((plain for term, plain in _TERMS.items() if term in message), None)
        doubts.append(Doubt(plain, [message]) if plain else Doubt(message))
    return doubts
