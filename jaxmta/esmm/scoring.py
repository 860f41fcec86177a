"""The logits of any number of rows, and the table of scores that judges them."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl
from scipy.special import expit

from jaxmta import compiling, metrics, padding, progress
from jaxmta.errors import DataError
from jaxmta.esmm.network import ESMM, Params
from jaxmta.esmm.training import Batch
from jaxmta.features import Encoded

_SIZES = (8, 128, 2048)  # rows a call; no other shape is ever compiled
_VECTORS_A_CALL = 2**20
_SCORES = (metrics.auc, metrics.log_loss, metrics.calibration, metrics.calibration_error)


class Scored(NamedTuple):
    """Impressions' two rows of logits, and their labels."""

    logits: np.ndarray
    click: np.ndarray
    conversion: np.ndarray
    weight: np.ndarray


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


def score_batches(model: ESMM, params: Params, batches: Iterable[Batch]) -> Scored:
    """Score batches one at a time, keeping only their logits and labels."""
    parts = [Scored(score(model, params, batch.features), *batch[1:]) for batch in batches]
    return Scored(*(np.concatenate(column, axis=-1) for column in zip(*parts, strict=True)))


def probabilities(logits: np.ndarray) -> dict[str, np.ndarray]:
    ctr, cvr = expit(logits)
    return {"ctr": ctr, "cvr": cvr, "ctcvr": ctr * cvr}


def score_table(scored: Scored, users: np.ndarray | None = None) -> pl.DataFrame:
    """The table of `evaluate`. `users` numbers each row's user, with 0 for none."""
    table = []
    for task, predicted in probabilities(scored.logits).items():
        rows = scored.click if task == "cvr" else slice(None)
        outcome = (scored.click if task == "ctr" else scored.conversion)[rows]
        predicted, weight = predicted[rows], scored.weight[rows]
        line = {"task": task, "rows": len(outcome), "observed": weight[outcome].sum(), "predicted": predicted @ weight}
        line |= {score.__name__: score(outcome, predicted, weight) for score in _SCORES}
        if users is not None:
            line |= _by_user(outcome, predicted, weight * (users[rows] != 0), users[rows])
        table.append(line)
    return pl.DataFrame(table).fill_nan(None)


def summed_loss(table: pl.DataFrame) -> float:
    """The mean of ESMM's loss, from a table of scores."""
    return float(table.filter(pl.col("task") != "cvr")["log_loss"].sum())


def _by_user(outcome: np.ndarray, predicted: np.ndarray, weight: np.ndarray, users: np.ndarray) -> dict[str, float]:
    mixed = np.intersect1d(users[outcome & (weight > 0)], users[~outcome & (weight > 0)])
    return {"grouped_auc": metrics.grouped_auc(outcome, predicted, users, weight), "users": len(mixed)}


@functools.partial(jax.jit, static_argnums=0, compiler_options=compiling.PLAIN)
def _towers(model: ESMM, towers: Params, vectors: jax.Array, numbers: jax.Array) -> jax.Array:
    logits: Any = model.apply({"params": towers}, vectors, numbers, method=model.towers)
    return jax.numpy.stack(logits)
