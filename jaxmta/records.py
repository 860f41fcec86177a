"""The classes that a saved fit may hold, by names that outlive any move of their code."""

from collections.abc import Callable
from typing import TypeVar

from jaxmta import display

Class = TypeVar("Class", bound=type)

CLASSES: dict[str, type] = {}


def record(name: str) -> Callable[[Class], Class]:
    """Let a dataclass or named tuple be saved, as `<package>.<Name>`; importing that package must define it.

    Its fields may hold None, numbers, text, dates, NumPy or JAX arrays, polars series and frames, numpyro
    distributions, other records, and lists, tuples and dicts of these.
    """

    def register(cls: Class) -> Class:
        CLASSES[name] = cls
        cls._repr_html_ = display.html  # type: ignore[attr-defined]
        return cls

    return register
