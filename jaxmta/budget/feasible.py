"""The splits of a total that meet bounds on cells and on nested groups of them, and the nearest one to a point.

A cell is one amount to decide. These functions take NumPy or JAX arrays and keep their kind, so that the front
door can use them without compiling anything.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int


class Group(NamedTuple):
    """Bounds on the sum of some cells, which are given by their places."""

    cells: Sequence[int] | np.ndarray
    lower: Any = 0.0
    upper: Any = np.inf


class Layer(NamedTuple):
    """Groups that share no cell, spread over their cells. A cell that is in none is a group by itself."""

    leader: Int[chex.Array, "cell"]  # the first cell of each cell's group
    lower: Float[chex.Array, "*lanes cell"]
    upper: Float[chex.Array, "*lanes cell"]


class Limits(NamedTuple):
    total: Float[chex.Array, "*lanes 1"]
    lower: Float[chex.Array, "*lanes cell"]
    upper: Float[chex.Array, "*lanes cell"]
    layers: tuple[Layer, ...] = ()  # the innermost first


def namespace(*trees: Any) -> Any:
    """`jax.numpy` if these hold a JAX array, and otherwise `numpy`."""
    return jnp if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(trees)) else np


def limits(total: Any, lower: Any, upper: Any, groups: Sequence[Group] = ()) -> Limits:
    """One problem's limits. Any two groups must be apart, or one inside the other; upper bounds may be infinite."""
    xp = namespace(total, lower, upper, [group[1:] for group in groups])
    lower, layers = xp.asarray(lower), []
    if groups:
        floors = xp.asarray([*(group.lower for group in groups), 0], lower.dtype)
        caps = xp.minimum(xp.asarray([*(group.upper for group in groups), np.inf], lower.dtype), total)
        for owner in _nest([group.cells for group in groups], len(lower)):
            _, first, place = np.unique(owner, return_index=True, return_inverse=True)
            layers.append(Layer(np.where(owner < 0, np.arange(len(owner)), first[place]), floors[owner], caps[owner]))
    return Limits(xp.full(1, total, lower.dtype), lower, xp.minimum(xp.asarray(upper), total), tuple(layers))


def _nest(groups: Sequence[Any], count: int) -> list[np.ndarray]:
    """For each layer, the group that each cell is in, or -1."""
    owners: list[np.ndarray] = []
    depth = np.zeros(count, int)
    for place, cells in sorted(enumerate(map(np.asarray, groups)), key=lambda group: len(group[1])):
        layer = depth[cells].max()
        if layer == len(owners):
            owners.append(np.full(count, -1))
        owners[layer][cells], depth[cells] = place, layer + 1
    return owners


def project(
    point: Float[chex.Array, "*lanes cell"], within: Limits, rate: Float[chex.Array, "*lanes cell"]
) -> Float[chex.Array, "*lanes cell"]:
    """The split within the limits that has the least sum of (split - point)^2 / rate.

    A group's cells all move by one shift times their rates. So the shifts at which a group meets its two bounds
    become tighter bounds on its cells, and the layers are settled one after another, exactly.
    """
    xp = namespace(point, within, rate)
    lower, upper = within.lower, within.upper
    for layer in within.layers:
        targets = xp.stack([xp.broadcast_to(bound, point.shape) for bound in (layer.lower, layer.upper)])
        lower, upper = _fill(point, rate, lower, upper, targets, _sum_by(layer.leader, xp))
    return _fill(point, rate, lower, upper, within.total, lambda values: values.sum(axis=-1, keepdims=True))


def excess(split: Float[chex.Array, "*lanes cell"], within: Limits) -> Float[chex.Array, "*lanes"]:
    """The most by which a split breaks any of its limits, as a share of the total."""
    xp = namespace(split, within)
    gaps = [abs(split.sum(axis=-1, keepdims=True) - within.total), within.lower - split, split - within.upper]
    for layer in within.layers:
        sums = _sum_by(layer.leader, xp)(split)
        gaps += [layer.lower - sums, sums - layer.upper]
    return (xp.concatenate(gaps, axis=-1) / within.total).max(axis=-1)


def _sum_by(leader: chex.Array, xp: Any) -> Callable[[Any], Any]:
    def sums(values: Any) -> Any:
        found = xp.zeros_like(values)
        if xp is np:
            np.add.at(found, (..., leader), values)  # type: ignore[arg-type]
            return found[..., leader]
        return found.at[..., leader].add(values)[..., leader]

    return sums


class _Held(NamedTuple):
    low: Bool[chex.Array, "*lanes cell"]
    high: Bool[chex.Array, "*lanes cell"]
    changed: Bool[chex.Array, ""]


def _fill(point: Any, rate: Any, lower: Any, upper: Any, target: Any, sums: Callable[[Any], Any]) -> Any:
    """clip(point + shift x rate, lower, upper), at the shift where it adds up to the target, or comes nearest.

    Each round solves for the shift without the bounds. If clipping would then add to the sum, the true shift is
    lower, so the cells under their lower bounds can be held there for good; and likewise the other way round.
    """
    xp = namespace(point, rate, lower, upper, target)

    def shifted(held: _Held) -> Any:
        base = xp.where(held.low, lower, xp.where(held.high, upper, point))
        free = xp.where(held.low | held.high, 0, rate)
        room = sums(free)
        return base + free * ((target - sums(base)) / xp.where(room > 0, room, 1))

    def hold_more(held: _Held) -> _Held:
        split = shifted(held)
        added, free = sums(xp.clip(split, lower, upper) - split), ~(held.low | held.high)
        low, high = free & (split < lower) & (added >= 0), free & (split > upper) & (added <= 0)
        return _Held(held.low | low, held.high | high, (low | high).any())

    none = xp.zeros(np.broadcast_shapes(point.shape, lower.shape, target.shape), bool)
    held = _Held(none, none, xp.asarray(True))
    if xp is jnp:
        return shifted(jax.lax.while_loop(lambda at: at.changed, hold_more, held))
    while held.changed:
        held = hold_more(held)
    return shifted(held)
