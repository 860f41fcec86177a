"""The logits of any number of rows."""

import functools
from typing import Any

import jax
import numpy as np
from scipy.special import expit

from jaxmta import compiling, padding, progress
from jaxmta.errors import DataError
from jaxmta.esmm.network import ESMM, Params
from jaxmta.features import Encoded

_SIZES = (8, 128, 2048)  # rows a call; no other shape is ever compiled
_VECTORS_A_CALL = 2**20


def call_size(rows: int, fields: int) -> int:
    """How many rows to score at a time."""
    return min(next((size for size in _SIZES if rows <= 2 * size), _SIZES[-1]), max(_VECTORS_A_CALL // fields, 1))


def score(model: ESMM, params: Params, features: Encoded) -> np.ndarray:
    """The CTR logits of the rows above their CVR logits. The table is read on the host, so it is never copied."""
    towers = dict(params["params"])
    table = np.asarray(towers.pop("table")["embedding"])
    sizeless, towers = model.clone(size=0), jax.device_put(towers)
    rows, lists = len(features.indices), 0 if features.items is None else features.lengths.shape[1]
    size = call_size(rows, features.indices.shape[1] + lists)
    parts: list[Any] = []
    with progress.bar("Scoring", rows, "row") as bar:
        for part in features.cut([*range(0, rows, size), rows]):
            vectors = table.take(padding.pad(part.indices, size), axis=0)
            if lists:
                means = (part.list_means(len(table)) @ table).reshape(len(part.indices), lists, -1)
                vectors = np.concatenate([vectors, padding.pad(means, size)], axis=1)
            jax.block_until_ready(parts[-1:])
            parts.append(_towers(sizeless, towers, vectors, padding.pad(part.numbers, size)))
            bar.update(len(part.indices))
    logits = np.concatenate(parts, axis=1, dtype=np.float64)[:, :rows]
    if not np.isfinite(logits).all():
        raise DataError("training diverged. Lower embedding_rate, or the learning rate of the optimizer.")
    return logits


def probabilities(logits: np.ndarray) -> dict[str, np.ndarray]:
    ctr, cvr = expit(logits)
    return {"ctr": ctr, "cvr": cvr, "ctcvr": ctr * cvr}


@functools.partial(jax.jit, static_argnums=0, compiler_options=compiling.PLAIN)
def _towers(model: ESMM, towers: Params, vectors: jax.Array, numbers: jax.Array) -> jax.Array:
    logits: Any = model.apply({"params": towers}, vectors, numbers, method=model.towers)
    return jax.numpy.stack(logits)
