"""Running the sampler's chains from Python: a thread a core on a CPU, vectorised on an accelerator."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from jaxmta import devices, padding, processes, progress, threads
from jaxmta.compiling import for_small_arrays
from jaxmta.mmm import linear, sampler
from jaxmta.mmm.problem import Problem
from jaxmta.pacing import Pace
from jaxmta.processes import Mesh

Method = Literal["threads", "vectorised"]

_DRAWS_A_CALL = 100
_advance_all = jax.vmap(sampler.advance, (0, None, None))


class _Start(NamedTuple):
    """All of a chain's random numbers, so that its draws do not depend on where it runs."""

    chain: sampler.Chain
    normal: np.ndarray  # [draw, coefficient]


def run(
    problem: Problem,
    random: np.random.Generator,
    chains: int,
    warmup: int,
    draws: int,
    target_acceptance: float,
    method: Method | None,
    mesh: Mesh = None,
) -> sampler.Samples:
    """What `mmm.sample` does, for several chains at once, with a progress bar. Arrays are [chain, draw, ...].

    Each device of a mesh runs its own chains, and waits for no other.
    """
    method, dtype = method or ("threads" if platform(mesh) == "cpu" else "vectorised"), problem.target.dtype
    keys = random.integers(2**32, size=(chains, 2), dtype=np.uint32)
    positions = random.uniform(-1, 1, (chains, problem.size)).astype(dtype)
    normal = random.standard_normal((chains, draws, linear.size(problem.factors)), dtype)
    if mesh is not None:
        given = problem.past, problem.target, problem.priors, problem.experiments, keys, warmup, draws
        processes.check_same("the data, the model or the key", processes.digest(jax.tree.leaves(given)), mesh)

    def start(place: int) -> _Start:
        chain = sampler.begin(keys[place], positions[place], problem.dense, warmup + draws, target_acceptance)
        return _Start(chain, normal[place])

    with progress.bar("Sampling", len(processes.own(range(chains), mesh)) * (warmup + draws)) as bar:
        shares = [list(map(start, places)) for places in devices.shares(chains, mesh)]
        on_device = functools.partial(_on_device, problem, warmup, method, bar.update)
        found = devices.each(on_device, shares, "Devices", mesh)
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *found)


def platform(mesh: Mesh) -> str:
    """The kind of device that the chains run on, such as "cpu"."""
    return jax.default_backend() if mesh is None else mesh.devices.flat[0].platform


@jax.enable_x64(False)
def _on_device(
    problem: Problem, warmup: int, method: Method, report: Callable[[int], object], starts: Sequence[_Start]
) -> sampler.Samples:
    """Compile for the default device, and run these chains there. This thread only traces and waits."""
    problem, stretches = jax.device_put(problem), sampler.schedule(warmup, len(starts[0].normal))
    step = for_small_arrays(_advance_all if method == "vectorised" else sampler.advance)
    firsts = [_stack([start.chain for start in starts])] if method == "vectorised" else [s.chain for s in starts]
    advance = threads.aside(step.lower(firsts[0], stretches[0], problem).compile)  # while the next is traced
    blocks = (
        np.zeros((_DRAWS_A_CALL, size), problem.target.dtype) for size in (linear.size(problem.factors), problem.size)
    )
    complete = threads.aside(for_small_arrays(sampler.complete_all).lower(*blocks, problem).compile)

    @jax.enable_x64(False)  # a new thread starts with the process's precision, not with its parent's
    def walk(chain: sampler.Chain) -> tuple[np.ndarray, ...]:
        pace, compiled = Pace(), advance.result()
        for stretch in stretches:
            for span in pace.spans(int(stretch.start), int(stretch.stop)):
                part = stretch._replace(start=np.int32(span.start), stop=np.int32(span.stop))
                chain = jax.block_until_ready(compiled(chain, part, problem))
                report(len(span) * len(starts) // len(firsts))
            if stretch.window:
                chain = sampler.retune(jax.device_get(chain), stretch)
        return sampler.kept(jax.device_get(chain), warmup)

    @jax.enable_x64(False)
    def finish(series: tuple[np.ndarray, np.ndarray]) -> dict[str, np.ndarray]:
        found, count = [], len(series[0])
        for first in range(0, count, _DRAWS_A_CALL):
            threads.checkpoint()
            block = (padding.pad(values[first : first + _DRAWS_A_CALL], _DRAWS_A_CALL) for values in series)
            found.append(jax.device_get(complete.result()(*block, problem)))
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *found)

    ends = list(threads.stream(walk, firsts, len(firsts)))
    positions, divergent, steps = ends[0] if method == "vectorised" else _stack(ends)
    drawn = threads.stream(finish, zip((start.normal for start in starts), positions, strict=True))
    return sampler.Samples(_stack(list(drawn)), divergent, steps)


def _stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
