"""A rough linear model, fitted before sampling, which sets the scales that the real one takes as given."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jaxmta.mmm import baseline
from jaxmta.mmm.frame import Setup
from jaxmta.mmm.problem import Guess

_RETENTION = 0.35
_OTHER_CURVES = ((), ((0.7, 1.0),), ((0.05, 1.0), (_RETENTION, 3.0)))  # retentions and half points
_FEWEST_SPARE_ROWS = 5
_ROWS_OF_PRIOR = 10  # a geo's noise is shrunk towards all geos' as if by this many rows


def noise_by_geo(setup: Setup) -> np.ndarray:
    """Each geo's noise per head, relative to the others'. Small geos are noisier, and should count for less."""
    if len(setup.data.geos) < 2:
        return np.ones(1)
    weight = outlier_weights(setup)
    *_, errors, spare = _fit(setup, _with_controls(setup), weight)
    squares = np.nansum(weight * errors**2, axis=0)
    if spare.min() < _FEWEST_SPARE_ROWS or not (usual := np.median(squares / spare)) > 1e-12:
        return np.ones(len(spare))
    return np.sqrt((squares / usual + _ROWS_OF_PRIOR) / (spare + _ROWS_OF_PRIOR))


def certainty(setup: Setup) -> np.ndarray | float:
    """[fitted period, geo]: the noise's share of each row's variance, of which the rest is an estimated KPI's error.

    Too large a noise would hide that error. So it is the least that the changes from one period to the next show: of
    the KPI, and of the errors of pilots with ever more curves for each channel.
    """
    if setup.data.kpi_error is None:
        return 1.0
    columns, weight, noise = _with_controls(setup), outlier_weights(setup), _roughness(setup.scaled_kpi)
    for curves in _OTHER_CURVES:
        columns = np.concatenate([columns, *(_media(setup, *curve).swapaxes(0, 1) for curve in curves)], axis=-1)
        *_, errors, spare = _fit(setup, columns, weight)
        found = _roughness(errors) * np.sqrt(np.sum(weight > 0, axis=0) / spare.clip(1))
        noise = np.where(spare >= 3 * _FEWEST_SPARE_ROWS, np.minimum(noise, found), noise)
    return 1 / (1 + np.square(setup.data.kpi_error[setup.frame.periods] / setup.frame.kpi_scale / noise.clip(1e-6)))


def outlier_weights(setup: Setup) -> np.ndarray:
    """[fitted period, geo]: 0 where the KPI is unknown, and otherwise 1; under Student-t noise, less for outliers."""
    if setup.model.noise == "student_t":
        return _student_weights(robust_errors(setup))
    return 1.0 * ~np.isnan(setup.scaled_kpi)


def robust_errors(setup: Setup) -> np.ndarray:
    """[fitted period, geo]: the errors of iteratively reweighted least squares, over each geo's usual one."""
    columns, found = _with_controls(setup), 0 * setup.scaled_kpi
    for _ in range(6):
        errors = _fit(setup, columns, _student_weights(found)).errors
        found = errors / np.maximum(1.4826 * np.nanmedian(np.abs(errors), axis=0), 1e-6)
    return found


def control_scale(setup: Setup, controls: np.ndarray) -> float:
    """The prior scale of these controls' effects, in noise standard deviations, that the pilot favours.

    A scale tied to the noise must match the data: too narrow and the controls' effects count as noise, too
    wide and each control makes the noise look smaller.
    """
    scales, deviance = np.geomspace(0.25, 256, 41), np.zeros(41)
    for kpi, own, others in zip(setup.scaled_kpi.T, controls.swapaxes(0, 1), _regressors(setup), strict=True):
        known = ~np.isnan(kpi)
        both = np.column_stack([kpi, own])[known]
        fitted, _, rank, _ = np.linalg.lstsq(others[known], both)
        left, spare = both - others[known] @ fitted, known.sum() - rank
        if spare >= _FEWEST_SPARE_ROWS:
            directions, strengths, _ = np.linalg.svd(left[:, 1:], full_matrices=False)
            variance = 1 + np.square(scales[:, None] * strengths)
            squares = left[:, 0] @ left[:, 0] - (1 - 1 / variance) @ np.square(directions.T @ left[:, 0])
            deviance += spare * np.log(squares.clip(1e-12)) + np.log(variance).sum(axis=1)
    return float(scales[deviance.argmin()]) if deviance.any() else 1.0


def guess(setup: Setup) -> Guess:
    """How far each geo's media effects are from the channel's, as a share of it."""
    columns, weight = _with_controls(setup), outlier_weights(setup)
    fit, media = _fit(setup, columns, weight), slice(len(setup.data.names))
    noise = np.nansum(weight * fit.errors**2, axis=0) / fit.spare.clip(1)
    precision = (fit.spare >= _FEWEST_SPARE_ROWS)[:, None] / (noise[:, None].clip(1e-9) * fit.variance[:, media])
    common = np.sum(precision * fit.coefficients[:, media], axis=0) / precision.sum(axis=0).clip(1e-9)
    common = common.clip(1e-9)
    return Guess((fit.coefficients[:, media] / common - 1).clip(-1, 1), precision * common**2)


class _Fit(NamedTuple):
    coefficients: np.ndarray  # [geo, column]
    variance: np.ndarray  # of each, for noise of 1; huge for a column that is not identified
    errors: np.ndarray  # [period, geo]
    spare: np.ndarray  # each geo's rows, less its coefficients


def _regressors(setup: Setup) -> np.ndarray:
    """[geo, fitted period, column]: media under a usual carryover and saturation, and the slowest baseline terms."""
    data, frame = setup.data, setup.frame
    plain = Setup(data, dataclasses.replace(setup.model, trend="linear", harmonics=2), frame)
    slow = [basis for name, basis in baseline.bases(plain, frame.periods).items() if name not in ("period", "holidays")]
    columns = [_media(setup, _RETENTION, 1.0), *(np.repeat(basis, len(data.size), axis=1) for basis in slow)]
    return np.concatenate(columns, axis=-1).swapaxes(0, 1)


def _media(setup: Setup, retention: float, half: float) -> np.ndarray:
    """[fitted period, geo, channel], carried over and saturated."""
    data, frame = setup.data, setup.frame
    media = (data.media / frame.media_scale)[frame.first - frame.lags + 1 : frame.last + 1]
    weights = retention ** (np.arange(frame.lags)[::-1] * data.calendar.days / 7)
    carried = sliding_window_view(media, frame.lags, axis=0) @ (weights / weights.sum())
    return carried / (half + carried)


def _roughness(series: np.ndarray) -> np.ndarray:
    """[geo]: the standard deviation of white noise whose changes are as large as these, on average."""
    return np.array([np.abs(np.diff(own[~np.isnan(own)])).mean() for own in series.T]) * np.sqrt(np.pi) / 2


def _with_controls(setup: Setup) -> np.ndarray:
    controls = baseline.control_bases(setup, setup.data.control_values[setup.frame.periods]).values()
    return np.concatenate([_regressors(setup), *(basis.swapaxes(0, 1) for basis in controls)], axis=-1)


def _fit(setup: Setup, columns: np.ndarray, weight: np.ndarray) -> _Fit:
    """Least squares in each geo; with five or more, once more after taking out what they share in each period."""
    weighted, kpi = columns.mT * weight.T[:, None], setup.scaled_kpi
    covariance = np.linalg.inv(weighted @ columns + 1e-6 * np.eye(columns.shape[-1]))
    for again in (True, False)[len(columns) < 5 :]:
        coefficients = covariance @ (weighted @ np.nan_to_num(kpi.T)[..., None])
        errors = kpi - (columns @ coefficients)[..., 0].T
        if again:
            kpi = kpi - (np.nansum(errors, axis=1) / np.isfinite(errors).sum(axis=1).clip(1))[:, None]
    variance = np.diagonal(covariance, axis1=1, axis2=2)
    rank = np.round(np.sum(1 - 1e-6 * variance, axis=1))
    return _Fit(coefficients[..., 0], variance, errors, np.sum(weight > 0, axis=0) - rank)


def _student_weights(errors: np.ndarray) -> np.ndarray:
    """For Student-t noise with 8 degrees of freedom."""
    return np.nan_to_num(9 / (8 + np.square(errors)))
