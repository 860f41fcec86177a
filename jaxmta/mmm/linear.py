"""The baseline's Gaussian coefficients, integrated out exactly and drawn afterwards.

A term whose prior scale is proportional to the noise has its own coefficients in each geo, and is projected
out once, before sampling. The other terms are shared by all geos. Those under the most common amplitude are
rotated so that their precision is diagonal; the few that remain cost a small Cholesky factorisation.
All algebra is on coefficients divided by their prior scale.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmta.matrices import dot, inverse_root
from jaxmta.mmm.shapes import Parameters


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Term:
    """A basis whose coefficients have the prior Normal(loc, amplitude x scale)."""

    name: str = field(metadata={"static": True})
    basis: Float[chex.Array, "time geo column"]  # a shared term has one geo
    loc: Float[chex.Array, "column"]
    scale: Float[chex.Array, "column"]
    amplitude: str | None = field(default=None, metadata={"static": True})  # a sampled parameter, or 1

    @property
    def by_geo(self) -> bool:
        return self.amplitude == "noise"

    def spread(self, parameters: Parameters) -> Array:
        """The prior's standard deviation."""
        return self.scale * (1 if self.amplitude is None else parameters[self.amplitude])


class Factors(NamedTuple):
    """All that can be worked out before sampling, from the terms and the rows' weights. It has no gradient."""

    weight: Float[Array, "geo time"]
    local: Float[Array, "geo own time"]  # the basis of each geo's own terms, rotated to be orthogonal
    local_precision: Float[Array, "geo own"]
    local_rotation: Float[Array, "geo own own"]
    shared: Float[Array, "main+rest time"]
    rotation: Float[Array, "main main"]
    main: Float[Array, "main"]  # these three are blocks of the shared basis's Gram matrix, net of the local
    cross: Float[Array, "main rest"]
    rest: Float[Array, "rest rest"]


def _blocks(terms: Sequence[Term]) -> tuple[list[Term], list[Term], list[Term]]:
    """The terms by geo, the shared terms under the amplitude that has the most columns, and the rest."""
    shared = [term for term in terms if not term.by_geo]
    columns = Counter(term.amplitude for term in shared for _ in range(term.basis.shape[-1]))
    main = max(columns, key=columns.__getitem__, default=None)
    return (
        [term for term in terms if term.by_geo],
        [term for term in shared if term.amplitude == main],
        [term for term in shared if term.amplitude != main],
    )


def factorise(terms: Sequence[Term], weight: Float[np.ndarray, "time geo"]) -> Factors:
    """Work out the factors, in NumPy."""

    def columns(block: list[Term], geos: int) -> np.ndarray:
        scaled = [np.broadcast_to(t.basis * t.scale, (len(weight), geos, len(t.scale))) for t in block]
        return np.concatenate([np.zeros((len(weight), geos, 0)), *scaled], axis=-1).transpose(1, 2, 0)

    by_geo, main, rest = _blocks(terms)
    rows = weight.T[:, None]
    local, shared = columns(by_geo, len(rows)), columns(main + rest, 1)[0]
    strength, local_rotation = np.linalg.eigh((local * rows) @ local.mT)
    local, precision = local_rotation.mT @ local, 1 + strength.clip(0)
    overlap = (local * rows) @ shared.T
    gram = (shared * weight.sum(axis=1)) @ shared.T - (overlap.mT @ (overlap / precision[..., None])).sum(0)
    size = sum(len(term.scale) for term in main)
    spectrum, rotation = np.linalg.eigh(gram[:size, :size])
    shared[:size] = rotation.T @ shared[:size]
    blocks = spectrum.clip(0), rotation.T @ gram[:size, size:], gram[size:, size:]
    return Factors(weight.T, local, precision, local_rotation, shared, rotation, *blocks)  # type: ignore[arg-type]


def log_marginal(
    terms: Sequence[Term], factors: Factors, parameters: Parameters, residual: Float[Array, "geo time"]
) -> Float[Array, ""]:
    """The log density of what the sampled parts leave of the KPI, with every term integrated out."""
    noise, known = parameters["noise"], factors.weight > 0
    constant = jnp.log(jnp.where(known, factors.weight / (2 * np.pi), 1)).sum() - jnp.log(factors.local_precision).sum()
    deviance = _deviance(factors, residual, noise, _ridge(terms, parameters))
    return (constant - deviance) / 2 - known.sum() * jnp.log(noise)


def draw(
    normal: Float[Array, "coefficient"],
    terms: Sequence[Term],
    factors: Factors,
    parameters: Parameters,
    residual: Float[Array, "geo time"],
) -> dict[str, Array]:
    """The terms' coefficients, from their exact conditional distribution, given standard normal numbers."""
    by_geo, main, rest = _blocks(terms)
    shock = parameters["noise"] * normal
    mode = _solve(factors, residual, _ridge(terms, parameters), shock)
    size = len(factors.main)
    shared = jnp.concatenate([dot(factors.rotation, mode.shared[:size]), mode.shared[size:]])
    local = dot(factors.local_rotation, mode.local)
    return _by_term(by_geo, local) | _by_term(main + rest, shared)


def size(factors: Factors) -> int:
    """How many coefficients there are."""
    return len(factors.shared) + factors.local_precision.size


class _Mode(NamedTuple):
    local: Float[Array, "geo own"]
    shared: Float[Array, "main+rest"]
    variance: Float[Array, "main+rest"]  # of each shared coefficient, for noise of 1
    log_determinant: Float[Array, ""]  # of their precision


def _dot_left(vector: Array, matrix: Array) -> Array:
    return jnp.sum(vector[..., None] * matrix, axis=-2)


def _across(left: Array, right: Array) -> Array:
    """`left.T @ right`, also as a sum."""
    return jnp.sum(left[:, :, None] * right[:, None, :], axis=0)


def _ridge(terms: Sequence[Term], parameters: Parameters) -> Float[Array, "main+rest"]:
    """Each shared coefficient's prior precision, in units of the noise's."""
    _, main, rest = _blocks(terms)
    noise = parameters["noise"]
    ratios = [jnp.full(len(t.scale), noise / parameters.get(t.amplitude or "", 1)) for t in main + rest]
    return jnp.square(jnp.concatenate(ratios)) if ratios else jnp.zeros(0, noise.dtype)


def _solve(factors: Factors, residual: Array, ridge: Array, shock: Array | None = None) -> _Mode:
    """The most likely coefficients, by block elimination; with normal shocks of the noise's size, a draw."""

    def fit_locally(values: Array) -> Array:
        return dot(factors.local, factors.weight * values) / factors.local_precision

    size, shared_size = len(factors.main), len(factors.shared)
    left = residual - _dot_left(fit_locally(residual), factors.local)
    pull = dot(factors.shared, jnp.sum(factors.weight * left, axis=0))
    diagonal = factors.main + ridge[:size]
    slopes, identity = factors.cross / diagonal[:, None], jnp.eye(shared_size - size, dtype=ridge.dtype)
    schur = factors.rest - _across(slopes, factors.cross) + identity * ridge[size:]
    whitening = inverse_root(schur)
    white = dot(whitening, pull[size:] - _dot_left(pull[:size], slopes))
    rest = _dot_left(white if shock is None else white + shock[size:shared_size], whitening)
    main = (pull[:size] - dot(factors.cross, rest)) / diagonal
    shared = jnp.concatenate([main if shock is None else main + shock[:size] / jnp.sqrt(diagonal), rest])
    local = fit_locally(residual - _dot_left(shared, factors.shared))
    if shock is not None:
        local += shock[shared_size:].reshape(local.shape) / jnp.sqrt(factors.local_precision)
    passed_on = jnp.square(_across(whitening.T, slopes.T)).sum(axis=0)
    variance = jnp.concatenate([1 / diagonal + passed_on, jnp.square(whitening).sum(axis=0)])
    return _Mode(local, shared, variance, jnp.log(diagonal).sum() - 2 * jnp.log(jnp.diagonal(whitening)).sum())


def _penalised(mode: _Mode, factors: Factors, residual: Array, noise: Array, ridge: Array) -> Array:
    """The deviance, less the log determinant."""
    error = residual - _dot_left(mode.shared, factors.shared) - _dot_left(mode.local, factors.local)
    squares = jnp.sum(factors.weight * error**2) + jnp.sum(mode.local**2) + jnp.sum(ridge * mode.shared**2)
    return squares / noise**2 - jnp.log(ridge).sum()


@jax.custom_jvp
def _deviance(factors: Factors, residual: Array, noise: Array, ridge: Array) -> Array:
    mode = _solve(factors, residual, ridge)
    return _penalised(mode, factors, residual, noise, ridge) + mode.log_determinant


@_deviance.defjvp
def _deviance_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """No derivative need pass through the solve: the mode is a minimum, and the variances are the determinant's."""
    factors, residual, _, ridge = primals
    mode = _solve(factors, residual, ridge)
    value, change = jax.jvp(functools.partial(_penalised, mode, factors), primals[1:], tangents[1:])
    return value + mode.log_determinant, change + jnp.sum(mode.variance * tangents[-1])


def _by_term(terms: Sequence[Term], standard: Array) -> dict[str, Array]:
    ends = np.cumsum([len(term.scale) for term in terms], dtype=int)
    return {
        term.name: term.loc + term.scale * standard[..., end - len(term.scale) : end]
        for term, end in zip(terms, ends, strict=True)
    }
