"""A rough linear model, fitted before sampling, which sets the scales that the real one takes as given."""

import dataclasses

import numpy as np

from jaxmta.mmm import baseline
from jaxmta.mmm.frame import Setup

_FEWEST_SPARE_ROWS = 5
_ROWS_OF_PRIOR = 10  # a geo's noise is shrunk towards all geos' as if by this many rows


def noise_by_geo(setup: Setup) -> np.ndarray:
    """Each geo's noise per head, relative to the others'. Small geos are noisier, and should count for less."""
    if len(setup.data.geos) < 2:
        return np.ones(1)
    weight = _robust_weights(setup) if setup.model.noise == "student_t" else 1.0
    errors, spare = _errors(setup, weight * ~np.isnan(setup.scaled_kpi))
    squares = np.nansum(weight * errors**2, axis=0)
    if spare.min() < _FEWEST_SPARE_ROWS or not (usual := np.median(squares / spare)) > 1e-12:
        return np.ones(len(spare))
    return np.sqrt((squares / usual + _ROWS_OF_PRIOR) / (spare + _ROWS_OF_PRIOR))


def outlier_weights(setup: Setup) -> np.ndarray:
    """[fitted period, geo]: near 1 for most rows, and near 0 for outliers."""
    return _robust_weights(setup) if setup.model.noise == "student_t" else np.ones_like(setup.scaled_kpi)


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


def _regressors(setup: Setup) -> np.ndarray:
    """[geo, fitted period, column]: the slowest baseline terms, and the raw media."""
    plain = dataclasses.replace(setup.model, trend="linear", harmonics=2)
    bases = baseline.bases(Setup(setup.data, plain, setup.frame), setup.frame.periods)
    media = setup.data.media[setup.frame.periods] / setup.frame.media_scale
    slow = [
        np.repeat(basis, media.shape[1], axis=1) for name, basis in bases.items() if name not in ("period", "holidays")
    ]
    return np.concatenate([*slow, media], axis=-1).swapaxes(0, 1)


def _errors(setup: Setup, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pilot's errors, less what all geos share in a period, and each geo's rows to spare."""
    controls = baseline.control_bases(setup, setup.data.control_values[setup.frame.periods]).values()
    columns = np.concatenate([_regressors(setup), *(basis.swapaxes(0, 1) for basis in controls)], axis=-1)
    errors, spare = [], []
    for kpi, root, own in zip(setup.scaled_kpi.T, np.sqrt(weight.T), columns, strict=True):
        fitted, _, rank, _ = np.linalg.lstsq(own * root[:, None], np.nan_to_num(kpi) * root)
        errors.append(kpi - own @ fitted)
        spare.append(np.sum(root > 0) - rank)
    found = np.column_stack(errors)
    if len(errors) > 4:
        found -= np.ma.median(np.ma.masked_invalid(found), axis=1, keepdims=True).filled(0)
    return found, np.array(spare)


def _robust_weights(setup: Setup) -> np.ndarray:
    """Iteratively reweighted least squares, for Student-t noise with 8 degrees of freedom."""
    weight = 1.0 * ~np.isnan(setup.scaled_kpi)
    for _ in range(6):
        errors, _ = _errors(setup, weight)
        scale = np.maximum(1.4826 * np.nanmedian(np.abs(errors), axis=0), 1e-6)
        weight = np.nan_to_num(9 / (8 + np.square(errors / scale)))
    return weight
