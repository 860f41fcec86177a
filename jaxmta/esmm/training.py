"""One training step: any optax optimiser for the towers, and a row-sparse update for the embeddings."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float, Int

from jaxmta.esmm.adagrad import Table, start_table, update_table
from jaxmta.esmm.folding import Folding, split_features, split_tower
from jaxmta.esmm.network import ESMM, Params, lookups
from jaxmta.esmm.objective import loss
from jaxmta.features import Encoded

EMBEDDING_RATE = 0.2


class Batch(NamedTuple):
    """Impressions with their labels. A row of weight 0 is padding."""

    features: Encoded
    click: ArrayLike
    conversion: ArrayLike
    weight: ArrayLike


class State(NamedTuple):
    """All that training carries from one step to the next."""

    table: Table
    towers: Params
    optimizer_state: optax.OptState
    average: Params
    steps: Int[Array, ""]

    @property
    def params(self) -> Params:
        """What to predict with: the table, and the towers averaged over their recent steps."""
        return {"params": {"table": {"embedding": self.table.rows}, **self.average}}


def start(params: Params, optimizer: optax.GradientTransformation) -> State:
    """The state before the first step, from what `ESMM.init` returns."""
    towers = dict(params["params"])
    table = start_table(towers.pop("table")["embedding"])
    return State(table, towers, optimizer.init(towers), jax.tree.map(jnp.copy, towers), jnp.zeros((), jnp.int32))


def step(
    model: ESMM,
    optimizer: optax.GradientTransformation,
    state: State,
    batch: Batch,
    embedding_rate: Float[ArrayLike, ""] = EMBEDDING_RATE,
    folding: Folding | None = None,
) -> tuple[State, Float[Array, ""]]:
    """The next state, and the batch's summed loss before the step.

    It differentiates with respect to the rows that the batch looks up, never the table. Under `jit`, donate
    the state, or the table is copied at each step. With `folding`, the batch must come from `reorder`.
    """
    features, ids = (batch.features, None) if folding is None else split_features(folding, batch.features)
    indices: tuple[Any, ...] = lookups(features) if folding is None else (*lookups(features), folding.rows)

    def total_loss(towers: Params, vectors: tuple[Array, ...]) -> Array:
        folded: tuple[ArrayLike, ArrayLike] = (0.0, 0.0)
        if folding is not None and ids is not None:
            ctr, for_ctr = split_tower(folding, towers["ctr"], vectors[-1], ids)
            cvr, for_cvr = split_tower(folding, towers["cvr"], vectors[-1], ids)
            towers, vectors, folded = {"ctr": ctr, "cvr": cvr}, vectors[:-1], (for_ctr, for_cvr)
        logits: Any = model.apply({"params": towers}, vectors, features, folded, method=model.towers)
        return jnp.sum(batch.weight * loss(logits.ctr, logits.cvr, batch.click, batch.conversion))

    vectors = tuple(state.table.rows[index] for index in indices)
    total, (for_towers, for_vectors) = jax.value_and_grad(total_loss, (0, 1))(state.towers, vectors)
    mean_gradient = optax.tree.scale(1 / len(features.indices), for_towers)
    updates, optimizer_state = optimizer.update(mean_gradient, state.optimizer_state, state.towers)
    towers = optax.apply_updates(state.towers, updates)
    table = update_table(state.table, indices, for_vectors, embedding_rate)
    return State(table, towers, optimizer_state, _average(state, towers), state.steps + 1), total


def _average(state: State, towers: Params) -> Params:
    """A running mean over about the last tenth of the steps, and a hundred of them at most.

    The last step's towers follow the last few batches' luck, which moves every predicted rate together.
    """
    share = jnp.maximum(10 / (10 + state.steps.astype(state.table.rows.dtype)), 0.01)
    return optax.incremental_update(towers, state.average, share)
