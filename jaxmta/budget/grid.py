"""The best split on a grid, by dynamic programming. It finds the right hill among those that S-shaped curves make."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import chex
import numpy as np
from jaxtyping import Float

from jaxmta.budget.feasible import Limits, namespace


class _Node(NamedTuple):
    """The most that some cells can gain from each amount between them, and how to split it."""

    lower: Any
    upper: Any
    gains: Float[chex.Array, "knot lane"]
    split: Callable[[Any], dict[int, Any]]


def knots(within: Limits, count: int) -> Float[chex.Array, "knot cell"]:
    """The amounts at which `best_on_grid` needs each cell's gain. They crowd where small cells need them."""
    return _spaced(within.lower, within.upper, count)


def best_on_grid(gains: Float[chex.Array, "knot cell lane"], within: Limits) -> Float[chex.Array, "lane cell"]:
    """For each lane, the split whose gains add up to the most. NumPy arrays stay NumPy.

    Cells are joined in pairs, then pairs of pairs, each group's before any others, so the limits hold exactly.
    """
    xp = namespace(gains, within)
    cells = range(gains.shape[1])
    nodes = {cell: _leaf(cell, within, gains[:, cell]) for cell in cells}
    for layer in within.layers:
        groups: dict[int, list[_Node]] = {}
        for cell, node in nodes.items():
            groups.setdefault(int(layer.leader[cell]), []).append(node)
        nodes = {cell: _joined(group, layer.lower[cell], layer.upper[cell]) for cell, group in groups.items()}
    total = within.total[0]
    amounts = _joined(list(nodes.values()), total, total).split(xp.full(gains.shape[2], total))
    return xp.stack([amounts[cell] for cell in cells], axis=-1)


def _leaf(cell: int, within: Limits, gains: chex.Array) -> _Node:
    return _Node(within.lower[cell], within.upper[cell], gains, lambda amount: {cell: amount})


def _joined(nodes: Sequence[_Node], lower: Any, upper: Any) -> _Node:
    """One node for all of these, with bounds on its amount."""
    xp = namespace(nodes[0].gains, lower)
    if len(nodes) == 1:
        node = nodes[0]
        lower, upper = xp.clip(lower, node.lower, node.upper), xp.clip(upper, node.lower, node.upper)
        return _Node(lower, upper, _gain_at(node, _spaced(lower, upper, len(node.gains))), node.split)
    halves = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
    first, second = (half[0] if len(half) == 1 else _joined(half, 0, upper) for half in halves)
    lower, upper = (xp.clip(end, first.lower + second.lower, first.upper + second.upper) for end in (lower, upper))
    count, lanes = first.gains.shape
    ways = xp.asarray((1 - np.cos(np.linspace(0, np.pi, count))) / 2, first.gains.dtype)

    def for_first(amount: Any, way: Any) -> Any:
        least, most = xp.maximum(first.lower, amount - second.upper), xp.minimum(first.upper, amount - second.lower)
        return least + way * (most - least)

    amounts = _spaced(lower, upper, count)
    parts = for_first(amounts, ways[:, None])
    options = _gain_at(first, parts) + _gain_at(second, amounts - parts)

    def split(amount: Any) -> dict[int, Any]:
        nearest = xp.round(_position(amount, lower, upper, count)).astype(int)
        part = for_first(amount, ways[options[:, nearest, np.arange(lanes)].argmax(axis=0)])
        return first.split(part) | second.split(amount - part)

    return _Node(lower, upper, options.max(axis=0), split)


def _spaced(lower: Any, upper: Any, count: int) -> Any:
    xp = namespace(lower, upper)
    steps = xp.asarray(np.linspace(0, 1, count) ** 3, lower.dtype)
    return lower + steps.reshape(-1, *[1] * lower.ndim) * (upper - lower)


def _position(amount: Any, lower: Any, upper: Any, count: int) -> Any:
    xp = namespace(amount)
    return (count - 1) * xp.cbrt(xp.clip((amount - lower) / xp.where(upper > lower, upper - lower, 1), 0, 1))


def _gain_at(node: _Node, amount: Any) -> Any:
    """Straight lines between the knots."""
    xp, count = namespace(node.gains, amount), len(node.gains)
    position = _position(amount, node.lower, node.upper, count)
    before = xp.minimum(position.astype(int), count - 2)
    part = (position**3 - before**3) / ((before + 1) ** 3 - before**3)
    return node.gains[before] + part[..., None].astype(node.gains.dtype) * xp.diff(node.gains, axis=0)[before]
