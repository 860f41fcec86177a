"""One training step: any optax optimiser for the towers, and a row-sparse update for the embeddings."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float, Int

from jaxmta.esmm.adagrad import Table, start_table, update_table
from jaxmta.esmm.folding import Folding, split_features, split_tower
from jaxmta.esmm.network import ESMM, Logits, Params, by_field, lookups
from jaxmta.esmm.objective import inverse_propensity_loss, loss, seen_logit
from jaxmta.features import Encoded

EMBEDDING_RATE = 0.05


class Batch(NamedTuple):
    """Impressions with their labels. A row of weight 0 is padding.

    Where conversions are still arriving, `maturity` is each row's chance that one would have been seen by now.
    """

    features: Encoded
    click: Any
    conversion: Any
    weight: Any
    maturity: Any = None

    @property
    def seen(self) -> np.ndarray:
        """`maturity` on the host, which is 1 for rows whose conversions are final."""
        return np.ones(len(self.click), np.float32) if self.maturity is None else self.maturity

    def take(self, rows: np.ndarray) -> "Batch":
        """The rows that an index array picks, on the host."""
        return self._with(self.features.take(rows), rows)

    def cut(self, edges: np.ndarray) -> "list[Batch]":
        """Views of the rows from each edge up to the next."""
        return list(map(self._with, self.features.cut(edges), map(slice, edges[:-1], edges[1:])))

    def _with(self, features: Encoded, rows: np.ndarray | slice) -> "Batch":
        return Batch(features, *(None if labels is None else labels[rows] for labels in self[1:]))


class Objective(NamedTuple):
    """The loss of each row of a batch. By default it is `loss`.

    Attributes:
        kept: the share of unclicked rows that the batches were drawn from. That multiplies a click's odds by
            1 / kept and leaves the CVR as it is. The loss allows for it, so the logits stay those of the whole log.
        inverse_propensity: how much of `inverse_propensity_loss` to add, with the cap `max_weight`.
        balance: multiplies the gradient in the CVR logit, and changes neither the loss nor where it is least.
            Conversions are rarer than clicks, so without it they hardly move the embeddings that both share.
    """

    kept: Float[ArrayLike, ""] = 1.0
    inverse_propensity: Float[ArrayLike, ""] = 0.0
    max_weight: Float[ArrayLike, ""] = 100.0
    balance: Float[ArrayLike, ""] = 1.0

    def __call__(self, logits: Logits, batch: Batch) -> Float[Array, "rows"]:
        labels = batch.click, batch.conversion
        cvr = logits.cvr + (self.balance - 1) * (logits.cvr - jax.lax.stop_gradient(logits.cvr))
        cvr = cvr if batch.maturity is None else seen_logit(cvr, batch.maturity)
        debiasing = inverse_propensity_loss(logits.ctr, cvr, *labels, self.max_weight)
        return loss(logits.ctr - jnp.log(self.kept), cvr, *labels) + self.inverse_propensity * debiasing


_Loss: TypeAlias = Objective | Callable[[Logits, Batch], Array]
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


class Gradients(NamedTuple):
    """A batch's summed loss, and its gradient in the towers and in the table's rows at each of `indices`."""

    total: Float[Array, ""]
    towers: Params
    indices: tuple[Int[Array, "..."], ...]
    vectors: tuple[Float[Array, "... embedding"], ...]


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
    objective: _Loss = _PLAIN,
    folding: Folding | None = None,
) -> tuple[State, Float[Array, ""]]:
    """The next state, and the batch's summed loss before the step.

    It differentiates with respect to the rows that the batch looks up, never the table. Under `jit`, donate
    the state, or the table is copied at each step. `objective` may be any function of the logits and the batch
    that gives a loss a row. With `folding`, the batch must come from `reorder`.
    """
    found = gradients(model, state, batch, objective, folding)
    return update(optimizer, state, found, len(batch.click), embedding_rate), found.total


def gradients(model: ESMM, state: State, batch: Batch, objective: _Loss, folding: Folding | None) -> Gradients:
    """The half of a step that reads the rows, and that devices can share."""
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
    return Gradients(total, for_towers, indices, for_vectors)


def update(
    optimizer: optax.GradientTransformation,
    state: State,
    found: Gradients,
    batch_size: int,
    embedding_rate: Float[ArrayLike, ""],
) -> State:
    """The half of a step that moves the weights."""
    mean_gradient = optax.tree.scale(1 / batch_size, found.towers)
    updates, optimizer_state = optimizer.update(mean_gradient, state.optimizer_state, state.towers)
    towers = optax.apply_updates(state.towers, updates)
    table = update_table(state.table, found.indices, found.vectors, embedding_rate)
    return State(table, towers, optimizer_state, _average(state, towers), state.steps + 1)


def _average(state: State, towers: Params) -> Params:
    """A running mean over about the last tenth of the steps, and a hundred of them at most.

    The last step's towers follow the last few batches' luck, which moves every predicted rate together.
    """
    share = jnp.maximum(10 / (10 + state.steps.astype(state.table.rows.dtype)), 0.01)
    return optax.incremental_update(towers, state.average, share)
