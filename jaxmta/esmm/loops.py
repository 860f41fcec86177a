"""Running the training step over any number of rows, in calls whose shapes do not depend on that number."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxmta import compiling, padding
from jaxmta.esmm.folding import Folding, reorder
from jaxmta.esmm.network import ESMM
from jaxmta.esmm.options import OPTIMIZER
from jaxmta.esmm.starting import untrained
from jaxmta.esmm.training import EMBEDDING_RATE, Batch, Objective, State, step
from jaxmta.features import Encoded

_LOOKUPS_A_CALL = 2**21
_ROWS_A_CALL = 2**17
_STEPS_A_CALL = 128
_SPARE_ITEMS = 1.2


@dataclasses.dataclass(frozen=True, eq=False)
class Trainer:
    """Trains a model on rows that stay on the host."""

    model: ESMM
    batch_size: int
    optimizer: optax.GradientTransformation = OPTIMIZER
    embedding_rate: float = EMBEDDING_RATE
    objective: Objective = dataclasses.field(default_factory=Objective)
    folding: Folding | None = None

    @property
    def kept(self) -> float:
        """The share of unclicked rows that it expects to be given."""
        return float(np.asarray(self.objective.kept))

    def start(self, seed: int, features: Encoded, base_rates: tuple[float, float]) -> State:
        """An untrained state, which predicts this CTR and CVR for every row."""
        return untrained(self.model, self.optimizer, seed, features, base_rates)

    def run(self, state: State, data: Batch) -> tuple[State, float]:
        """Step through the rows in their order, using up `state`. Also returns their summed loss."""
        settings = self.embedding_rate, self.objective, self.folding
        totals: list[jax.Array] = []
        for batches, steps in self._calls(data):
            jax.block_until_ready(totals[-1:])  # these batches were cut while the last ones ran
            state, total = _steps(self.model, self.optimizer, state, batches, steps, *settings)
            totals.append(total)
        return state, sum(map(float, totals))

    def _calls(self, data: Batch) -> Iterator[tuple[Batch, int]]:
        """Stacks of batches, each with the number of them that are not padding."""
        rows, size = len(data.click), self.batch_size
        edges = np.append(np.arange(0, rows, size), rows)
        counts = np.diff(np.append(0, np.cumsum(data.features.item_counts()))[edges])
        batches, done = data.features.cut(edges), 0
        for room, alike in itertools.groupby(_item_rooms(counts, size * counts.sum() / max(rows, 1))):
            most = min(_LOOKUPS_A_CALL // (size * data.features.indices.shape[1] + room), _ROWS_A_CALL // size)
            depth, end = int(np.clip(most, 1, _STEPS_A_CALL)), done + len(list(alike))
            for first in range(done, end, depth):
                last = min(first + depth, end)
                yield (
                    self._stack(data, slice(edges[first], edges[last]), batches[first:last], depth, room),
                    last - first,
                )
            done = end

    def _stack(self, data: Batch, rows: slice, batches: list[Encoded], depth: int, room: int) -> Batch:
        def stacked(array: np.ndarray) -> np.ndarray:
            return padding.pad(array[rows], depth * self.batch_size).reshape(depth, self.batch_size, *array.shape[1:])

        stack = jax.tree.map(stacked, data._replace(features=data.features._replace(items=None)))
        if data.features.items is None:
            return stack
        items = np.zeros((depth, room), np.int32)
        for place, batch in zip(items, batches, strict=False):
            place[: len(batch.items)] = batch.items
        return stack._replace(features=stack.features._replace(items=items))


def _item_rooms(counts: np.ndarray, mean: float) -> list[int]:
    """How many items each batch is padded to: a little over the mean, or that times a power of four.

    So a very long list slows its own batch alone, and few shapes are compiled.
    """
    wanted = max(_SPARE_ITEMS * mean, 4)
    half = 2 ** int(np.log2(wanted) - 1)
    usual = int(-(-wanted // half)) * half
    return [room_for(count, usual) for count in counts.tolist()]


def room_for(count: int, least: int) -> int:
    """`least`, times the first power of four that makes room for `count`."""
    return least if count <= least else room_for(count, 4 * least)


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=2, compiler_options=compiling.PLAIN)
def _steps(
    model: ESMM,
    optimizer: optax.GradientTransformation,
    state: State,
    batches: Batch,
    steps: int,
    embedding_rate: float,
    objective: Objective,
    folding: Folding | None,
) -> tuple[State, jax.Array]:
    if folding is not None:
        # Inside the loop, XLA would fuse this into the table's gather and double its time.
        batches = batches._replace(features=reorder(folding, batches.features))

    def advance(number: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        batch = jax.tree.map(lambda array: array[number], batches)
        state, total = step(model, optimizer, carry[0], batch, embedding_rate, objective, folding)
        return state, carry[1] + total

    return jax.lax.fori_loop(0, steps, advance, (state, jnp.zeros((), state.table.rows.dtype)))
