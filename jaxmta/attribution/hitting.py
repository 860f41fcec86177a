"""Walks on a sparse chain that must meet, or miss, each of a batch of channels."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from jaxmta.attribution.chain import Chain

TOLERANCE = 1e-10
_ROUNDS = 60
_STEPS = 60

Operator = Callable[[np.ndarray], np.ndarray]


class Walks:
    """A chain whose steps are taken `flows` times. Answers are by state and channel."""

    def __init__(self, chain: Chain, flows: np.ndarray) -> None:
        self.chain, self.flows = chain, flows
        self.visits = np.bincount(chain.target, flows, chain.states)
        self.visits[0] = flows[chain.source == 0].sum()

    @cached_property
    def _backward(self) -> sparse.csr_array:
        return self._chances(self.chain.target, self.chain.source)

    @cached_property
    def _forward(self) -> sparse.csr_array:
        return self._chances(self.chain.source, self.chain.target)

    def _chances(self, here: np.ndarray, there: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((self.flows / self.visits[here], (here, there)), (self.chain.states,) * 2)

    def have_met(
        self, channels: np.ndarray, conversions: np.ndarray, tolerance: float = TOLERANCE
    ) -> tuple[np.ndarray, float]:
        """The chance that a walk has met the channel by now, and a bound on its mean error over the conversions."""
        goals = self.chain.channel[:, None] == channels
        return _solve(self._backward, ~goals, goals.astype(float), self.visits / conversions, tolerance)

    def pay_without(self, channels: np.ndarray, payoffs: np.ndarray, tolerance: float) -> np.ndarray:
        """What a walk can expect to pay without meeting the channel, from here on. The payoffs add up to 1."""
        free = self.chain.channel[:, None] != channels
        return _solve(self._forward, free, free * (payoffs / self.visits)[:, None], self.visits, tolerance)[0]


def _solve(
    steps: sparse.csr_array, free: np.ndarray, gains: np.ndarray, visits: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float]:
    """Solve x = gains + free * (steps @ x), for each column.

    Given how often walks visit each state, `visits @ |residual|` bounds the error in the mean of x over the
    walks' starting states. That bound stops the solver, and is returned. BiCGSTAB does the bulk. It can
    fail on long unbranched runs of states, so between its rounds come plain sweeps, which always converge.
    """

    def advance(chances: np.ndarray) -> np.ndarray:
        moved = steps @ chances
        moved *= free
        return moved

    def bound(residual: np.ndarray) -> np.ndarray:
        return np.einsum("s,sc->c", visits, np.abs(residual))

    def error(chances: np.ndarray) -> np.ndarray:
        return bound(gains + advance(chances) - chances)

    tolerance += 1e-15 * visits.sum() * gains.max()
    chances = gains
    for _ in range(_ROUNDS):
        residual = gains + advance(chances) - chances
        with np.errstate(all="ignore"):
            trial = chances + _bicgstab(advance, residual, lambda left: bound(left).max() < tolerance / 2)
            chances = np.where(error(trial) < bound(residual), trial, chances)
        if error(chances).max() < tolerance:
            break
        for _ in range(_STEPS):
            chances = gains + advance(chances)
    return chances, error(chances).max().item()


def _bicgstab(advance: Operator, residual: np.ndarray, small: Callable[[np.ndarray], bool]) -> np.ndarray:
    """Towards the x with x - advance(x) = residual, for each column (van der Vorst 1992)."""
    shadow = np.random.default_rng(0).random(len(residual))
    solution, residual, direction = np.zeros_like(residual), residual.copy(), residual.copy()
    overlap = np.einsum("s,sc->c", shadow, residual)
    for _ in range(_STEPS):
        image = direction - advance(direction)
        length = _ratio(overlap, np.einsum("s,sc->c", shadow, image))
        residual -= length * image
        correction = residual - advance(residual)
        damping = _ratio(*(np.einsum("sc,sc->c", correction, other) for other in (residual, correction)))
        solution += length * direction + damping * residual
        residual -= damping * correction
        if small(residual):
            break
        previous, overlap = overlap, np.einsum("s,sc->c", shadow, residual)
        direction -= damping * image
        direction *= _ratio(overlap * length, previous * damping)
        direction += residual
    return solution


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """A quotient that is 0 for a column which is already solved."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom != 0)
