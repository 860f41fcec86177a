"""Running the sampler's chains from Python: a thread a core on a CPU, vectorised on an accelerator."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from jaxmta import devices, padding, processes, progress, threads
from jaxmta.compiling import ahead, for_small_arrays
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
    method, dtype = method or ("vectorised" if devices.accelerated(mesh) else "threads"), problem.target.dtype
    keys = random.integers(2**32, size=(chains, 2), dtype=np.uint32)
    positions = random.uniform(-1, 1, (chains, problem.size)).astype(dtype)
    normal = random.standard_normal((chains, draws, linear.size(problem.factors)), dtype)
    if mesh is not None:
        bases = [term.basis for term in problem.terms], problem.sampled_bases, np.round(problem.weight, 3)
        given = problem.past, problem.target, problem.priors, problem.experiments, bases, keys, warmup, draws
        processes.check_same("the data, the model or the key", processes.digest(jax.tree.leaves(given)), mesh)

    def start(place: int) -> _Start:
        chain = sampler.begin(keys[place], positions[place], problem.dense, warmup + draws, target_acceptance)
        return _Start(chain, normal[place])

    with progress.bar("Sampling", len(processes.own(range(chains), mesh)) * (warmup + draws)) as bar:
        shares = [list(map(start, places)) for places in devices.shares(chains, mesh)]
        on_device = functools.partial(_on_device, problem, warmup, method, bar.update)
        found = devices.each(on_device, shares, "Devices", mesh)
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *found)


def _on_device(
    problem: Problem, warmup: int, method: Method, report: Callable[[int], object], starts: Sequence[_Start]
) -> sampler.Samples:
    """Run these chains on the default device. This thread only traces and waits, so it hears an interrupt."""
    stretches, vectorised = sampler.schedule(warmup, len(starts[0].normal)), method == "vectorised"
    chains = [_stack([start.chain for start in starts])] if vectorised else [start.chain for start in starts]
    programs = _compile(problem, _advance_all if vectorised else sampler.advance, chains[0], stretches[0])

    def walk(chain: sampler.Chain) -> tuple[Any, ...]:
        end = programs.walk(chain, stretches, lambda steps: report(steps * len(starts) // len(chains)))
        return sampler.kept(end, warmup)

    ends = list(threads.stream(walk, chains, len(chains)))
    positions, divergent, steps = ends[0] if vectorised else _stack(ends)
    drawn = threads.stream(lambda place: programs.finish(starts[place].normal, positions[place]), range(len(starts)))
    return sampler.Samples(_stack(list(drawn)), divergent, steps)


class _Programs(NamedTuple):
    """A problem on one device, and what is being compiled for it. Each thread must choose float32 for itself."""

    problem: Problem
    advance: Future[Any]
    complete: Future[Any]

    def walk(
        self, chain: sampler.Chain, stretches: Sequence[sampler.Stretch], report: Callable[[int], object]
    ) -> sampler.Chain:
        """A chain after all its steps."""
        pace, advance = Pace(), threads.wait(self.advance)
        with jax.enable_x64(False):
            for stretch in stretches:
                for span in pace.spans(*np.array([stretch.start, stretch.stop]).tolist()):
                    part = stretch._replace(start=np.int32(span.start), stop=np.int32(span.stop))
                    chain = jax.block_until_ready(advance(chain, part, self.problem))
                    report(len(span))
                if stretch.window:
                    chain = sampler.retune(jax.device_get(chain), stretch)
        return jax.device_get(chain)

    def finish(self, normal: np.ndarray, positions: np.ndarray) -> dict[str, np.ndarray]:
        """Every parameter of one chain's draws."""
        found, complete = [], threads.wait(self.complete)
        with jax.enable_x64(False):
            for first in range(0, len(normal), _DRAWS_A_CALL):
                threads.checkpoint()
                block = (padding.pad(own[first : first + _DRAWS_A_CALL], _DRAWS_A_CALL) for own in (normal, positions))
                found.append(jax.device_get(complete(*block, self.problem)))
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(normal)], *found)


def _compile(problem: Problem, step: Callable[..., Any], chain: sampler.Chain, stretch: sampler.Stretch) -> _Programs:
    """The first program compiles while the second is traced. The problem names the device, so all share one trace."""
    device, sizes = jax.device_put(np.float32(0)).device, (linear.size(problem.factors), problem.size)
    with jax.enable_x64(False), jax.default_device(None):
        problem = jax.device_put(problem, device)
        advance = ahead(for_small_arrays(step), chain, stretch, problem)
        blocks = (np.zeros((_DRAWS_A_CALL, size), problem.target.dtype) for size in sizes)
        complete = ahead(for_small_arrays(sampler.complete_all), *blocks, problem)
    return _Programs(problem, advance, complete)


def _stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
