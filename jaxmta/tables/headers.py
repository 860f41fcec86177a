"""Matching the column names that a user asks for with those that a table has."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxmta.errors import DataError
from jaxmta.tables import formulas

SEARCHED_ROWS = 200  # how far down a file its header may be


def canonical(name: object) -> str:
    """A name without its letter case, stray spaces, Unicode form, or guard against being taken for a formula."""
    words = unicodedata.normalize("NFKC", str(name)).replace("\ufeff", "").casefold().split()
    return formulas.bare_name(" ".join(words))


def _loose(name: object) -> str:
    """Also without the marks between its words, so that `Spend Change` stands for `spend_change`."""
    return canonical(name).replace("_", " ")


class Wanted(NamedTuple):
    """The columns to read."""

    required: tuple[str, ...]
    optional: tuple[str, ...]

    def count_in(self, cells: Iterable[object]) -> int:
        """How many of the names are among these cells. The header is the row where most are."""
        return len({*map(_loose, self.required + self.optional)} & {*map(_loose, cells)})

    def locate(self, header: Sequence[object], where: str) -> dict[str, int]:
        """Each name's position in the header. An exact match wins over one that is only spelled alike."""
        labels = ["" if cell is None else str(cell) for cell in header]
        places: dict[str, list[int]] = {}
        for index, label in enumerate(labels):
            places.setdefault(_loose(label), []).append(index)
        positions, asked = {}, {*map(canonical, self.required + self.optional)}
        for name in self.required + self.optional:
            near = places.get(_loose(name), [])
            alike = [index for index in near if canonical(labels[index]) == canonical(name)]
            alike = alike or [index for index in near if canonical(labels[index]) not in asked]
            matches = [index for index in alike if labels[index] == name] or alike
            if len(matches) > 1:
                raise DataError(f"{where} has {len(matches)} columns named {name!r}. Rename all but one.")
            if matches:
                positions[name] = matches[0]
            elif name in self.required:
                raise DataError(_missing(name, [label for label in labels if label], where))
        return positions


def _missing(name: str, labels: list[str], where: str) -> str:
    listed = ", ".join(repr(label[:60]) for label in labels[:30]) + (", ..." if len(labels) > 30 else "")
    close = difflib.get_close_matches(name, labels, n=1)
    remedy = f"Did you mean {close[0]!r}?" if close else "Name one of those, or add the column."
    return f"{where} has no column {name!r}. Its columns are: {listed or 'none'}. {remedy}"
