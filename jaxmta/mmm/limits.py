"""The largest media mix problems that are taken. Beyond them a fit would need hours, or tens of gigabytes."""

from jaxmta.errors import DataError
from jaxmta.mmm import linear
from jaxmta.mmm.data import Data
from jaxmta.mmm.problem import Problem

MOST_PERIODS = 20_000
MOST_GEOS = 5000
MOST_CHANNELS = 200
MOST_CHAINS = 1024
MOST_DRAWS = 200_000
MOST_LAGGED_VALUES = 100_000_000
MOST_CONTROL_VALUES = 50_000_000
MOST_SHARED_COLUMNS = 2000
MOST_DRAWN_VALUES = 250_000_000


def check_table(name: str, periods: int, geos: int, channels: int) -> None:
    """Refuse a table with too many periods, geos or channels."""
    if periods > MOST_PERIODS or geos > MOST_GEOS or channels > MOST_CHANNELS:
        raise DataError(
            f"{name} has {periods:,} periods, {geos:,} geos and {channels} channels; the limits are "
            f"{MOST_PERIODS:,}, {MOST_GEOS:,} and {MOST_CHANNELS}. Add up rows, or group channels."
        )


def check_controls(periods: int, geos: int, columns: int) -> None:
    """Refuse too many controls for so many geos, each of which has its own effects."""
    if geos * columns * max(periods, columns) > MOST_CONTROL_VALUES:
        raise DataError(
            f"{columns:,} control columns are too many for {geos:,} geos and {periods:,} periods: geos x columns x the "
            f"greater of periods and columns may be {MOST_CONTROL_VALUES:,}. Leave some out, or add up geos."
        )


def check_lagged(data: Data, periods: int, lags: int, remedy: str) -> None:
    """Refuse too many periods of this data's media, each of which is held with its past."""
    if (count := periods * data.media[0].size * lags) > MOST_LAGGED_VALUES:
        raise DataError(
            f"periods x geos x channels x lags is {count:,}, over the limit of {MOST_LAGGED_VALUES:,}. {remedy}"
        )


def check_shared(columns: int) -> None:
    """Refuse a baseline with too many columns, whose cost grows with their cube."""
    if columns > MOST_SHARED_COLUMNS:
        raise DataError(
            f"the baseline would have {columns:,} columns for time (one for each 6 weeks, and with geos one for each "
            f"period), over the limit of {MOST_SHARED_COLUMNS:,}. Add the data up by week, or leave out early years."
        )


def check_draws(problem: Problem, steps: int) -> None:
    """Refuse to hold too many steps of too many parameters."""
    if (count := problem.size + linear.size(problem.factors)) * steps > MOST_DRAWN_VALUES:
        raise DataError(
            f"chains x (warmup + draws) is {steps:,}, and with {count:,} parameters the limit is "
            f"{MOST_DRAWN_VALUES // count:,}. Lower one of them, or add up geos."
        )
