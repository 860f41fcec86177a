"""A market's history."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from jaxmta.mmm.calendar import Calendar
from jaxmta.mmm.controls import Control
from jaxmta.records import record


@record("mmm.Channel")
class Channel(NamedTuple):
    """A channel's name and columns. Organic media has no spend, and is its own exposure."""

    name: str
    spend: str | None
    exposure: str | None  # with a frequency, this is the reach
    frequency: str | None = None
    national: bool = False  # its columns hold the total of all geos, which share it by size

    @property
    def amounts(self) -> list[str]:
        """Its columns that add up over geos."""
        return [name for name in dict.fromkeys([self.spend, self.exposure]) if name is not None]

    @property
    def price_column(self) -> str:
        """Where a scenario gives the price of its media, as a multiple of the usual."""
        return f"{self.spend}_price_index"

    @property
    def columns(self) -> list[str]:
        return self.amounts + ([self.frequency] if self.frequency else [])


@record("mmm.Data")
@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """A market's history, in the user's units. Arrays are [period, geo, ...]; a national market is one geo."""

    calendar: Calendar
    date_column: str
    kpi_column: str
    geo_column: str | None
    geos: tuple[str, ...]  # none for a national market
    size: np.ndarray  # each geo's population, or else its mean KPI
    channels: tuple[Channel, ...]  # the paid ones first
    controls: tuple[Control, ...]
    kpi: np.ndarray  # NaN where it is unknown
    spend: np.ndarray
    media: np.ndarray  # what drives each channel's effect: its exposure or reach, or else its spend
    frequency: np.ndarray | None  # 1 for a channel without one; its usual one where it reached nobody
    control_values: np.ndarray
    revenue_per_unit: np.ndarray | None
    warnings: tuple[str, ...] = ()
    kpi_error: np.ndarray | None = None  # the standard error of a KPI that is in part an estimate

    @property
    def names(self) -> list[str]:
        """The channels' names, in the order of every channel axis."""
        return [channel.name for channel in self.channels]

    @property
    def paid_names(self) -> list[str]:
        """The names of the channels that have spend."""
        return self.names[: self.paid]

    @property
    def control_labels(self) -> list[str]:
        """The names of the columns of `control_values`."""
        return [label for control in self.controls for label in control.labels]

    @property
    def paid(self) -> int:
        """How many channels have spend."""
        return sum(channel.spend is not None for channel in self.channels)

    def table(self) -> pl.DataFrame:
        """date, geo if there are any, kpi, and kpi_error, which is 0 unless the KPI is in part an estimate."""
        error = np.zeros(self.kpi.size) if self.kpi_error is None else self.kpi_error.ravel()
        labels = self.labels(range(len(self)), bool(self.geos))
        return pl.DataFrame(labels | {"kpi": self.kpi.ravel(), "kpi_error": error}, nan_to_null=True)

    def labels(self, periods: range, by_geo: bool) -> dict[str, pl.Series]:
        """The date of each of these periods, or the date and geo of each of their rows."""
        dates = {"date": self.calendar.column(np.repeat(periods, len(self.geos) if by_geo else 1))}
        return dates | ({"geo": pl.Series(self.geos * len(periods))} if by_geo else {})

    def __len__(self) -> int:
        return len(self.kpi)

    def __repr__(self) -> str:
        span = f"{self.calendar.label(0)} to {self.calendar.label(len(self) - 1)}"
        geos = f"{len(self.geos)} geos, " if self.geos else ""
        return (
            f"Data({geos}{len(self)} periods, {span}, {np.isnan(self.kpi).sum()} rows without a KPI; "
            f"channels {self.names}; {len(self.controls)} controls)"
        )
