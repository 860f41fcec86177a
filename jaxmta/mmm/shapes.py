"""Which carryover and saturation each channel has. It is static: a compiled program serves one shape."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

Parameters = Mapping[str, Array]
FREQUENCY_ARGUMENTS = ("frequency_half", "frequency_slope")


class Curve(NamedTuple):
    """A function of one array, and the names of its other arguments, which each have a value a channel."""

    function: Callable[..., Array]
    arguments: tuple[str, ...]

    def __call__(self, values: ArrayLike, parameters: Parameters) -> Array:
        """Apply it to values with the axes [channel, _, _]."""
        return self.function(values, **{name: parameters[name][:, None, None] for name in self.arguments})


Curves = Curve | tuple[Curve, ...]  # one for all channels, or one for each


@jax.tree_util.register_static
@dataclass(frozen=True)
class Shape:
    """How media acts on the KPI. A parameter has an entry for each channel whose curve takes it, in their order."""

    carryover: Curves  # of the lag in weeks
    saturation: Curves
    lags: int
    period: float = 1.0  # in weeks
    own_lags: tuple[int, ...] | None = None  # each channel's, if some have fewer
    with_frequency: tuple[int, ...] = ()  # the channels whose media is a reach

    def users(self, channels: int) -> dict[str, list[int]]:
        """Each parameter that `response` reads, and the channels that have it."""
        found = {"beta": list(range(channels))} | _users(self.carryover, channels) | _users(self.saturation, channels)
        return found | {name: list(self.with_frequency) for name in FREQUENCY_ARGUMENTS if self.with_frequency}

    def select(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters that `response` reads."""
        return {name: parameters[name] for name in self.users(parameters["beta"].shape[-1])}

    def only(self, channels: Sequence[int]) -> tuple["Shape", Callable[[Mapping[str, Any]], dict[str, Any]]]:
        """The shape of some channels, and a function that cuts parameters down to them."""

        def some(values: Any) -> Any:
            return values if values is None or isinstance(values, Curve) else tuple(values[c] for c in channels)

        def cut(parameters: Mapping[str, Any]) -> dict[str, Any]:
            users = self.users(parameters["beta"].shape[-1])
            kept = {name: [having.index(c) for c in channels if c in having] for name, having in users.items()}
            return {name: parameters[name][..., np.array(places)] for name, places in kept.items() if places}

        reach = tuple(place for place, channel in enumerate(channels) if channel in self.with_frequency)
        shape = Shape(some(self.carryover), some(self.saturation), self.lags, self.period, some(self.own_lags), reach)
        return shape, cut


def apply(curves: Curves, values: Any, parameters: Parameters) -> Array:
    """Each channel's curve, at values with the axes [channel, _, _]; the first may be 1."""
    if isinstance(curves, Curve):
        return curves(values, parameters)
    users, pieces, order = _users(curves, len(curves)), [], []
    values = jnp.broadcast_to(values, (len(curves), *values.shape[1:]))
    for curve in dict.fromkeys(curves):
        members = [channel for channel, own in enumerate(curves) if own == curve]
        own = {name: parameters[name][np.searchsorted(users[name], members)] for name in curve.arguments}
        pieces.append(curve(values[np.array(members)], own))
        order += members
    return jnp.concatenate(pieces)[np.argsort(order)]


def _users(curves: Curves, channels: int) -> dict[str, list[int]]:
    each = (curves,) * channels if isinstance(curves, Curve) else curves
    names = dict.fromkeys(name for curve in each for name in curve.arguments)
    return {name: [channel for channel, curve in enumerate(each) if name in curve.arguments] for name in names}
