"""The Markov chain of a set of paths, and its exact removal effects.

Read backwards from a conversion, the chain is again a Markov chain. Removing a channel loses exactly the
conversions whose walk back to the start meets it, so one solve for the chance of that, from every state,
gives the effect on conversions and on value alike, and small effects are not lost in a subtraction.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxmta import threads
from jaxmta.attribution.hashing import number
from jaxmta.attribution.paths import Paths

if TYPE_CHECKING:
    from jaxtyping import Array, Float

_BATCH_CELLS = 2**21


class Chain(NamedTuple):
    """The states and steps that occur in some paths. State 0 is the start, and no step leads to it.

    Attributes:
        newest: each state's last touch, as an entry of the paths (0 for the start).
        source: the state that each step leaves.
        target: the state that each step enters.
        step: the step that each touch takes.
        final: the state that each path ends in.
    """

    newest: np.ndarray
    source: np.ndarray
    target: np.ndarray
    step: np.ndarray
    final: np.ndarray

    def flows(self, paths: Paths, journeys: np.ndarray) -> np.ndarray:
        """How often each step is taken, given the journeys along each path."""
        return np.bincount(self.step, paths.spread(journeys), len(self.source))

    def endings(self, weight: np.ndarray) -> np.ndarray:
        """A weight of the paths, summed by the state they end in."""
        return np.bincount(self.final, weight, len(self.newest))

    def windows(self, paths: Paths, order: int) -> Paths:
        """The touches that make up each state."""
        lengths = np.insert(np.minimum(paths.positions[self.newest[1:]] + 1, order), 0, 0)
        windows = Paths(np.empty(lengths.sum(), np.int32), lengths)
        return Paths(paths.channel[windows.spread(self.newest + 1 - lengths) + windows.positions], lengths)


def build(paths: Paths, channels: int, order: int) -> Chain:
    """The chain whose state is the last `order` touches. No path may be empty."""

    def lengthen(state: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The state before each touch, and the distinct pairs of that state and the touch."""
        before = np.roll(state, 1)
        before[paths.starts] = 0
        return before, *number(before * channels + paths.channel)

    newest, state = number(paths.channel)
    for _ in range(min(order, paths.lengths.max(initial=0)) - 1):
        _, newest, state = lengthen(state + 1)
    state += 1
    before, example, step = lengthen(state)
    final = state[paths.starts + paths.lengths - 1]
    return Chain(np.insert(newest, 0, 0), before[example], state[example], step, final)


def removal_effects(
    flows: "Float[Array | np.ndarray, 'states states']", payoffs: "Float[Array | np.ndarray, '*kinds states']"
) -> "Float[Array | np.ndarray, '*kinds states']":
    """The share of a chain's payoff that is lost if every step into a state ends the journey with nothing.

    One inverse gives every state's effect. It takes NumPy or JAX arrays, and returns the same kind.

    Args:
        flows: how often journeys step from the row's state to the column's. No step enters the start state.
        payoffs: the conversions, or the value, of the journeys that end in each state.
    """
    xp = flows.__array_namespace__()
    visits, total = xp.sum(flows, axis=0), xp.sum(payoffs, axis=-1, keepdims=True)
    backward = flows.T / xp.where(visits > 0, visits, 1)[:, None]
    earlier_visits = xp.linalg.inv(xp.eye(len(visits), dtype=backward.dtype) - backward)
    return payoffs @ earlier_visits / xp.diagonal(earlier_visits) / xp.where(total > 0, total, 1)


def first_order_effects(
    chain: Chain, channel: np.ndarray, channels: int, flows: np.ndarray, payoffs: np.ndarray
) -> np.ndarray:
    """Removal effects by payoff and channel, when each state but the start is the one `channel`."""
    matrix = np.zeros((len(channel), len(channel)))
    matrix[chain.source, chain.target] = flows
    effects = np.zeros((len(payoffs), channels))
    effects[:, channel[1:]] = removal_effects(matrix, payoffs)[:, 1:]
    return effects


def higher_order_effects(
    chain: Chain, channel: np.ndarray, channels: int, flows: np.ndarray, payoffs: np.ndarray
) -> tuple[np.ndarray, float]:
    """Removal effects by payoff and channel, given each state's last `channel`, and their error bound."""
    from scipy import sparse

    from jaxmta.attribution.hitting import hitting_chances

    states = len(channel)
    visits = np.bincount(chain.target, flows, states)
    backward = sparse.csr_array((flows / visits[chain.target], (chain.target, chain.source)), (states, states))
    totals = payoffs.sum(axis=1, keepdims=True)
    totals[totals == 0] = 1
    shares = payoffs / totals

    def solve(batch: np.ndarray) -> tuple[np.ndarray, float]:
        chances, error = hitting_chances(backward, channel[:, None] == batch, visits / totals[0])
        return np.einsum("ks,sc->kc", shares, chances), error

    batches = np.array_split(np.arange(channels), -(-channels // max(_BATCH_CELLS // states, 8)))
    effects, errors = zip(*threads.each(solve, batches, "Markov"), strict=True)
    return np.hstack(effects), max(errors)
