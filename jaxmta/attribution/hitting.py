"""The chance that a walk on a sparse chain ever meets a set of states, for a batch of sets at once."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

TOLERANCE = 1e-10
_ROUNDS = 60
_STEPS = 60

Operator = Callable[[np.ndarray], np.ndarray]


def hitting_chances(steps: sparse.csr_array, goals: np.ndarray, visits: np.ndarray) -> tuple[np.ndarray, float]:
    """Solve x = 1 on the goals and x = steps @ x elsewhere, for each column of `goals` (states by sets).

    Given how often walks visit each state, `visits @ |residual|` bounds the error in the mean chance over the
    walks' starting states. That bound stops the solver, and is returned. BiCGSTAB does the bulk. It can
    fail on long unbranched runs of states, so between its rounds come plain sweeps, which always converge.
    """
    free = ~goals

    def advance(chances: np.ndarray) -> np.ndarray:
        moved = steps @ chances
        moved *= free
        return moved

    def bound(residual: np.ndarray) -> np.ndarray:
        return np.einsum("s,sc->c", visits, np.abs(residual))

    def error(chances: np.ndarray) -> np.ndarray:
        return bound(goals + advance(chances) - chances)

    tolerance = TOLERANCE + 1e-15 * visits.sum()
    chances = goals.astype(float)
    for _ in range(_ROUNDS):
        residual = goals + advance(chances) - chances
        with np.errstate(all="ignore"):
            trial = chances + _bicgstab(advance, residual, lambda left: bound(left).max() < tolerance / 2)
            chances = np.where(error(trial) < bound(residual), trial, chances)
        if error(chances).max() < tolerance:
            break
        for _ in range(_STEPS):
            chances = goals + advance(chances)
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
