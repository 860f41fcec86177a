"""Running the training step over any number of rows, on one device or on a mesh."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import PartitionSpec

from jaxmta import compiling, devices, processes, threads
from jaxmta.esmm import stacks
from jaxmta.esmm.folding import Folding, reorder
from jaxmta.esmm.network import ESMM
from jaxmta.esmm.options import OPTIMIZER
from jaxmta.esmm.starting import untrained
from jaxmta.esmm.training import EMBEDDING_RATE, Batch, Gradients, Objective, State, gradients, update
from jaxmta.features import Encoded


@dataclasses.dataclass(frozen=True, eq=False)
class Trainer:
    """Trains a model on rows that stay on the host. With a mesh, each device takes a part of every batch."""

    model: ESMM
    batch_size: int
    optimizer: optax.GradientTransformation = OPTIMIZER
    embedding_rate: float = EMBEDDING_RATE
    objective: Objective = dataclasses.field(default_factory=Objective)
    folding: Folding | None = None
    mesh: processes.Mesh = None
    _rooms: set[tuple[int, ...]] = dataclasses.field(default_factory=set)  # the shapes of items compiled for

    @property
    def kept(self) -> float:
        """The share of unclicked rows that it expects to be given."""
        return float(np.asarray(self.objective.kept))

    def start(self, seed: int, features: Encoded, base_rates: tuple[float, float]) -> State:
        """An untrained state, which predicts this CTR and CVR for every row."""
        return untrained(self.model, self.optimizer, seed, features, base_rates)

    def run(self, state: State, data: Batch) -> tuple[State, float]:
        """Step through the rows in their order, using up `state`. Also returns their summed loss.

        The state must be whole on each device of the mesh, and every process must pass all the rows.
        """
        fixed = self.model, self.optimizer, self.batch_size, self.mesh
        totals: list[jax.Array] = []
        for batches, steps in stacks.stack(data, self.batch_size, 1 if self.mesh is None else self.mesh.size):
            if self.mesh is not None:
                batches = devices.split(jax.tree.map(lambda part: processes.own(part, self.mesh), batches), self.mesh)
            arguments = *fixed, state, batches, steps, self.embedding_rate, self.objective, self.folding
            if (room := np.shape(batches.features.items)) not in self._rooms:
                threads.wait(compiling.ahead(_steps, *arguments))
                self._rooms.add(room)
            jax.block_until_ready(totals[-1:])  # these batches were cut while the last ones ran
            state, total = _steps(*arguments)
            totals.append(total)
        return state, sum(map(float, totals))


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3), donate_argnums=4, compiler_options=compiling.PLAIN)
def _steps(
    model: ESMM,
    optimizer: optax.GradientTransformation,
    batch_size: int,
    mesh: processes.Mesh,
    state: State,
    batches: Batch,
    *settings: Any,
) -> tuple[State, jax.Array]:
    def loop(state: State, batches: Batch, settings: tuple[Any, ...]) -> tuple[State, jax.Array]:
        steps, embedding_rate, objective, folding = settings
        if folding is not None:
            # Inside the loop, XLA would fuse this into the table's gather and double its time.
            batches = batches._replace(features=reorder(folding, batches.features))

        def advance(number: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
            found = gradients(model, carry[0], jax.tree.map(lambda array: array[number], batches), objective, folding)
            found = found if mesh is None else _of_all_devices(found)
            return update(optimizer, carry[0], found, batch_size, embedding_rate), carry[1] + found.total

        return jax.lax.fori_loop(0, steps, advance, (state, jnp.zeros((), state.table.rows.dtype)))

    if mesh is not None:
        whole, specs = PartitionSpec(), (PartitionSpec(), PartitionSpec(devices.AXIS), PartitionSpec())
        loop = jax.shard_map(loop, mesh=devices.line(mesh), in_specs=specs, out_specs=whole, check_vma=False)
    return loop(state, batches, settings)


def _of_all_devices(own: Gradients) -> Gradients:
    """The looked-up rows' gradients are listed, not summed into a table, so the traffic does not grow with it."""
    summed = jax.lax.psum((own.total, own.towers), devices.AXIS)
    return Gradients(*summed, *jax.lax.all_gather((own.indices, own.vectors), devices.AXIS))
