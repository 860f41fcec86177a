"""What the sampler takes: scaled data and priors, as pytrees."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import chex
import jax
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Float

from jaxmta.mmm import linear
from jaxmta.mmm.effects import Past
from jaxmta.mmm.shapes import Shape

STANDARD = "standard"  # under Student-t noise, the normal numbers that give the terms' coefficients


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True)
class Prior:
    """One distribution for some entries of a sampled parameter: channels, say, or a term's columns."""

    name: str
    distribution: dist.Distribution
    entries: tuple[int, ...] | None = None  # None for a scalar
    geos: int | None = None  # if each geo has its own

    @property
    def shape(self) -> tuple[int, ...]:
        return (() if self.geos is None else (self.geos,)) + (() if self.entries is None else (len(self.entries),))

    def tree_flatten(self) -> tuple[list[Any], tuple[Any, ...]]:
        """numpyro orders its numbers anew in each process, which would miss JAX's cache. These are sorted by name."""
        (leaves, tree), paths = jax.tree.flatten(self.distribution), _paths(self.distribution)
        order = tuple(sorted(range(len(leaves)), key=paths.__getitem__))
        return [leaves[place] for place in order], (tree, order, self.name, self.entries, self.geos)

    @classmethod
    def tree_unflatten(cls, static: tuple[Any, ...], leaves: Sequence[Any]) -> "Prior":
        tree, order, name, entries, geos = static
        return cls(name, tree.unflatten(leaves[place] for place in np.argsort(order)), entries, geos)


def _paths(tree: Any) -> list[str]:
    """The fields that lead to each leaf of some distributions."""
    found = []
    for place, node in enumerate(jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, dist.Distribution))):
        if isinstance(node, dist.Distribution):
            named = itertools.zip_longest(node.gather_pytree_data_fields(), node.tree_flatten()[0])
            found += [f"{place}.{name}.{rest}" for name, child in named for rest in _paths(child)]
        else:
            found.append(str(place))
    return found


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Experiments:
    """Lift tests. Each is a weighted sum of its channel's response over the extra rows."""

    channels: tuple[int, ...] = field(metadata={"static": True})
    weights: Float[chex.Array, "test geo extra"]
    lift: Float[chex.Array, "test"]  # this and the weights are in standard errors


class Guess(NamedTuple):
    """What a pilot model makes of each geo's log beta, less the channel's. It changes no posterior."""

    estimate: Float[chex.Array, "geo channel"]
    information: Float[chex.Array, "geo channel"]  # the inverse of its variance


class Problem(NamedTuple):
    """Scaled data and priors. `mmm.prepare` makes one.

    After the fitted periods, `past` has extra ones that hold other spend than the data's: the arms of lift
    tests, and what a prior on ROAS needs to count the carryover exactly.
    """

    shape: Shape
    past: Past
    target: Float[chex.Array, "geo time"]  # the KPI, less the terms' prior means
    weight: Float[chex.Array, "geo time"]  # each row's precision, 0 where the KPI is unknown or held out
    priors: tuple[Prior, ...]  # those with geos last
    terms: tuple[linear.Term, ...]
    sampled_bases: dict[str, Float[chex.Array, "time geo column"]]  # of terms that are not integrated out
    factors: linear.Factors
    anchors: Float[chex.Array, "channel geo time+extra"]  # sum a response to its share of the KPI, or to its ROAS
    log_spend: Float[chex.Array, "pooled_channel"]
    experiments: Experiments | None
    guess: Guess | None

    @property
    def size(self) -> int:
        """How many numbers the sampler moves."""
        return sum(math.prod(prior.shape) for prior in self.priors)

    @property
    def dense(self) -> int:
        """How many of them, from the first, get a dense mass matrix."""
        return sum(math.prod(prior.shape) for prior in self.priors if prior.geos is None)

    def site(self, prior: Prior) -> str:
        """A prior's name in the numpyro model. If a parameter has several, the later ones add their first entry."""
        if not prior.entries or prior.entries[0] == self.entries(prior.name)[0]:
            return prior.name
        return f"{prior.name}:{prior.entries[0]}"

    def entries(self, name: str) -> list[int]:
        """The channels that have a sampled parameter."""
        return sorted(entry for prior in self.priors if prior.name == name for entry in prior.entries or ())


def gather(priors: Sequence[Prior], values: Sequence[Any]) -> dict[str, Any]:
    """Put the entries of each parameter together, in order, on the last axis."""
    pieces: dict[str, list[Any]] = defaultdict(list)
    entries: dict[str, list[int]] = defaultdict(list)
    for prior, value in zip(priors, values, strict=True):
        pieces[prior.name].append(value)
        entries[prior.name] += prior.entries or []
    return {
        name: parts[0]
        if len(parts) == 1
        else parts[0].__array_namespace__().concatenate(parts, axis=-1)[..., np.argsort(entries[name])]
        for name, parts in pieces.items()
    }
