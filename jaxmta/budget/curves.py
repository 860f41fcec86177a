"""Each line's gain as a spline in its spend, and the climb over those splines.

With its timing settled, a line's gain depends on one number. So the model is evaluated at a few amounts, and every
search after that costs next to nothing.
"""

from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxmta import padding
from jaxmta.budget import risk
from jaxmta.budget.feasible import Limits, namespace
from jaxmta.budget.solver import SMALL_SHARE, Ascent, Effort, climb

_FEWEST_KNOTS, _MOST_KNOTS = 7, 64
_SPACING = 0.075  # on the warped axis: 15% more spend from one knot to the next
_STRETCH, _OFFSET = 4.0, 1e-3


class Axis(NamedTuple):
    """Evenly spaced knots on a scale that is the root of spend while that is small, and later its logarithm."""

    origin: Float[chex.Array, "line"]
    scale: Float[chex.Array, "line"]  # about where the curve bends
    first: Float[chex.Array, "line"]
    spacing: Float[chex.Array, "line"]
    knots: Int[chex.Array, ""]

    @property
    def amounts(self) -> Float[np.ndarray, "knot line"]:
        warped = self.first + self.spacing * np.arange(self.knots)[:, None]
        return self.origin + self.scale * np.maximum((np.sinh(warped) / _STRETCH) ** 2 - _OFFSET, 0)


def axis(origin: np.ndarray, scale: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Axis:
    """Enough knots to follow each line's curve from `lower` to `upper`."""
    first, last = (_warp(origin, scale, end) for end in (lower, upper))
    widths = np.maximum(last - first, 1e-3)
    knots = np.clip(np.ceil(widths.max() / _SPACING).astype(int) + 1, _FEWEST_KNOTS, _MOST_KNOTS)
    return Axis(origin, scale, first, widths / (knots - 1), knots)


def spline(gains: Float[np.ndarray, "*draws line knot"]) -> Float[np.ndarray, "*draws line coefficient"]:
    """The cubic B-spline through these gains, padded so that one compiled program serves any number of knots."""
    count = gains.shape[-1]
    at_knots = sum(weight * np.eye(count, count + 2, place) for place, weight in enumerate(_basis(0.0)))
    smooth_ends = np.diff(np.eye(count + 2), 4, axis=0)[[0, -1]]
    solved = np.linalg.inv(np.vstack([at_knots, smooth_ends]))[:, :count]
    return (gains.reshape(-1, count) @ padding.pad(solved, _MOST_KNOTS + 2).T).reshape(*gains.shape[:-1], -1)


def gain_at(
    along: Axis, splines: Float[chex.Array, "curve line coefficient draw"], spend: Float[chex.Array, "lane line"]
) -> Float[chex.Array, "lane line draw"]:
    """Each line's gain. There is one set of curves for all the lanes, or one for each. NumPy arrays stay NumPy."""
    xp = namespace(splines, spend)
    position = (_warp(along.origin, along.scale, spend) - along.first) / along.spacing
    piece = xp.clip(position.astype(int), 0, along.knots - 2)
    curve, line = np.ogrid[: len(splines), : spend.shape[1]]
    weights = _basis((position - piece)[..., None])
    return sum(weight * splines[curve, line, piece + place] for place, weight in enumerate(weights))


def climb_curves(
    along: Axis,
    splines: Float[Array, "curve line coefficient draw"],
    within: Limits,
    at: Ascent,
    effort: Effort,
    worst: tuple[ArrayLike, ArrayLike] | None = None,
) -> Ascent:
    """Climb the sum of the lines' gains: of the only draw, or of the `worst` (a share and a blur) of many."""

    def objective(spend: Array) -> tuple[Array, Array]:
        gains, slopes = jax.jvp(lambda spend: gain_at(along, splines, spend), (spend,), (jnp.ones_like(spend),))
        if worst is None:
            return gains.sum(axis=(1, 2)), slopes[..., 0]
        value, weights = risk.smooth_worst_mean(gains.sum(axis=1), jnp.ones(splines.shape[-1]), *worst)
        return value, jnp.sum(slopes * weights[:, None], axis=-1)

    return climb(objective, within, at, SMALL_SHARE * within.total, effort)


def _warp(origin: chex.Array, scale: chex.Array, spend: chex.Array) -> Any:
    xp = namespace(origin, spend)
    root = _STRETCH * xp.sqrt((spend - origin) / scale + _OFFSET)
    return xp.log(root + xp.sqrt(root**2 + 1))  # arcsinh, which XLA is slow to compile


def _basis(part: Any) -> tuple[Any, ...]:
    rest = 1 - part
    return rest**3 / 6, 2 / 3 - part**2 * (1 - part / 2), 2 / 3 - rest**2 * (1 - rest / 2), part**3 / 6
