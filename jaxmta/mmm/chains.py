"""Running the sampler's chains from Python: a thread a core on a CPU, vectorised on an accelerator."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import jax
import numpy as np

from jaxmta import progress
from jaxmta.compiling import for_small_arrays
from jaxmta.mmm import linear, sampler
from jaxmta.mmm.problem import Problem

Method = Literal["threads", "vectorised"]

_advance_all = jax.vmap(sampler.advance, (0, None, None))


def run(
    problem: Problem,
    random: np.random.Generator,
    chains: int,
    warmup: int,
    draws: int,
    target_acceptance: float,
    method: Method | None,
) -> sampler.Samples:
    """What `mmm.sample` does, for several chains at once, with a progress bar. Arrays are [chain, draw, ...]."""
    method = method or ("threads" if jax.default_backend() == "cpu" else "vectorised")
    dtype, problem = problem.target.dtype, jax.device_put(problem)
    stretches = sampler.schedule(warmup, draws)
    keys = random.integers(2**32, size=(chains, 2), dtype=np.uint32)
    positions = random.uniform(-1, 1, (chains, problem.size)).astype(dtype)
    normal = random.standard_normal((chains, draws, linear.size(problem.factors)), dtype)
    starts = [
        sampler.begin(key, position, problem.dense, warmup + draws, target_acceptance)
        for key, position in zip(keys, positions, strict=True)
    ]
    if method == "vectorised":
        starts = [_stack(starts)]

    stopping = threading.Event()
    with (
        progress.bar("Sampling", chains * (warmup + draws)) as bar,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        lowered = for_small_arrays(sampler.advance if method == "threads" else _advance_all).lower(
            starts[0], stretches[0], problem
        )
        advance = pool.submit(lowered.compile)  # meanwhile, this thread traces the second program
        complete = (
            for_small_arrays(sampler.complete_all)
            .lower(normal[0], np.zeros((draws, problem.size), dtype), problem)
            .compile()
        )

        def walk(chain: sampler.Chain) -> sampler.Chain:
            for stretch in stretches:
                if not stopping.is_set():
                    chain = jax.block_until_ready(advance.result()(chain, stretch, problem))
                    if stretch.window:
                        chain = sampler.retune(jax.device_get(chain), stretch)
                    bar.update(int(np.subtract(stretch.stop, stretch.start)) * chains // len(starts))
            return chain

        try:
            ends = jax.device_get(list(pool.map(_in_float32(walk), starts)))
        finally:
            stopping.set()
        positions, divergent, steps = sampler.kept(_stack(ends) if method == "threads" else ends[0], warmup)
        finish = _in_float32(lambda normal, positions: jax.device_get(complete(normal, positions, problem)))
        found = _stack(list(pool.map(finish, normal, positions)))
    return sampler.Samples(found, divergent, steps)


def _in_float32(function: Callable[..., Any]) -> Callable[..., Any]:
    """A new thread starts with the process's precision, not with its parent's."""

    def wrapped(*arguments: Any) -> Any:
        with jax.enable_x64(False):
            return function(*arguments)

    return wrapped


def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
