"""Running the core over any number of rows, in pieces whose shapes do not depend on that number."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import logit

from jaxmta import compiling, padding, progress
from jaxmta.errors import DataError
from jaxmta.esmm.folding import Folding, reorder
from jaxmta.esmm.network import ESMM, Logits, Params, lookups, shift_logits
from jaxmta.esmm.training import EMBEDDING_RATE, Batch, State, start, step
from jaxmta.features import Encoded

OPTIMIZER = optax.adam(1e-3)

_ROWS_A_CALL = 131_072
_LOOKUPS_A_CALL = 2**25
_STEPS_A_CALL = 128
_SCORED_ROWS = (64, 4096)
_SCORED_LOOKUPS = 2**21
_compile = functools.partial(jax.jit, compiler_options=compiling.PLAIN)


@dataclasses.dataclass(frozen=True, eq=False)
class Trainer:
    """Trains a model on rows that stay on the host."""

    model: ESMM
    batch_size: int
    optimizer: optax.GradientTransformation = OPTIMIZER
    embedding_rate: float = EMBEDDING_RATE
    folding: Folding | None = None

    def start(self, key: jax.Array, features: Encoded, base_rates: tuple[float, float]) -> State:
        """An untrained state, which predicts this CTR and CVR for every row."""
        return _start(
            self.model, self.optimizer, key, take(features, np.arange(1)), logit(np.array(base_rates, np.float32))
        )

    def epoch(
        self, state: State, data: Batch, order: np.ndarray, advance: Callable[[int], Any] = int
    ) -> tuple[State, float]:
        """Step through the rows in this order, using up `state`. Also returns their mean loss.

        `advance` is told of the rows as they are done.
        """
        most = min(_ROWS_A_CALL, _LOOKUPS_A_CALL // _width(data.features))
        capacity = min(max(most // self.batch_size, 1), _STEPS_A_CALL) * self.batch_size
        totals: list[jax.Array] = []
        for first in range(0, len(order), capacity):
            rows = order[first : first + capacity]
            batches = self._batches(data, rows, capacity)
            jax.block_until_ready(totals[-1:])  # these batches were cut while the last ones ran
            steps = -(-len(rows) // self.batch_size)
            state, total = _steps(self.model, self.optimizer, state, batches, steps, self.embedding_rate, self.folding)
            totals.append(total)
            advance(len(rows))
        return state, sum(map(float, totals)) / len(order)

    def _batches(self, data: Batch, rows: np.ndarray, capacity: int) -> Batch:
        taken = take(data, padding.pad(rows, capacity))
        taken.weight[len(rows) :] = 0
        return jax.tree.map(
            lambda array: array.reshape(capacity // self.batch_size, self.batch_size, *array.shape[1:]), taken
        )


def score(model: ESMM, params: Params, features: Encoded) -> Logits:
    """The logits of every row, as NumPy arrays. The table is read on the host, so it is never copied."""
    towers = dict(params["params"])
    table = np.asarray(towers.pop("table")["embedding"])
    sizeless, towers = model.clone(size=0), jax.device_put(towers)
    rows = len(features.indices)
    size = min(_SCORED_ROWS) if rows <= min(_SCORED_ROWS) else max(_SCORED_ROWS)
    size = min(size, max(_SCORED_LOOKUPS // _width(features), 1))
    pieces: list[Logits] = []
    with progress.bar("Scoring", rows, "row") as bar:
        for first in range(0, rows, size):
            piece = take(features, np.arange(first, first + size))
            vectors = tuple(table.take(indices, axis=0) for indices in lookups(piece))
            jax.block_until_ready(pieces[-1:])
            pieces.append(_towers(sizeless, towers, vectors, piece))
            bar.update(min(size, rows - first))
    logits = jax.tree.map(lambda *parts: np.concatenate(parts)[:rows], *pieces)
    if not np.isfinite(logits).all():
        raise DataError("training diverged. Lower embedding_rate, or the learning rate of the optimizer.")
    return logits


def prepare(features: Encoded) -> Encoded:
    """The features with each row in one piece of memory, and lists padded so that like widths are equal."""

    def widen(array: np.ndarray) -> np.ndarray:
        return padding.pad(array, padding.bucket(array.shape[1], least=4), axis=1)

    indices, numbers = map(np.ascontiguousarray, (features.indices, features.numbers))
    return Encoded(indices, numbers, *jax.tree.map(widen, (features.items, features.shares)))


def take(arrays: Any, rows: np.ndarray) -> Any:
    """These rows of each array. Past the end, the last row repeats."""
    return jax.tree.map(lambda array: array.take(rows, axis=0, mode="clip"), arrays)


def _width(features: Encoded) -> int:
    """How many embeddings a row looks up. Long lists call for fewer rows at a time."""
    return sum(indices.shape[1] for indices in lookups(features))


@functools.partial(_compile, static_argnums=(0, 1))
def _start(
    model: ESMM, optimizer: optax.GradientTransformation, key: jax.Array, features: Encoded, logits: jax.Array
) -> State:
    return start(shift_logits(dict(model.init(key, features)), *logits), optimizer)


@functools.partial(_compile, static_argnums=(0, 1), donate_argnums=2)
def _steps(
    model: ESMM,
    optimizer: optax.GradientTransformation,
    state: State,
    batches: Batch,
    steps: int,
    embedding_rate: float,
    folding: Folding | None,
) -> tuple[State, jax.Array]:
    if folding is not None:
        # Inside the loop, XLA would fuse this into the table's gather and double its time.
        batches = batches._replace(features=reorder(folding, batches.features))

    def advance(number: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        batch = jax.tree.map(lambda array: array[number], batches)
        state, total = step(model, optimizer, carry[0], batch, embedding_rate, folding)
        return state, carry[1] + total

    return jax.lax.fori_loop(0, steps, advance, (state, jnp.zeros((), state.table.rows.dtype)))


@functools.partial(_compile, static_argnums=0)
def _towers(model: ESMM, towers: Params, vectors: tuple[jax.Array, ...], features: Encoded) -> Any:
    return model.apply({"params": towers}, vectors, features, method=model.towers)
