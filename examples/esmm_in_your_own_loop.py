"""ESMM's module and loss in a plain optax loop, on arrays of your own. Nothing here reads a table."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxmta import esmm, metrics, simulate

FIELDS = {"device": 3, "campaign": 40, "site": 200}
TRAINING_ROWS, BATCH_SIZE, STEPS = 30_000, 512, 200

log = simulate.impressions(40_000, fields=FIELDS)
click, conversion = log.table["click"].to_numpy(), log.table["conversion"].to_numpy()

# All fields share one table, so each field's ids start where the last one's end.
offsets = np.cumsum([0, *FIELDS.values()])
features = esmm.Encoded(
    indices=(log.table.select(*FIELDS).to_numpy() + offsets[:-1]).astype(np.int32),
    numbers=np.log(log.table.select("price").to_numpy() / 30, dtype=np.float32),
)


def take(arrays, rows):
    return jax.tree.map(lambda array: array[rows], arrays)


model = esmm.ESMM(size=int(offsets[-1]), embedding_size=8, hidden=(32, 16))
params = jax.jit(model.init)(jax.random.key(0), take(features, slice(1)))
params = esmm.shift_logits(params, ctr=-2.0, cvr=-2.0)  # start near the base rates
optimizer = optax.adam(optax.cosine_decay_schedule(0.01, STEPS))
optimizer_state = optimizer.init(params)


@jax.jit
def step(params, optimizer_state, features, click, conversion):
    def mean_loss(params):
        ctr_logit, cvr_logit = model.apply(params, features)
        return jnp.mean(esmm.loss(ctr_logit, cvr_logit, click, conversion))

    updates, optimizer_state = optimizer.update(jax.grad(mean_loss)(params), optimizer_state)
    return optax.apply_updates(params, updates), optimizer_state


for rows in np.random.default_rng(0).integers(TRAINING_ROWS, size=(STEPS, BATCH_SIZE)):
    params, optimizer_state = step(params, optimizer_state, *take((features, click, conversion), rows))

rest = slice(TRAINING_ROWS, None)
logits = jax.jit(model.apply)(params, take(features, rest))
print(f"CTCVR AUC of the model: {metrics.auc(conversion[rest], esmm.ctcvr_logit(*logits)):.3f}")
print(f"CTCVR AUC of the truth: {metrics.auc(conversion[rest], log.truth['ctcvr'][rest]):.3f}")
