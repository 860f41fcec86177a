"""Running `fit_bags` on drawn bags, in blocks that fit in memory."""

import math
from functools import partial

import jax
import numpy as np
from jaxtyping import Array

from jaxmta import compiling, devices, padding, threads
from jaxmta.attribution.bag_draws import Draws
from jaxmta.attribution.bag_slices import slices
from jaxmta.attribution.bags import Anchor, BagFits, fit_bags
from jaxmta.attribution.packing import Packed, pack
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.regression import Regression
from jaxmta.processes import Mesh

_BLOCK_CELLS, _ACCELERATOR_CELLS = 2**24, 2**28  # rows x bags


def fit_draws(
    rows: Paths,
    converted: np.ndarray,
    counts: np.ndarray,
    draws: Draws,
    overall: Regression,
    row_fraction: float,
    rng: np.random.Generator,
    mesh: Mesh,
) -> BagFits:
    """Every bag's fit, as NumPy arrays. `overall` has all the journeys, and a penalty scaled up to match.

    The work is in float32, unless channels are so entangled that its rounding would move the coefficients.
    """
    solution, hessian = overall.anchor(draws.columns.shape[1] / (len(overall.ridge) - 1))
    dtype = np.float32 if overall.rounding_gain(hessian) < 200 else np.float64
    anchor = Anchor._make(each.astype(dtype) for each in (solution, row_fraction * hessian))
    variances = np.linalg.inv(hessian + np.diag(overall.ridge)).diagonal() / row_fraction

    def fit(work: tuple[np.ndarray, Draws]) -> BagFits:
        own, bags = work
        return _fit_slice(rows.take(own), converted[own], bags, anchor, dtype(row_fraction * overall.ridge[1]), mesh)

    work = slices(rows, counts, draws, variances, rng)
    return _stacked(threads.each(fit, work, "Bags") if mesh is None else list(map(fit, work)), len(draws.columns))


def _fit_slice(
    rows: Paths, converted: np.ndarray, draws: Draws, anchor: Anchor, penalty: np.floating, mesh: Mesh
) -> BagFits:
    features, dtype = pack(rows, len(anchor.solution) - 1), penalty.dtype
    size, bags = features.parts.shape[1], len(draws.columns)
    width = _block_width(size, bags, mesh)
    x64 = partial(jax.enable_x64, dtype == np.float64)
    shared = (
        features,
        padding.pad(converted, size),
        padding.pad(draws.pool.astype(dtype), padding.bucket(len(draws.pool) + width, least=2**20)),
        padding.pad(draws.start.astype(np.int32), size),
        padding.pad(draws.scale.astype(dtype), size),
        anchor,
        penalty,
    )

    def arguments(first: int) -> tuple:
        columns = draws.columns.take(np.arange(first, first + width), axis=0, mode="wrap")
        return np.int32(first), columns, *shared

    def fit(first: int) -> BagFits:
        with x64():
            return jax.device_get(_fit_block(*arguments(first)))

    if mesh is None:
        with x64():
            shared = jax.device_put(shared)
            threads.wait(compiling.ahead(_fit_block, *arguments(0)))  # Once, before the threads each would.
    return _stacked(devices.each(fit, range(0, bags, width), "Bags", mesh), bags)


def _block_width(rows: int, bags: int, mesh: Mesh) -> int:
    """A CPU's cores take small blocks in turn. An accelerator takes its whole share at once, if that fits."""
    most = max(_ACCELERATOR_CELLS // rows, 8) if devices.accelerated(mesh) else np.clip(_BLOCK_CELLS // rows, 32, 128)
    count = 1 if mesh is None else mesh.size
    return padding.bucket(math.ceil(bags / (count * math.ceil(bags / (count * most)))))


def _stacked(fits: list[BagFits], bags: int) -> BagFits:
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:bags], *fits)


@jax.jit
def _fit_block(
    first: Array,
    columns: Array,
    features: Packed,
    converted: Array,
    pool: Array,
    start: Array,
    scale: Array,
    anchor: Anchor,
    penalty: Array,
) -> BagFits:
    kept = jax.vmap(lambda place: jax.lax.dynamic_slice_in_dim(pool, place, len(columns)))(start + first)
    return fit_bags(features, converted, scale[:, None] * kept, columns, penalty=penalty, anchor=anchor)
