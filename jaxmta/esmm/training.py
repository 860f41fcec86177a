"""One training step: any optax optimiser for the towers, and a row-sparse update for the embeddings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float, Int

from jaxmta.esmm.adagrad import Table, start_table, update_table
from jaxmta.esmm.folding import Folding, split_features, split_tower
from jaxmta.esmm.network import ESMM, Logits, Params, by_field, lookups
from jaxmta.esmm.objective import inverse_propensity_loss, loss
from jaxmta.features import Encoded

EMBEDDING_RATE = 0.05


class Batch(NamedTuple):
    """Impressions with their labels. A row of weight 0 is padding."""

    features: Encoded
    click: Any
    conversion: Any
    weight: Any

    def take(self, rows: np.ndarray) -> "Batch":
        """The rows that an index array picks, on the host."""
        return Batch(self.features.take(rows), *(labels[rows] for labels in self[1:]))


class Objective(NamedTuple):
    """The loss of each row of a batch. By default it is `loss`.

    Attributes:
        kept: the share of unclicked rows that the batches were drawn from. That multiplies a click's odds by
            1 / kept and leaves the CVR as it is. The loss allows for it, so the logits stay those of the whole log.
        inverse_propensity: how much of `inverse_propensity_loss` to add, with the cap `max_weight`.
    """

    kept: Float[ArrayLike, ""] = 1.0
    inverse_propensity: Float[ArrayLike, ""] = 0.0
    max_weight: Float[ArrayLike, ""] = 100.0

    def __call__(self, logits: Logits, batch: Batch) -> Float[Array, "rows"]:
        labels = batch.click, batch.conversion
        debiasing = inverse_propensity_loss(*logits, *labels, self.max_weight)
        return loss(logits.ctr - jnp.log(self.kept), logits.cvr, *labels) + self.inverse_propensity * debiasing


_PLAIN = Objective()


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
    objective: Objective | Callable[[Logits, Batch], Array] = _PLAIN,
    folding: Folding | None = None,
) -> tuple[State, Float[Array, ""]]:
    """The next state, and the batch's summed loss before the step.

    It differentiates with respect to the rows that the batch looks up, never the table. Under `jit`, donate
    the state, or the table is copied at each step. `objective` may be any function of the logits and the batch
    that gives a loss a row. With `folding`, the batch must come from `reorder`.
    """
    features, ids = (batch.features, None) if folding is None else split_features(folding, batch.features)
    indices: tuple[Any, ...] = lookups(features) if folding is None else (*lookups(features), folding.rows)

    def total_loss(towers: Params, vectors: tuple[Array, ...]) -> Array:
        folded: tuple[ArrayLike, ArrayLike] = (0.0, 0.0)
        if folding is not None and ids is not None:
            ctr, for_ctr = split_tower(folding, towers["ctr"], vectors[-1], ids)
            cvr, for_cvr = split_tower(folding, towers["cvr"], vectors[-1], ids)
            towers, vectors, folded = towers | {"ctr": ctr, "cvr": cvr}, vectors[:-1], (for_ctr, for_cvr)
        inputs = by_field(features, *vectors), features.numbers, folded
        logits: Any = model.apply({"params": towers}, *inputs, method=model.towers)
        return jnp.sum(batch.weight * objective(logits, batch))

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
