"""The untrained state from which a fit starts."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import logit

from jaxmta.esmm import training
from jaxmta.esmm.network import ESMM, Params, shift_logits, spread
from jaxmta.features import Encoded

_ROWS_DRAWN = 4096  # a larger table repeats them, since gradients tell its ids apart


def untrained(
    model: ESMM, optimizer: optax.GradientTransformation, seed: int, features: Encoded, base_rates: tuple[float, float]
) -> training.State:
    """A state with random weights for these features' fields, whose logits start at this CTR and CVR."""
    row = jax.tree.map(lambda array: np.zeros((1, *array.shape[1:]), array.dtype), features)
    random, init = np.random.default_rng([seed, 3]), functools.partial(_init, model.clone(size=_ROWS_DRAWN))
    key_data = random.integers(2**32, size=2, dtype=np.uint32)
    if model.tower is None and model.bottom is None:
        params = jax.tree.map_with_path(functools.partial(_draw, random), jax.eval_shape(init, key_data, row))
    else:
        params = init(key_data, row)
    return _start(model.size, optimizer, params, logit(np.array(base_rates, np.float32)))


def _draw(random: np.random.Generator, path: tuple[Any, ...], like: jax.ShapeDtypeStruct) -> np.ndarray:
    """Built-in weights, drawn on the host: compiling JAX's generator would take most of a second."""
    deviation = 0.0 if path[-1].key == "bias" else spread(path[-2].key, like.shape)
    return random.normal(0, deviation, like.shape).astype(like.dtype)


@functools.partial(jax.jit, static_argnums=0)
def _init(model: ESMM, key_data: jax.Array, features: Encoded) -> Params:
    return dict(model.init(jax.random.wrap_key_data(key_data, impl="threefry2x32"), features))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _start(size: int, optimizer: optax.GradientTransformation, params: Params, logits: jax.Array) -> training.State:
    table = {"embedding": params["params"]["table"]["embedding"][jnp.arange(size) % _ROWS_DRAWN]}
    return training.start(shift_logits({"params": params["params"] | {"table": table}}, *logits), optimizer)
