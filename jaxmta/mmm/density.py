"""The media mix model: as a numpyro function, and as a density with the Gaussian terms integrated out."""

import math
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float
from numpyro.distributions.transforms import biject_to

from jaxmta.mmm import linear
from jaxmta.mmm.effects import saturated, term_effect
from jaxmta.mmm.problem import STANDARD, Guess, Prior, Problem, gather
from jaxmta.mmm.shapes import Parameters


class Parts(NamedTuple):
    """What follows from the sampled parameters alone."""

    derived: dict[str, Array]  # beta, and each sampled term's coefficients, by geo
    mean: Float[Array, "geo time"]  # the KPI from media and from the terms that are not integrated out
    lift: Float[Array, "test"] | None


def numpyro_model(problem: Problem) -> None:
    """The whole model, for any of numpyro's tools. It has the posterior that `mmm.sample` draws from."""
    priors = [prior for prior in problem.priors if prior.name != STANDARD]
    values = [numpyro.sample(problem.site(p), p.distribution.expand(p.shape).to_event()) for p in priors]
    parameters = gather(priors, values)
    derived, mean, lift = sampled_parts(parameters, problem)
    if "beta" not in parameters:
        numpyro.deterministic("beta", derived["beta"])
    for term in problem.terms:
        size = (len(problem.target),) * term.by_geo + term.loc.shape
        prior = dist.Normal(term.loc, term.spread(parameters)).expand(size).to_event()
        mean += jnp.sum(term.basis * (numpyro.sample(term.name, prior) - term.loc), axis=-1).T
    numpyro.sample("kpi", _noise(parameters, mean, problem.weight, parameters.get("degrees")), obs=problem.target)
    if problem.experiments is not None:
        numpyro.sample("lift", dist.Normal(lift).to_event(), obs=problem.experiments.lift)


def log_density(position: Float[Array, "size"], problem: Problem) -> Float[Array, ""]:
    """The log posterior, up to a constant, at an unconstrained vector of length `problem.size`."""
    parameters, total = constrain(position, problem)
    _, mean, lift = sampled_parts(parameters, problem)
    total += linear.log_marginal(problem.terms, problem.factors, parameters, problem.target - mean)
    if problem.experiments is not None:
        total -= jnp.sum(jnp.square(lift - problem.experiments.lift)) / 2
    if STANDARD in parameters:
        total += _student_correction(parameters, problem, mean)
    return total


def constrain(position: Float[Array, "size"], problem: Problem) -> tuple[dict[str, Array], Array]:
    """The parameters at a position, and the position's log prior density."""
    chex.assert_shape(position, (problem.size,))
    ends = np.cumsum([math.prod(prior.shape) for prior in problem.priors])
    values, log_prior = [], jnp.zeros((), position.dtype)
    for prior, free in zip(problem.priors, jnp.split(position, ends[:-1]), strict=True):
        value, log_jacobian = _within_support(free, prior)
        log_prior += jnp.sum(prior.distribution.log_prob(value) + log_jacobian)
        values.append(value.reshape(prior.shape))
    parameters = gather(problem.priors, values)
    if problem.guess is not None:
        parameters["beta_deviation"], change = _steer(
            parameters["beta_deviation"], parameters["beta_spread"], problem.guess
        )
        log_prior += change
    return parameters, log_prior


def complete(normal: Float[Array, "coefficient"], position: Float[Array, "size"], problem: Problem) -> dict[str, Array]:
    """Every parameter of one draw: those at the position, beta, and the terms' coefficients given them."""
    parameters, _ = constrain(position, problem)
    derived, mean, _ = sampled_parts(parameters, problem)
    normal = parameters.pop(STANDARD, normal).ravel()
    coefficients = linear.draw(normal, problem.terms, problem.factors, parameters, problem.target - mean)
    deviations = {prior.name for prior in problem.priors if prior.geos is not None}  # `derived` holds what they give
    return {name: value for name, value in parameters.items() if name not in deviations} | derived | coefficients


def sampled_parts(parameters: Parameters, problem: Problem) -> Parts:
    """Media's effects, and those of the terms that are not integrated out."""
    geos, periods = problem.target.shape
    unit = saturated(problem.shape, parameters, problem.past)
    beta = _beta(parameters, problem, unit)
    effects = beta.T[..., None] * unit
    mean, derived = effects[..., :periods].sum(axis=0), {"beta": jnp.broadcast_to(beta, (geos, len(unit)))}
    for name, basis in problem.sampled_bases.items():
        derived[name] = parameters[name] * _by_geo(parameters, name)
        mean += term_effect(name, basis, {**parameters, **derived}).sum(axis=-1).T
    if (tests := problem.experiments) is None:
        return Parts(derived, mean, None)
    return Parts(derived, mean, jnp.sum(tests.weights * effects[np.array(tests.channels), :, periods:], axis=(1, 2)))


def _within_support(free: Array, prior: Prior) -> tuple[Array, Array | int]:
    """A free number as a value that the prior allows, and the log Jacobian.

    The likelihood is even in an amplitude, so a half-normal one is folded. Its logarithm would have a long tail
    whenever the data allows 0, and would be the slowest number to mix.
    """
    if prior.name.endswith("_amplitude") and type(prior.distribution) is dist.HalfNormal:
        return jnp.maximum(jnp.abs(free), 1e-4) * prior.distribution.scale / 4, 0
    transform = biject_to(prior.distribution.support)
    value = transform(free)
    return value, transform.log_abs_det_jacobian(free, value)


def _steer(free: Array, spread: Array, guess: Guess) -> tuple[Array, Array]:
    """The geos' deviations, and what they add to the free numbers' standard normal log density.

    The free numbers are standardised by the deviations' posterior given the spread, as the guess has it. They are
    then nearly independent of the spread, both where the data says much about a geo and where it says little.
    """
    precision = 1 + spread**2 * guess.information
    deviation = spread * guess.information * guess.estimate / precision + free * jax.lax.rsqrt(precision)
    return deviation, jnp.sum(free**2 - deviation**2 - jnp.log(precision)) / 2


def _by_geo(parameters: Parameters, name: str) -> Array | int:
    """Each geo's multiple of a partially pooled parameter."""
    if f"{name}_deviation" not in parameters:
        return 1
    return jnp.exp(parameters[f"{name}_spread"] * parameters[f"{name}_deviation"])


def _beta(parameters: Parameters, problem: Problem, unit: Array) -> Float[Array, "geo channel"]:
    """The beta that gives each channel its part of media's share, or its ROAS, unless beta itself is sampled."""
    relative = _by_geo(parameters, "beta") * jnp.ones((1, len(unit)), unit.dtype)
    sizes = {name: parameters[name] for name in ("split", "roas", "beta") if name in parameters}
    if "split" in sizes:
        sizes["split"] = parameters["share"] * jax.nn.softmax(problem.log_spend + sizes["split"])
    order = np.argsort([channel for name in sizes for channel in problem.entries(name)])
    size = jnp.concatenate(list(sizes.values()))[order] if len(sizes) > 1 else next(iter(sizes.values()))
    if len(given := problem.entries("beta")) == len(unit):
        return size * relative
    at_one = jnp.sum(jnp.sum(problem.anchors * unit, axis=2) * relative.T, axis=1)
    return size * relative / jnp.where(np.isin(np.arange(len(unit)), given), 1, at_one)


def _noise(parameters: Parameters, mean: Array, weight: chex.Array, degrees: Array | None) -> dist.Distribution:
    scale = parameters["noise"] / jnp.sqrt(jnp.where(weight > 0, weight, 1))
    if degrees is None:
        return dist.Normal(mean, scale, validate_args=False).mask(weight > 0).to_event()
    return dist.StudentT(degrees, mean, scale, validate_args=False).mask(weight > 0).to_event()


def _student_correction(parameters: Parameters, problem: Problem, mean: Array) -> Array:
    """The log ratio of the Student-t likelihood to the normal one that was integrated.

    The terms' coefficients are sampled as the standard normal numbers that would give them under normal noise.
    That is exact whatever the normal model's weights, and nearly whitens them if it gives outliers little weight.
    """
    found = linear.draw(parameters[STANDARD].ravel(), problem.terms, problem.factors, parameters, problem.target - mean)
    mean += sum(jnp.sum(term.basis * (found[term.name] - term.loc), axis=-1).T for term in problem.terms)
    student = _noise(parameters, mean, problem.weight, parameters["degrees"])
    normal = _noise(parameters, mean, problem.factors.weight, None)
    return student.log_prob(problem.target) - normal.log_prob(problem.target)
