"""Measuring data for a model: the periods that it can explain, and every scale."""

import numpy as np

from jaxmta.errors import DataError
from jaxmta.mmm import baseline, holidays, limits, pilot
from jaxmta.mmm.data import Data
from jaxmta.mmm.frame import Frame, Setup, lags_by_channel
from jaxmta.mmm.model import KPI_SCALES, MEDIA_SCALES, Model

FEWEST_PERIODS = 8


def set_up(data: Data, model: Model | None) -> Setup:
    """Measure the data for this model, or raise an error if there is nothing to learn from it."""
    if not isinstance(data, Data) or not isinstance(model, Model | None):
        raise DataError("this takes what mmm.read returns, and then an mmm.Model or mmm.preset(name).")
    model = model or Model()
    lags = max(lags_by_channel(data, model))
    periods = np.flatnonzero(~np.isnan(data.kpi).all(axis=1))
    periods = periods[periods >= lags - 1]
    _refuse_unfit(data, periods, lags)
    limits.check_lagged(data, len(data), lags, "Add the data up by week or by region, or shorten max_lag.")
    count = int(periods[-1] - periods[0]) + 1
    waves = baseline.cosines(count, data.calendar.days) if model.trend == "smooth" else 0
    limits.check_shared(waves + count * (len(data.geos) > 1))
    size = data.size / data.size.mean()
    kpi, media = data.kpi[periods] / size, data.media[: periods[-1] + 1] / size[:, None]
    frame = Frame(
        lags,
        int(periods[0]),
        int(periods[-1]),
        size * KPI_SCALES[model.kpi_scale](kpi[~np.isnan(kpi)]),
        np.ones(len(size)),
        size[:, None] * np.array([MEDIA_SCALES[model.media_scale](own) for own in media.T]),
        np.ones(len(data.channels)) if data.frequency is None else np.median(data.frequency, axis=(0, 1)),
        *_control_scales(np.where(np.isnan(kpi[..., None]), np.nan, data.control_values[periods])),
        holidays.locate(model.holidays, data.calendar, len(data)),
    )
    return Setup(data, model, frame._replace(noise_scale=pilot.noise_by_geo(Setup(data, model, frame))))


def _control_scales(controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A control whose least value is 0, such as a promotion, counts from 0; any other from its mean."""
    least = np.nanmin(controls, axis=0)
    varies = np.nanmax(controls, axis=0) > least
    scale = np.where(varies, np.nanstd(controls, axis=0), np.inf)  # a constant has no known effect
    return np.where(least == 0, 0, np.nanmean(controls, axis=0)), scale


def _refuse_unfit(data: Data, periods: np.ndarray, lags: int) -> None:
    counts = np.sum(~np.isnan(data.kpi[periods]), axis=0)
    if counts.min() < FEWEST_PERIODS:
        where = f" in {data.geos[counts.argmin()]!r}" if data.geos else ""
        raise DataError(
            f"column {data.kpi_column!r} has {counts.min()} values{where} after the first {lags - 1} periods, which "
            f"only feed the carryover; a fit needs {FEWEST_PERIODS}. Add history, or shorten max_lag."
        )
    if (np.nanmax(data.kpi[periods], axis=0) == np.nanmin(data.kpi[periods], axis=0)).all():
        raise DataError(f"column {data.kpi_column!r} never changes. Name the column that holds the KPI.")
    seen = np.sum(data.media[periods] * ~np.isnan(data.kpi[periods, :, None]), axis=(0, 1))
    for place in np.flatnonzero(seen == 0):
        raise DataError(
            f"channel {data.names[place]!r} is 0 in every period that the model explains (those with a KPI, from "
            f"{data.calendar.label(periods[0])} to {data.calendar.label(periods[-1])}). Leave that channel out, or "
            "add rows."
        )
