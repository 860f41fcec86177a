"""The `key` argument of everything that draws random numbers: an int, or a JAX key of either kind."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from jaxmta.errors import check_count

if TYPE_CHECKING:
    import jax

Key: TypeAlias = "int | jax.Array"


def _words(key: Key) -> np.ndarray:
    """The key's 32-bit words. An int gives those of `jax.random.key(int)`, without importing JAX."""
    if not getattr(key, "ndim", 0) and not hasattr(key, "devices"):
        check_count("key", key, least=0, most=2**64 - 1)
        return np.array(divmod(int(key), 2**32), np.uint32)
    import jax

    return np.asarray(jax.random.key_data(key))  # type: ignore[arg-type]


def as_key(key: Key) -> "jax.Array":
    """A typed JAX key, for the core."""
    import jax

    return jax.random.wrap_key_data(jax.numpy.asarray(_words(key)))


def generator(key: Key) -> np.random.Generator:
    """A NumPy generator, for what is drawn on the host."""
    return np.random.default_rng(_words(key))
