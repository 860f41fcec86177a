"""The sampler's mass matrix: dense for the national parameters, and diagonal for the many by geo."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxmta.matrices import dot


class Metric(NamedTuple):
    """A square root of the inverse mass matrix, which maps whitened coordinates to the position's."""

    root: Any  # [dense, dense]
    inverse_root: Any
    scale: Any  # [size - dense]

    def move(self, whitened: Array) -> Array:
        return _times(self.root, self.scale, whitened)

    def whiten(self, gradient: Array) -> Array:
        return _times(self.root.T, self.scale, gradient)

    def restore(self, whitened_gradient: Array) -> Array:
        return _times(self.inverse_root.T, 1 / self.scale, whitened_gradient)


def identity(dense: int, size: int, dtype: Any) -> Metric:
    return Metric(np.eye(dense, dtype=dtype), np.eye(dense, dtype=dtype), np.ones(size - dense, dtype))


def learn(positions: Any, gradients: Any, inside: Any, dense: int) -> Metric:
    """The metric from the steps that are `inside` a window, in NumPy if the arrays are NumPy's.

    The inverse mass matrix is the geometric mean of the positions' covariance and the inverse of their
    gradients', as in nutpie. For a normal posterior both are its covariance, and their mean is exact from very
    few draws.
    """
    xp, count = positions.__array_namespace__(), inside.sum()

    def covariance(values: Any) -> tuple[Any, Any]:
        """The dense block, shrunk towards its diagonal so that it has full rank, and the other variances."""
        centred = inside * (values - (inside * values).sum(axis=-2, keepdims=True) / count)
        block = centred[..., :dense]
        squares = xp.einsum("...ti,...tj->...ij", block, block)  # BLAS would take the chains' cores
        return squares + np.eye(dense) * (5 / count * squares + 1e-8), xp.square(centred[..., dense:]).sum(-2) + 1e-8

    (of_positions, variance), (of_gradients, curvature) = covariance(positions), covariance(gradients)
    root = xp.linalg.cholesky(of_positions)
    spectrum, directions = xp.linalg.eigh(root.mT @ of_gradients @ root)
    root = root @ directions * xp.maximum(spectrum, 1e-12)[..., None, :] ** -0.25
    parts = root, xp.linalg.inv(root), (variance / curvature) ** 0.25
    return Metric(*(part.astype(positions.dtype) for part in parts))


def _times(block: Array, diagonal: Array, vector: Array) -> Array:
    head = dot(block, vector[: len(block)])
    return jnp.concatenate([head, diagonal * vector[len(block) :]]) if len(diagonal) else head
