"""A click log in memory, as it stood at some time."""

import dataclasses
from typing import Any

import numpy as np
import polars as pl

from jaxmta import features
from jaxmta.delay.timing import FollowUp, Stamps, follow_up
from jaxmta.errors import DataError
from jaxmta.features.columns import Categories
from jaxmta.tables import DAY, Times


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Clicks:
    """The clicks up to `as_of`, in the log's order, as they stood then.

    Attributes:
        clicked: the click's time, in microseconds since 1970.
        time: days from the click to its conversion if that had been seen, and else to `as_of`.
        converted: whether it had been seen.
        weight: how many clicks the row stands for.
        bounds: if delays are known only by bucket, the days that elapse before each row's starts and ends.
        groups: the columns by which results can be split.
        end: the first microsecond that `as_of` does not cover.
        counts: what became of the log's clicks; `summary` shows it.
    """

    columns: features.Columns
    clicked: np.ndarray
    time: np.ndarray
    converted: np.ndarray
    weight: np.ndarray
    groups: dict[str, Categories]
    cost: np.ndarray | None
    bounds: np.ndarray | None
    end: int
    stamps: Stamps
    counts: dict[str, float]
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, seen: FollowUp, weight: np.ndarray, **others: Any) -> "Clicks":
        """The rows that are neither late nor early, and the count of all."""
        kept = ~(seen.late | seen.early)
        reasons = {
            "converted_after_as_of": kept & seen.ahead,
            "converted_after_window": kept & seen.expired,
            "clicked_after_as_of": seen.late,
            "converted_before_click": seen.early & ~seen.late,
        }
        counts = {name: total(weight, mask) for name, mask in reasons.items()}
        known = {name: getattr(seen, name) for name in ("clicked", "time", "converted", "end", "stamps")}
        return cls(weight=weight, counts=counts, **known, **others).take(kept)

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return f"Clicks({', '.join(f'{name}={count:,}' for name, count in self.counts.items())})"

    @property
    def age(self) -> np.ndarray:
        """For how many days each click has been watched."""
        return self.stamps.age(self.clicked, self.end)

    @property
    def bought(self) -> np.ndarray:
        """The microsecond of each conversion. It means nothing where there is none."""
        return self.clicked + np.rint(self.time * DAY).astype(np.int64)

    def summary(self) -> pl.DataFrame:
        """One row: the clicks kept, converted and pending, and what was left out for each reason."""
        return pl.DataFrame([self.counts])

    def take(self, mask: np.ndarray) -> "Clicks":
        """The rows that a mask picks."""
        kept = {"clicks": mask, "converted": mask & self.converted, "pending": mask & ~self.converted}
        counts = {name: total(self.weight, rows) for name, rows in kept.items()}
        counts |= {name: count for name, count in self.counts.items() if name not in kept}
        if mask.all():
            return dataclasses.replace(self, counts=counts)
        names = ("clicked", "time", "converted", "weight", "cost", "bounds")
        arrays = {name: array[mask] for name in names if (array := getattr(self, name)) is not None}
        groups = {name: column.take(mask) for name, column in self.groups.items()}
        return dataclasses.replace(self, columns=self.columns.take(mask), groups=groups, counts=counts, **arrays)

    def cut(self, end: int) -> "Clicks":
        """The log as it stood just before an earlier microsecond."""
        if self.bounds is not None:
            raise DataError(
                "delays that are known only by bucket cannot be cut at a past date, since a bucket does not say on "
                "which day its conversions came. Keep each day's export, and compare its nowcast with a later one."
            )
        clicked = Times(self.clicked, np.ones(len(self), bool), False, False)
        bought = clicked._replace(microseconds=self.bought, known=self.converted)
        seen = follow_up(clicked, bought, end, self.stamps)
        return Clicks.of(seen, self.weight, columns=self.columns, groups=self.groups, cost=self.cost, bounds=None)


def total(weight: np.ndarray, mask: np.ndarray) -> float:
    """The weight of the marked rows, as an int if it is whole."""
    summed = round(float(weight[mask].sum()), 6)
    return int(summed) if summed.is_integer() else summed
