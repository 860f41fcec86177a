"""The delayed-feedback loss on a flax network of your own, which gives each click a logit and a log rate."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxmta import delay, simulate

STEPS = 300

log = simulate.clicks(10_000, days=21, probability=0.2, mean_delay=6, categorical={}, numeric=["price", "visits"])
clicked, bought = log.table["clicked"], log.table["bought"]
converted = bought.is_not_null().to_numpy()
# The delay if the click has converted, and otherwise the time since the click, in days.
days = (bought.fill_null(log.as_of) - clicked).dt.total_seconds().to_numpy() / 86_400
features = np.log(log.table.select("price", "visits").to_numpy() / 40)


class Network(nn.Module):
    @nn.compact
    def __call__(self, features):
        scores = nn.Dense(2)(nn.tanh(nn.Dense(8)(features)))
        return scores[:, 0], scores[:, 1]


network, optimizer = Network(), optax.adam(optax.cosine_decay_schedule(0.05, STEPS))


@jax.jit
def train(key, features, days, converted):
    def mean_loss(params):
        logit, log_rate = network.apply(params, features)
        return -jnp.mean(delay.log_likelihood(logit, log_rate, days, converted))

    def step(_, state):
        params, optimizer_state = state
        updates, optimizer_state = optimizer.update(jax.grad(mean_loss)(params), optimizer_state)
        return optax.apply_updates(params, updates), optimizer_state

    params = network.init(key, features)
    params, _ = jax.lax.fori_loop(0, STEPS, step, (params, optimizer.init(params)))
    return jax.nn.sigmoid(network.apply(params, features)[0])


probability = np.asarray(train(jax.random.key(0), features, days, converted))
print(f"Converted so far: {converted.mean():.1%}")
print(f"In the end, by the network: {probability.mean():.1%}")
print(f"In the end, in truth: {log.probability.mean():.1%}")
