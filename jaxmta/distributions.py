"""numpyro's distributions, as the name and numbers that a saved fit holds."""

import inspect
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist


def describe(distribution: dist.Distribution) -> tuple[str, dict[str, Any]] | None:
    """The class's name and arguments, or None if they would not build the same distribution again."""
    cls = type(distribution)
    if getattr(dist, cls.__name__, None) is not cls:
        return None
    names = [name for name in inspect.signature(cls.__init__).parameters if name not in ("self", "validate_args")]
    try:
        arguments = {name: getattr(distribution, name) for name in names}
        pairs = zip(jax.tree.leaves(cls(**arguments)), jax.tree.leaves(distribution), strict=True)
        same = all(np.allclose(rebuilt, original) for rebuilt, original in pairs)
    except (AttributeError, TypeError, ValueError):
        return None
    return (cls.__name__, arguments) if same and _plain(cls, arguments) else None


def build(name: str, arguments: dict[str, Any]) -> dist.Distribution:
    """Undo `describe`."""
    cls = getattr(dist, name, None)
    if not (isinstance(cls, type) and issubclass(cls, dist.Distribution) and _plain(cls, arguments)):
        raise ValueError(f"{name} is not a numpyro distribution of these arguments")
    return cls(**arguments)


def _plain(cls: type[dist.Distribution], arguments: dict[str, Any]) -> bool:
    """Whether each argument is a distribution or a parameter's numbers, and none a function or a size to allocate."""
    return all(
        isinstance(value, dist.Distribution) or (name in cls.arg_constraints and np.asarray(value).dtype.kind in "biuf")
        for name, value in arguments.items()
    )
