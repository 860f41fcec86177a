"""`jax.jit` with the XLA options that suit jaxmta's programs on a CPU."""

import functools
from collections.abc import Callable
from typing import Any

import jax

# These fusions fragment the heap in long loops, and are slower than plain matrix products at our shapes.
PLAIN = {"xla_cpu_experimental_ynn_fusion_type": ""}
_SMALL_ARRAYS = PLAIN | {
    "xla_disable_hlo_passes": "tree_reduction_rewriter",  # it makes three kernels of each small sum
    "xla_cpu_multi_thread_eigen": False,  # the cores have a chain each
    "xla_backend_optimization_level": 1,  # quicker to compile, and no slower at these sizes
}
if jax.__version_info__ < (0, 11):
    _SMALL_ARRAYS["xla_cpu_use_fusion_emitters"] = False  # there, the older emitters compile much sooner


@functools.cache
def for_small_arrays(function: Callable[..., Any], static_argnums: tuple[int, ...] = ()) -> Any:
    """The jitted function, for a program of many small steps. Call it when needed, since it starts the backend."""
    options = _SMALL_ARRAYS if jax.default_backend() == "cpu" else None
    return jax.jit(function, static_argnums=static_argnums, compiler_options=options)
