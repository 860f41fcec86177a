"""The constants that tie a model to its data: which periods it explains, and the scale of everything."""

from typing import NamedTuple

import numpy as np

from jaxmta import tables
from jaxmta.errors import DataError
from jaxmta.mmm.data import Data
from jaxmta.mmm.effects import Curve, Shape
from jaxmta.mmm.model import KPI_SCALES, MEDIA_SCALES, Model, Part, carryover_part, saturation_part
from jaxmta.records import record

FEWEST_PERIODS = 8
MOST_LAGGED_VALUES = 20_000_000


@record("mmm.Frame")
class Frame(NamedTuple):
    lags: int
    first: int  # the first period with a KPI and a known past
    last: int  # the last with a KPI
    kpi_scale: float
    media_scale: np.ndarray  # [channel]
    control_mean: np.ndarray  # [geo, column]
    control_scale: np.ndarray

    @property
    def periods(self) -> np.ndarray:
        return np.arange(self.first, self.last + 1)


def measure(data: Data, model: Model) -> Frame:
    """The constants for this data, or an error if there is nothing to learn from it."""
    lags = max(data.calendar.periods_in(tables.duration(model.max_lag, "max_lag") / tables.DAY), 2)
    periods = np.flatnonzero(~np.isnan(data.kpi).all(axis=1))
    periods = periods[periods >= lags - 1]
    if len(periods) < FEWEST_PERIODS:
        raise DataError(
            f"column {data.kpi_column!r} has {len(periods)} values after the first {lags - 1} periods, which only "
            f"feed the carryover; a fit needs {FEWEST_PERIODS}. Add history, or shorten max_lag."
        )
    if lags * data.media.size > MOST_LAGGED_VALUES:
        raise DataError(
            f"periods x channels x lags is {lags * data.media.size:,}, over the limit of {MOST_LAGGED_VALUES:,}. "
            "Add the data up by week, or shorten max_lag."
        )
    kpi = data.kpi[periods][~np.isnan(data.kpi[periods])]
    if np.ptp(kpi) == 0:
        raise DataError(f"column {data.kpi_column!r} never changes. Name the column that holds the KPI.")
    for name, active in zip(data.names, data.media[periods].sum(axis=(0, 1)), strict=True):
        if not active:
            raise DataError(
                f"channel {name!r} is 0 in every period that the model explains (those with a KPI, from "
                f"{data.calendar.label(periods[0])}). Leave that channel out, or add earlier rows."
            )
    controls = data.control_values[periods]
    varies = np.nanmax(controls, axis=0) > np.nanmin(controls, axis=0)
    return Frame(
        lags,
        int(periods[0]),
        int(periods[-1]),
        kpi_scale=float(KPI_SCALES[model.kpi_scale](kpi)),
        media_scale=np.array([MEDIA_SCALES[model.media_scale](media) for media in data.media.T]),
        control_mean=np.nanmean(controls, axis=0),
        control_scale=np.where(varies, np.nanstd(controls, axis=0), np.inf),  # a constant has no known effect
    )


def parts(data: Data, model: Model, frame: Frame) -> tuple[Part, Part]:
    """The model's carryover and saturation."""
    longest_lag = (frame.lags - 1) * data.calendar.days / 7
    return carryover_part(model.carryover, longest_lag), saturation_part(model.saturation)


def shape(data: Data, model: Model, frame: Frame) -> Shape:
    """The parts as the core takes them."""
    carryover, saturation = (Curve(part.function, tuple(part.priors)) for part in parts(data, model, frame))
    return Shape(carryover, saturation, frame.lags, data.calendar.days / 7)
