"""The current mix at a new total, and each channel's bounds around it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxmta.budget.feasible import project
from jaxmta.errors import DataError, check_number

Bounds = Mapping[str, tuple[float | None, float | None] | float]


class Limits(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray
    start: np.ndarray  # the current mix, moved as little as the user's bounds allow


def resolve(channels: Sequence[str], mix: np.ndarray, total: float, bounds: Bounds, leeway: float | None) -> Limits:
    """Clip the mix to the user's bounds, spread the rest in proportion, and give the other channels leeway."""
    if not isinstance(bounds, Mapping):
        raise DataError(f"bounds must be by name, such as {{{channels[0]!r}: (0, 1000)}}.")
    if unknown := [name for name in bounds if name not in channels]:
        raise DataError(f"bounds names {unknown[0]!r}, which is not a paid channel. Use one of {list(channels)}.")
    lower, upper = np.array([_pair(name, bounds.get(name, (None, None))) for name in channels]).T
    for name, low, high in zip(channels, lower, upper, strict=True):
        if total > 1000 and (0 < low < 1 or 0 < high <= 1):
            raise DataError(f"the bounds of {name!r} look like shares. Give them in money: multiply them by the total.")
    if not lower.sum() * (1 - 1e-9) <= total <= upper.sum() * (1 + 1e-9):
        reach = "up" if np.isinf(upper.sum()) else f"to {upper.sum():,.12g}"
        raise DataError(
            f"the bounds allow a total from {lower.sum():,.12g} {reach}, not {total:,.12g}. "
            "Change the total, or the bounds."
        )
    upper = np.clip(total, lower, upper)
    start = total * np.asarray(project(0 * mix, lower / total, upper / total, mix + 1e-12))  # type: ignore[arg-type]
    start = np.where(start > 1e-9 * total, start, 0).clip(lower, upper)
    if leeway is not None:
        free = np.array([name not in bounds for name in channels])
        lower = np.where(free, start * (1 - leeway), lower)
        upper = np.where(free, np.minimum(start * (1 + leeway), total), upper)
    return Limits(lower, upper, start)


def _pair(channel: str, bound: object) -> tuple[float, float]:
    pair = tuple(bound) if isinstance(bound, Sequence | np.ndarray) else (bound, bound)
    if len(pair) != 2:
        raise DataError(f"the bounds of {channel!r} must be (lower, upper), or one number to fix it.")
    lower, upper = 0.0 if pair[0] is None else pair[0], np.inf if pair[1] is None else pair[1]
    check_number(f"the lower bound of {channel!r}", lower)
    if upper != np.inf:
        check_number(f"the upper bound of {channel!r}", upper, low=lower)
    return float(lower), float(upper)
