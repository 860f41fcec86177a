"""`jax.jit` with the XLA options that suit jaxmta's programs on a CPU."""

import functools
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import jax

from jaxmta import threads

# These fusions fragment the heap in long loops, and are slower than plain matrix products at our shapes.
PLAIN = {"xla_cpu_experimental_ynn_fusion_type": ""}
_SMALL_ARRAYS = PLAIN | {
    "xla_disable_hlo_passes": "tree_reduction_rewriter",  # it makes three kernels of each small sum
    "xla_cpu_multi_thread_eigen": False,  # the cores have a chain each
    "xla_backend_optimization_level": 1,  # quicker to compile, and no slower at these sizes
}
_UNOPTIMISED = PLAIN | {
    "xla_backend_optimization_level": 0,
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
    "xla_cpu_parallel_codegen_split_count": 2,
}
if jax.__version_info__ < (0, 11):
    _SMALL_ARRAYS["xla_cpu_use_fusion_emitters"] = False  # there, the older emitters compile much sooner


@functools.cache
def for_small_arrays(function: Callable[..., Any], static_argnums: tuple[int, ...] = ()) -> Any:
    """The jitted function, for a program of many small steps. Call it when needed, since it starts the backend."""
    return jax.jit(function, static_argnums=static_argnums, compiler_options=_on_a_cpu(_SMALL_ARRAYS))


@functools.cache
def for_short_runs(function: Callable[..., Any]) -> Any:
    """The same, for a program that runs for milliseconds, far less than optimising its code would take."""
    return jax.jit(function, compiler_options=_on_a_cpu(_UNOPTIMISED))


def ahead(jitted: Any, *arguments: Any) -> Future[Any]:
    """Compile for a call with these arguments on another thread, since compiling cannot be interrupted."""
    lowered, x64 = jitted.lower(*arguments), jax.config.read("jax_enable_x64")
    return threads.aside(jax.enable_x64(x64)(lowered.compile))


def _on_a_cpu(options: dict[str, Any]) -> dict[str, Any] | None:
    return options if jax.default_backend() == "cpu" else None
