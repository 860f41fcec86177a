"""Running `fit_bags` on drawn bags, in blocks that fit in memory."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array

from jaxmta import padding, threads
from jaxmta.attribution.bag_draws import Draws
from jaxmta.attribution.bag_slices import slices
from jaxmta.attribution.bags import Anchor, BagFits, fit_bags
from jaxmta.attribution.packing import Packed, pack
from jaxmta.attribution.paths import Paths
from jaxmta.attribution.regression import Regression

_BLOCK_BAGS = 128
_BLOCK_CELLS = 2**24


def fit_draws(
    rows: Paths,
    converted: np.ndarray,
    counts: np.ndarray,
    draws: Draws,
    overall: Regression,
    row_fraction: float,
    rng: np.random.Generator,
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
        return _fit_slice(rows.take(own), converted[own], bags, anchor, dtype(row_fraction * overall.ridge[1]))

    return _stacked(threads.each(fit, slices(rows, counts, draws, variances, rng), "Bags"), len(draws.columns))


def _fit_slice(rows: Paths, converted: np.ndarray, draws: Draws, anchor: Anchor, penalty: np.floating) -> BagFits:
    features, dtype = pack(rows, len(anchor.solution) - 1), penalty.dtype
    size, bags = features.parts.shape[1], len(draws.columns)
    blocks = -(-bags // min(_BLOCK_BAGS, max(_BLOCK_CELLS // size, 32)))
    width = padding.bucket(-(-bags // blocks))
    x64 = partial(jax.enable_x64, dtype == np.float64)
    with x64():
        shared = jax.device_put(
            (
                features,
                padding.pad(converted, size),
                padding.pad(draws.pool.astype(dtype), padding.bucket(len(draws.pool) + width, least=2**20)),
                padding.pad(draws.start.astype(np.int32), size),
                padding.pad(draws.scale.astype(dtype), size),
                anchor,
                penalty,
            )
        )

    def arguments(first: int) -> tuple:
        columns = draws.columns.take(np.arange(first, first + width), axis=0, mode="wrap")
        return np.int32(first), columns, *shared

    def fit(first: int) -> BagFits:
        with x64():
            return jax.device_get(_fit_block(*arguments(first)))

    with x64():
        _fit_block.lower(*arguments(0)).compile()  # Once, before the threads each would.
    return _stacked(threads.each(fit, range(0, bags, width), "Bags"), bags)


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
