"""Control columns: numbers as they are, and labels as one indicator for each level but the most common."""

from typing import NamedTuple

import numpy as np

from jaxmta import tables
from jaxmta.errors import DataError
from jaxmta.records import record

MOST_COLUMNS = 500
_YES_OR_NO = {"true", "false", "yes", "no", "y", "n", "t", "f", ""}


@record("mmm.Control")
class Control(NamedTuple):
    name: str
    levels: tuple[str, ...] | None  # of a text control, in lower case, the most common first
    is_flag: bool = False

    @property
    def labels(self) -> list[str]:
        """Its columns' names."""
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels[1:]]

    def encode(self, table: tables.Table, needed: np.ndarray) -> np.ndarray:
        """Its columns, with NaN where a number is left empty in a row that is not `needed`."""
        if self.is_flag:
            return table.flags(self.name)[:, None].astype(float)
        if self.levels is None:
            values = table.numbers(self.name, empty=np.nan)
            table.refuse(np.isnan(values) & needed, self.name, "is empty", "Fill it in, with 0 if there was none.")
            return values[:, None]
        found = _labels(table, self.name)[:, None] == np.array(self.levels)
        problem = "has a level that the fit has not seen"
        table.refuse(~found.any(axis=1), self.name, problem, f"Use one of {list(self.levels)}.")
        return found[:, 1:].astype(float)


def learn(table: tables.Table, name: str) -> Control:
    """Tell numbers from labels. An empty cell, or `na`, is a level of a text control like any other."""
    if table.holds_numbers(name):
        return Control(name, None)
    levels, counts = np.unique(_labels(table, name), return_counts=True)
    if set(levels) <= _YES_OR_NO:
        return Control(name, None, is_flag=True)
    if len(levels) > min(MOST_COLUMNS, len(table) / 2):
        raise DataError(
            f"column {name!r} of {table.name} is text with {len(levels)} levels in {len(table)} rows, too many to "
            "learn from. Group its levels, or leave it out of controls."
        )
    return Control(name, tuple(levels[np.argsort(-counts, kind="stable")].tolist()))


def _labels(table: tables.Table, name: str) -> np.ndarray:
    words = table.text(name).str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    return words.fill_null("").to_numpy().astype(str)
