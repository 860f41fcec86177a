"""NUTS on the integrated density. One loop serves warm-up and sampling alike, so it is compiled once."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxmta.mmm import linear
from jaxmta.mmm.density import complete, log_density
from jaxmta.mmm.metric import Metric, identity, learn
from jaxmta.mmm.problem import Problem

TARGET_ACCEPTANCE = 0.9


class Stretch(NamedTuple):
    """Some steps of a chain, and what to tune."""

    start: Int[ArrayLike, ""]
    stop: Int[ArrayLike, ""]
    warm_up: Bool[ArrayLike, ""]
    window: Int[ArrayLike, ""]  # afterwards, learn the mass matrix from this many steps, unless it is 0


class Chain(NamedTuple):
    """A chain's state and history. It starts as NumPy arrays, so that setting it up compiles nothing."""

    key: Any  # as `jax.random.key_data`
    target_acceptance: Any
    state: Any  # blackjax's position, log density and gradient
    tuner: Any  # blackjax's dual averaging of the step size
    metric: Metric
    history: Any  # [step, position + gradient + (whether it diverged, its count of leapfrog steps)]


class Samples(NamedTuple):
    draws: dict[str, Float[Array, "draw ..."]]
    divergent: Bool[Array, "draw"]
    leapfrog_steps: Int[Array, "draw"]


def sample(
    key: Array,
    problem: Problem,
    *,
    warmup: int = 1000,
    draws: int = 1000,
    target_acceptance: float = TARGET_ACCEPTANCE,
) -> Samples:
    """Run one chain. `vmap` it over keys for several chains, or over problems for several advertisers.

    The draws have the problem's dtype. The chain moves in JAX's widest, as blackjax's own numbers do.
    """
    given, dtype = jnp.result_type(problem.target), jnp.result_type(float)
    problem = jax.tree.map(lambda leaf: leaf.astype(dtype), problem)

    def take(chain: Chain, stretch: Stretch) -> tuple[Chain, None]:
        chain = advance(chain, stretch, problem)
        return optax.tree.where(jnp.greater(stretch.window, 0), retune(chain, stretch), chain), None

    start_key, chain_key, linear_key = jax.random.split(key, 3)
    position = jax.random.uniform(start_key, (problem.size,), dtype, -1, 1)
    bits = jax.random.bits(chain_key, (2,), jnp.uint32)
    chain = begin(bits, position, problem.dense, warmup + draws, target_acceptance)
    chain, _ = jax.lax.scan(take, chain, jax.tree.map(lambda *values: np.array(values), *schedule(warmup, draws)))
    normal = jax.random.normal(linear_key, (draws, linear.size(problem.factors)), dtype)
    positions, divergent, steps = kept(chain, warmup)
    return Samples(optax.tree.cast(complete_all(normal, positions, problem), given), divergent, steps)


def kept(chain: Chain, warmup: int) -> tuple[Any, Any, Any]:
    """After warm-up: the positions, which steps diverged, and their counts of leapfrog steps."""
    history = chain.history[..., warmup:, :]
    return history[..., : chain.state.position.shape[-1]], history[..., -2] > 0, history[..., -1].astype(int)


def complete_all(normal: Array, positions: Array, problem: Problem) -> dict[str, Array]:
    """Every parameter of every draw, one draw at a time to keep memory small."""
    return jax.lax.map(lambda pair: complete(pair[0], pair[1], problem), (normal, positions))


def schedule(warmup: int, draws: int) -> list[Stretch]:
    """Windows that double in length teach the mass matrix; the last tenth of warm-up tunes the step alone."""
    ends = [end for doubling in range(6) if (end := (warmup * 9 // 10) >> doubling) >= 20][::-1]
    starts = dict(zip(ends, [ends[0] // 2, *ends], strict=False)) if ends else {}
    stops = sorted({0, *ends, warmup, warmup + draws})
    return [
        Stretch(np.int32(start), np.int32(stop), np.bool_(start < warmup), np.int32(stop - starts.get(stop, stop)))
        for start, stop in itertools.pairwise(stops)
    ]


def begin(key: ArrayLike, position: Any, dense: int, steps: int, target_acceptance: float) -> Chain:
    """A chain at a position.

    Its density starts at minus infinity, so the first proposal is accepted and brings the true density and
    gradient with it. Evaluating them here would put a second copy of the model in the program.
    """
    size, number = len(position), position.dtype.type
    state = _blackjax().mcmc.hmc.HMCState(position, number(-np.inf), np.zeros(size, number))
    metric, history = identity(dense, size, number), np.zeros((steps, 2 * size + 2), number)
    return Chain(key, number(target_acceptance), state, _tuner(np.log(number(0.05))), metric, history)


def advance(chain: Chain, stretch: Stretch, problem: Problem) -> Chain:
    """Take the stretch's steps. Each moves in coordinates where the mass matrix is the identity."""
    _, tune, tuned = _blackjax().adaptation.step_size.dual_averaging_adaptation(chain.target_acceptance)
    kernel, key = _blackjax().mcmc.nuts.build_kernel(), jax.random.wrap_key_data(chain.key, impl="threefry2x32")

    def step(index: Array, chain: Chain) -> Chain:
        origin, density, gradient = chain.state

        def position(move: Array) -> Array:
            return origin + chain.metric.move(move)

        here = type(chain.state)(jnp.zeros_like(origin), density, chain.metric.whiten(gradient))
        step_size = jnp.where(stretch.warm_up, jnp.exp(chain.tuner.log_step_size), tuned(chain.tuner))
        there, info = kernel(
            jax.random.fold_in(key, index),
            here,
            lambda move: log_density(position(move), problem),
            step_size,
            np.ones(origin.shape, origin.dtype),
        )
        gradient = chain.metric.restore(there.logdensity_grad)
        state = there._replace(position=position(there.position), logdensity_grad=gradient)
        row = jnp.hstack([state.position, gradient, info.is_divergent, info.num_integration_steps])
        tuner = optax.tree.where(stretch.warm_up, tune(chain.tuner, info.acceptance_rate), chain.tuner)
        history = jax.lax.dynamic_update_index_in_dim(chain.history, row.astype(origin.dtype), index, 0)
        return chain._replace(state=state, tuner=tuner, history=history)

    return jax.lax.fori_loop(stretch.start, stretch.stop, step, chain)


def retune(chain: Chain, stretch: Stretch) -> Chain:
    """Learn the mass matrix from the stretch's window, in NumPy if the chain's arrays are NumPy's."""
    size, index = chain.state.position.shape[-1], np.arange(chain.history.shape[-2])[:, None]
    count = chain.history.__array_namespace__().maximum(stretch.window, 1)
    inside = (stretch.stop - count <= index) & (stretch.stop > index)
    metric = learn(chain.history[..., :size], chain.history[..., size:-2], inside, chain.metric.root.shape[-1])
    return chain._replace(tuner=_tuner(chain.tuner.log_step_size_avg), metric=metric)


def _tuner(log_step: Any) -> Any:
    """Dual averaging, started afresh from a step size."""
    count, state = np.ones(log_step.shape, np.int32), _blackjax().adaptation.step_size.DualAveragingAdaptationState
    return state(log_step, log_step, count, 0 * log_step, log_step + 1)


def _blackjax() -> Any:
    """Importing it computes an array, which starts the backend, and which inside `jit` would be a leaked tracer."""
    with jax.ensure_compile_time_eval(), jax.transfer_guard("allow"):
        import blackjax
    return blackjax
