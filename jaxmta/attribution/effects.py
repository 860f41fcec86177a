"""A chain's exact removal effects, and those of its resamples.

Read backwards from a conversion, the chain is again a Markov chain. Removing a channel loses exactly the
conversions whose walk back to the start meets it, so one solve for the chance of that, from every state,
gives the effect on conversions and on value alike, and small effects are not lost in a subtraction.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jaxmta import progress, threads
from jaxmta.attribution.chain import Chain
from jaxmta.attribution.resampling import Resampled

if TYPE_CHECKING:
    from jaxtyping import Array, Float

_BATCH, _FEW_STATES = 8, 2**15
_SLOPE_TOLERANCE = 1e-5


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


class FirstOrder(NamedTuple):
    """A chain in which each state but the start is one of the `channels`. Effects are by payoff and channel."""

    chain: Chain
    channels: int

    def effects(self, flows: np.ndarray, payoffs: np.ndarray) -> tuple[np.ndarray, float]:
        """The effects, and a bound on their error."""
        matrix = np.zeros((self.chain.states, self.chain.states))
        matrix[self.chain.source, self.chain.target] = flows
        effects = np.zeros((len(payoffs), self.channels))
        effects[:, self.chain.channel[1:]] = removal_effects(matrix, payoffs)[:, 1:]
        return effects, 0.0

    def resampled(self, flows: Resampled, payoffs: Sequence[Resampled]) -> np.ndarray:
        """Each resample's chain is solved afresh."""
        paid, effects = np.array([payoff.amounts() for payoff in payoffs]), []
        with progress.bar("Resampling", flows.count, "chain") as bar:
            for block in flows.blocks(len(flows.observed)):
                for own, pay in zip(flows.amounts(block).T, np.moveaxis(paid[..., block], -1, 0), strict=True):
                    effects.append(self.effects(own, pay)[0])
                    bar.update()
        return np.stack(effects, axis=-1)


class HigherOrder:
    """Any chain, solved sparsely for a batch of channels at a time."""

    def __init__(self, chain: Chain, channels: int) -> None:
        self.chain = chain
        width = _BATCH if chain.states > _FEW_STATES else _BATCH * _FEW_STATES // chain.states
        self.batches = np.array_split(np.arange(channels), -(-channels // width))

    def effects(self, flows: np.ndarray, payoffs: np.ndarray) -> tuple[np.ndarray, float]:
        """The effects, and a bound on their error."""
        from jaxmta.attribution.hitting import Walks

        walks, shares = Walks(self.chain, flows), payoffs / _total(payoffs)

        def solve(batch: np.ndarray) -> tuple[np.ndarray, float]:
            met, error = walks.have_met(batch, _total(payoffs[0]))
            return np.einsum("ks,sc->kc", shares, met), error

        effects, errors = zip(*threads.each(solve, self.batches, "Markov"), strict=True)
        return np.hstack(effects), max(errors)

    def resampled(self, flows: Resampled, payoffs: Sequence[Resampled]) -> np.ndarray:
        """The effects move along their exact derivatives, which one solve a payoff gives for every resample.

        One more step from s to t changes the chance that a walk through t has met the channel, from t's towards
        s's. That matters as much as walks from t go on to pay without meeting it.
        """
        from jaxmta.attribution.hitting import Walks

        chain, walks = self.chain, Walks(self.chain, flows.observed)

        def solve(batch: np.ndarray) -> list[np.ndarray]:
            met, _ = walks.have_met(batch, _total(payoffs[0].observed), _SLOPE_TOLERANCE)
            gain, effects = met[chain.source] - met[chain.target], []
            for payoff in payoffs:
                total = _total(payoff.observed)
                effect = np.einsum("s,sc->c", payoff.observed / total, met)
                spared = walks.pay_without(batch, payoff.observed / total, _SLOPE_TOLERANCE)
                moved = flows @ (gain * spared[chain.target]) + payoff @ ((met - effect) / total)
                effects.append(effect[:, None] + moved.changes())
            return effects

        return np.concatenate(threads.each(solve, self.batches, "Resampling"), axis=1)


def solver(chain: Chain, channels: int) -> FirstOrder | HigherOrder:
    simple = chain.states - 1 <= channels and len(np.unique(chain.channel)) == chain.states
    return FirstOrder(chain, channels) if simple else HigherOrder(chain, channels)


def _total(payoffs: np.ndarray) -> np.ndarray:
    """The sum over the states, to divide by."""
    total = payoffs.sum(axis=-1, keepdims=True)
    return np.where(total > 0, total, 1)
