"""numpyro's own distributions as a name and numbers, which is how a saved fit holds its priors."""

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
    plain = all(isinstance(value, dist.Distribution) or np.asarray(value).dtype != object for value in arguments.values())
    return (cls.__name__, arguments) if same and plain else None


def build(name: str, arguments: dict[str, Any]) -> dist.Distribution:
    """Undo `describe`."""
    cls = getattr(dist, name, None)
    if not (isinstance(cls, type) and issubclass(cls, dist.Distribution)):
        raise ValueError(f"{name} is not a numpyro distribution")
    return cls(**arguments)
