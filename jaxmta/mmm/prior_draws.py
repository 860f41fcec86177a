"""Draws from a problem's priors, made on the host."""

import jax
import numpy as np

from jaxmta import distributions
from jaxmta.mmm import posterior
from jaxmta.mmm.density import sampled_parts
from jaxmta.mmm.problem import STANDARD, Problem, gather
from jaxmta.mmm.shapes import Parameters, Shape


def draw(problem: Problem, random: np.random.Generator, count: int) -> dict[str, np.ndarray]:
    """Every parameter, as [draw, ...]."""
    priors = [prior for prior in problem.priors if prior.name != STANDARD]
    found = gather(priors, [distributions.draw(p.distribution, (count, *p.shape), random) for p in priors])
    found |= posterior.each(_derived, problem.shape, found, problem)
    for term in problem.terms:
        normal = random.standard_normal((*[len(problem.target)] * term.by_geo, len(term.scale), count))
        found[term.name] = term.loc + term.scale * np.moveaxis(normal * found.get(term.amplitude or "", 1), -1, 0)
    return found


def _derived(_: Shape, parameters: Parameters, problem: Problem) -> dict[str, jax.Array]:
    return sampled_parts(parameters, problem).derived
