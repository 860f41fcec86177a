"""Arrays and work on the devices of a user's mesh, whatever its axes. Without a mesh, on the default device."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from jaxmta import processes, threads
from jaxmta.processes import Mesh

Piece = TypeVar("Piece")
Result = TypeVar("Result")

AXIS = "jaxmta"


@functools.cache
def _line(mesh: jax.sharding.Mesh) -> jax.sharding.Mesh:
    ordered = sorted(mesh.devices.flat, key=lambda device: device.process_index)
    return jax.sharding.Mesh(np.array(ordered), (AXIS,), axis_types=(jax.sharding.AxisType.Auto,))


def line(mesh: jax.sharding.Mesh) -> jax.sharding.Mesh:
    """The same devices along the one axis `AXIS`, process by process."""
    processes.place(mesh)
    return _line(mesh)


def local_count(mesh: Mesh) -> int:
    """How many of the devices are this process's."""
    return 1 if mesh is None else len(line(mesh).local_devices)


def accelerated(mesh: Mesh) -> bool:
    """Whether the devices are GPUs or TPUs, on which many problems are best vectorised."""
    return (jax.default_backend() if mesh is None else line(mesh).devices[0].platform) != "cpu"


def shared(tree: Any, mesh: Mesh) -> Any:
    """Arrays that are the same in every process, whole on each device."""
    return _placed(tree, mesh, PartitionSpec())


def split(tree: Any, mesh: Mesh, axis: int = 0) -> Any:
    """Arrays of this process's rows, as parts of arrays of all the rows, with an equal run on each device.

    Pad them first, to one length in all processes that is a multiple of `local_count`.
    """
    return _placed(tree, mesh, PartitionSpec(*[None] * axis, AXIS))


def _placed(tree: Any, mesh: Mesh, spec: PartitionSpec) -> Any:
    if mesh is None:
        return jax.device_put(tree)
    sharding = NamedSharding(line(mesh), spec)
    return jax.tree.map(lambda array: jax.make_array_from_process_local_data(sharding, np.asarray(array)), tree)


def fetch(tree: Any, mesh: Mesh) -> Any:
    """Arrays on the devices, whole, in NumPy and in every process."""
    if mesh is not None and not all(array.is_fully_replicated for array in jax.tree.leaves(tree)):
        tree = jax.jit(_identity, out_shardings=NamedSharding(line(mesh), PartitionSpec()))(tree)
    return jax.device_get(tree)


def _identity(tree: Any) -> Any:
    return tree


def by_rows(function: Callable[..., Any], mesh: Mesh) -> Callable[..., Any]:
    """`function(shared, *rows)`, which treats each row alone, run by each device on its own rows.

    The gradient in `shared` then crosses the network once, however often the function reads it.
    """
    if mesh is None:
        return function
    specs: dict[str, Any] = {"in_specs": (PartitionSpec(), PartitionSpec(AXIS)), "out_specs": PartitionSpec(AXIS)}
    mapped = jax.shard_map(lambda shared, rows: function(shared, *rows), mesh=line(mesh), check_vma=False, **specs)
    return lambda shared, *rows: mapped(shared, rows)


def shares(count: int, mesh: Mesh) -> list[np.ndarray]:
    """The numbers up to `count` as pieces for `each`: one run for every device that gets any."""
    return np.array_split(np.arange(count), 1 if mesh is None else min(count, line(mesh).size))


def each(work: Callable[[Piece], Result], pieces: Sequence[Piece], description: str, mesh: Mesh) -> list[Result]:
    """`threads.each`, with the pieces dealt to the devices. Every process passes all pieces and gets all results.

    `work` runs with its device as the default, so give it NumPy arrays, and let it return them.
    """
    if mesh is None:
        return threads.each(work, pieces, description)

    def on_device(job: tuple[jax.Device, Piece]) -> Result:
        with jax.default_device(job[0]):
            return work(job[1])

    jobs = list(zip(itertools.cycle(line(mesh).local_devices), processes.own(pieces, mesh)))
    results = processes.together(lambda: threads.each(on_device, jobs, description), mesh)
    return list(itertools.chain.from_iterable(processes.gather(results, mesh)))
