"""Running `fit_bags` on drawn bags: in blocks that fit in memory, a thread a core, in the precision they need."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import numpy as np
from jaxtyping import Array

from jaxmta import padding, progress
from jaxmta.attribution.bag_draws import Draws
from jaxmta.attribution.bags import Anchor, BagFits, fit_bags
from jaxmta.attribution.packing import Packed, pack
from jaxmta.attribution.paths import Paths

_BLOCK_BAGS = 128
_BLOCK_CELLS = 2**26


def fit_draws(
    rows: Paths,
    converted: np.ndarray,
    draws: Draws,
    solution: np.ndarray,
    hessian: np.ndarray,
    penalty: float,
) -> BagFits:
    """Every bag's fit, as NumPy arrays. `solution` and `hessian` are the anchor."""
    features = pack(rows, len(solution) - 1)
    size, bags = features.parts.shape[1], len(draws.columns)
    blocks = -(-bags // min(_BLOCK_BAGS, max(_BLOCK_CELLS // size, 16)))
    width = padding.bucket(-(-bags // blocks))
    dtype = _precision(hessian, penalty)
    x64 = partial(jax.enable_x64, dtype == np.float64)
    with x64():
        shared = jax.device_put(
            (
                features,
                padding.pad(converted, size),
                padding.pad(draws.pool.astype(dtype), padding.bucket(len(draws.pool) + width, least=2**20)),
                padding.pad(draws.start.astype(np.int32), size),
                padding.pad(draws.scale.astype(dtype), size),
                Anchor(solution.astype(dtype), hessian.astype(dtype)),
                dtype(penalty),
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
    fits, threads = [], min(os.cpu_count() or 1, 8) if jax.default_backend() == "cpu" else 1
    with ThreadPoolExecutor(threads) as pool, progress.bar("Bags", bags, "bag") as bar:
        for block in pool.map(fit, range(0, bags, width)):
            bar.update(min(width, bags - len(fits) * width))
            fits.append(block)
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


def _precision(hessian: np.ndarray, penalty: float) -> type:
    """Float32, unless channels are so entangled that its rounding of the gradient would move the solution."""
    ridge = np.diag(np.append(0, np.full(len(hessian) - 1, penalty)))
    magnification = (np.abs(np.linalg.inv(hessian + ridge)) @ hessian.diagonal()).max()
    return np.float32 if magnification < 100 else np.float64
