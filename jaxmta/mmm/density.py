"""The media mix model: as a numpyro function, and as a density with the Gaussian terms integrated out."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float
from numpyro.distributions.transforms import biject_to

from jaxmta.mmm import linear
from jaxmta.mmm.effects import Parameters, Shape, saturated, term_effect


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Prior:
    """One distribution for some entries of a sampled parameter."""

    name: str = field(metadata={"static": True})
    distribution: dist.Distribution
    entries: tuple[int, ...] | None = field(default=None, metadata={"static": True})  # None for a scalar

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.entries is None else (len(self.entries),)

    @property
    def site(self) -> str:
        """Its name in the numpyro model."""
        return f"{self.name}:{self.entries[0]}" if self.entries and self.entries[0] else self.name


class Problem(NamedTuple):
    """Scaled data and priors, as a pytree. `mmm.prepare` makes one."""

    shape: Shape
    past: Float[Array, "channel lag time*geo"]
    target: Float[Array, "time geo"]  # the KPI, less the terms' prior means
    priors: tuple[Prior, ...]
    terms: tuple[linear.Term, ...]
    sampled_bases: dict[str, Float[chex.Array, "time geo column"]]  # of terms whose priors are not Gaussian
    factors: linear.Factors  # holds each row's weight
    total: Float[Array, ""]  # the KPI of the rows that count, of which media causes a share
    log_spend: Float[chex.Array, "channel"]

    @property
    def size(self) -> int:
        """How many numbers the sampler moves."""
        return sum(int(np.prod(prior.shape)) for prior in self.priors)


def numpyro_model(problem: Problem) -> None:
    """The whole model, for any of numpyro's tools. It has the posterior that `mmm.sample` draws from."""
    values = [numpyro.sample(p.site, p.distribution.expand(p.shape).to_event()) for p in problem.priors]
    parameters = gather(problem.priors, values)
    beta, mean = sampled_parts(parameters, problem)
    if "beta" not in parameters:
        numpyro.deterministic("beta", beta)
    for term in problem.terms:
        size = (problem.target.shape[1],) * term.by_geo + term.loc.shape
        prior = dist.Normal(term.loc, term.spread(parameters)).expand(size).to_event()
        mean += jnp.sum(term.basis * (numpyro.sample(term.name, prior) - term.loc), axis=-1)
    weight = problem.factors.weight.T
    noise = parameters["noise"] / jnp.sqrt(jnp.where(weight > 0, weight, 1))
    numpyro.sample("kpi", dist.Normal(mean, noise).mask(weight > 0).to_event(), obs=problem.target)


def log_density(position: Float[Array, "size"], problem: Problem) -> Float[Array, ""]:
    """The log posterior, up to a constant, at an unconstrained vector of length `problem.size`."""
    parameters, log_prior = constrain(position, problem)
    _, mean = sampled_parts(parameters, problem)
    return log_prior + linear.log_marginal(problem.terms, problem.factors, parameters, problem.target - mean)


def constrain(position: Float[Array, "size"], problem: Problem) -> tuple[dict[str, Array], Array]:
    """The parameters at a position, and the position's log prior density."""
    chex.assert_shape(position, (problem.size,))
    ends = np.cumsum([np.prod(prior.shape) for prior in problem.priors], dtype=int)
    values, log_prior = [], jnp.zeros((), position.dtype)
    for prior, free in zip(problem.priors, jnp.split(position, ends[:-1]), strict=True):
        transform = biject_to(prior.distribution.support)
        value = transform(free)
        log_prior += jnp.sum(prior.distribution.log_prob(value) + transform.log_abs_det_jacobian(free, value))
        values.append(value.reshape(prior.shape))
    return gather(problem.priors, values), log_prior


def complete(normal: Float[Array, "coefficient"], position: Float[Array, "size"], problem: Problem) -> dict[str, Array]:
    """Every parameter of one draw: those at the position, beta, and the terms' coefficients given them."""
    parameters, _ = constrain(position, problem)
    beta, mean = sampled_parts(parameters, problem)
    coefficients = linear.draw(normal, problem.terms, problem.factors, parameters, problem.target - mean)
    return parameters | coefficients | {"beta": beta}


def sampled_parts(parameters: Parameters, problem: Problem) -> tuple[Array, Array]:
    """Beta by geo and channel, and the KPI from media and from the terms that are not integrated out."""
    periods, geos = problem.target.shape
    unit = saturated(problem.shape, parameters, problem.past)
    if "beta" in parameters:
        beta = parameters["beta"]
    else:
        parts = problem.total * parameters["share"] * jax.nn.softmax(problem.log_spend + parameters["split"])
        beta = parts / jnp.sum(unit * (problem.factors.weight.T > 0).ravel(), axis=1)
    mean = jnp.sum(beta[:, None] * unit, axis=0).reshape(periods, geos)
    for name, basis in problem.sampled_bases.items():
        mean += term_effect(name, basis, parameters).sum(axis=-1)
    return jnp.broadcast_to(beta, (geos, len(beta))), mean


def gather(priors: tuple[Prior, ...], values: list[Any]) -> dict[str, Any]:
    """Put the entries of each parameter together, in order."""
    pieces: dict[str, list[Any]] = defaultdict(list)
    entries: dict[str, list[int]] = defaultdict(list)
    for prior, value in zip(priors, values, strict=True):
        pieces[prior.name].append(value)
        entries[prior.name] += prior.entries or []
    return {
        name: parts[0]
        if len(parts) == 1
        else parts[0].__array_namespace__().concatenate(parts)[np.argsort(entries[name])]
        for name, parts in pieces.items()
    }
