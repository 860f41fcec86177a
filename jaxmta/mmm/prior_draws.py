"""Draws from a problem's priors, made on the host."""

import jax
import numpy as np
import numpyro.distributions as dist

from jaxmta.mmm import posterior
from jaxmta.mmm.density import sampled_parts
from jaxmta.mmm.problem import STANDARD, Problem, gather
from jaxmta.mmm.shapes import Parameters, Shape


def draw(problem: Problem, random: np.random.Generator, count: int) -> dict[str, np.ndarray]:
    """Every parameter, as [draw, ...]."""
    priors = [prior for prior in problem.priors if prior.name != STANDARD]
    found = gather(priors, [of_distribution(p.distribution, (count, *p.shape), random) for p in priors])
    found |= posterior.each(_derived, problem.shape, found, problem)
    for term in problem.terms:
        normal = random.standard_normal((*[len(problem.target)] * term.by_geo, len(term.scale), count))
        found[term.name] = term.loc + term.scale * np.moveaxis(normal * found.get(term.amplitude or "", 1), -1, 0)
    return found


def _derived(_: Shape, parameters: Parameters, problem: Problem) -> dict[str, jax.Array]:
    return sampled_parts(parameters, problem).derived


def of_distribution(distribution: dist.Distribution, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Draws of a scalar distribution. The usual families use NumPy, since JAX takes seconds to compile them."""
    d = distribution
    match type(d):
        case dist.Beta:
            return random.beta(d.concentration1, d.concentration0, shape)
        case dist.Gamma:
            return random.gamma(d.concentration, 1 / d.rate, shape)
        case dist.HalfNormal:
            return np.abs(random.normal(0, d.scale, shape))
        case dist.LogNormal:
            return random.lognormal(d.loc, d.scale, shape)
        case dist.Normal:
            return random.normal(d.loc, d.scale, shape)
        case dist.Uniform:
            return random.uniform(d.low, d.high, shape)
    with jax.enable_x64(True):
        return np.asarray(d.sample(jax.random.key(int(random.integers(2**31))), shape), float)
