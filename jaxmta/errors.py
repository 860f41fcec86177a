"""The one error and the one warning that jaxmta raises, and the checks of options that every model shares."""

import math
import numbers
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any


class DataError(ValueError):
    """Input that cannot be used as it is. The message names the column, the row or value, and the remedy."""


class FitWarning(UserWarning):
    """A result that should not be trusted as it stands. The result carries the same message."""


def warn(*messages: str) -> None:
    """Issue each as a `FitWarning` that points at the user's own line."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, FitWarning, stacklevel=level)


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not one of the choices."""
    if not any(value == choice for choice in choices):
        raise DataError(f"{option}={value!r} is not known. Use one of: {', '.join(map(repr, choices))}.")


def check_count(option: str, value: object, least: int = 1, most: float = math.inf) -> None:
    """Refuse a value that is not a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        allowed = f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise DataError(f"{option}={value!r} must be a whole number {allowed}.")


def check_number(option: str, value: object, low: float = 0.0, high: float = math.inf, *, above: bool = False) -> None:
    """Refuse a value that is not a finite number from `low` (or, with `above`, over it) to `high`."""
    number = float(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and low <= number <= high) or (above and number == low):
        allowed = f"{'above' if above else 'of at least'} {low:g}"
        allowed += "" if high == math.inf else f" and at most {high:g}"
        raise DataError(f"{option}={value!r} must be a number {allowed}.")


def refuse_unknown(option: str, given: Iterable[str], known: Sequence[str]) -> None:
    """Refuse a name that the data does not have, since its setting would be lost."""
    if unknown := [name for name in given if name not in known]:
        raise DataError(f"{option} names {unknown[0]!r}. Use one of {listed(known)}.")


def listed(names: Iterable[object], show: Callable[[Any], str] = repr, most: int = 20) -> str:
    """The first few names, for a message."""
    found = list(names)
    more = f", and {len(found) - most:,} more" if len(found) > most else ""
    return (", ".join(map(show, found[:most])) or "none") + more
