"""What the processes behind a mesh tell each other from the host.

Every process must make the same calls in the same order, and from one thread. Without a mesh, or with one that lies
within this process, there is nobody to tell, and JAX is not imported.
"""

import functools
import hashlib
import operator
import pickle
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from jaxmta import padding
from jaxmta.errors import DataError

if TYPE_CHECKING:
    import jax

Mesh: TypeAlias = "jax.sharding.Mesh | None"
Value = TypeVar("Value")
Items = TypeVar("Items", bound=Any)

_BLOCK = 2**17  # bytes


def place(mesh: Mesh) -> tuple[int, int]:
    """This process's number among the mesh's, and how many they are. It refuses a mesh that cannot be used."""
    if mesh is None:
        return 0, 1
    import jax

    if not isinstance(mesh, jax.sharding.Mesh):
        raise DataError(f"mesh must be a jax.sharding.Mesh, not a {type(mesh).__name__}. Make one with jax.make_mesh.")
    if len(mesh.local_devices) == mesh.size:
        return 0, 1
    owners = np.bincount([device.process_index for device in mesh.devices.flat], minlength=jax.process_count())
    if owners.min() != owners.max():
        raise DataError(f"the mesh has {owners.tolist()} devices of each process. Give it equally many of all.")
    return jax.process_index(), len(owners)


def own(items: Items, mesh: Mesh) -> Items:
    """This process's run of the items, such as a sorted list of files. The runs follow the processes' order."""
    number, count = place(mesh)
    return items[number * len(items) // count : (number + 1) * len(items) // count]


def gather(value: Value, mesh: Mesh) -> list[Value]:
    """Every process's value, in their order."""
    if place(mesh)[1] == 1:
        return [value]
    from jax.experimental.multihost_utils import process_allgather

    message = np.frombuffer(pickle.dumps(value), np.uint8)
    blocks = int(process_allgather(np.int32(len(message) // _BLOCK + 1)).max())
    padded = padding.pad(message, _BLOCK * padding.bucket(blocks, least=1))  # few sizes, since each compiles a program
    return [pickle.loads(each.tobytes()) for each in process_allgather(padded)]


def joined(columns: Sequence[np.ndarray], mesh: Mesh) -> list[np.ndarray]:
    """Each column with the rows of all processes."""
    return [np.concatenate(parts) if parts[1:] else parts[0] for parts in zip(*gather(columns, mesh), strict=True)]


def total(value: Value, mesh: Mesh) -> Value:
    """The sum of the processes' values, to the same last digit in each."""
    return functools.reduce(operator.add, gather(value, mesh))


def in_turn(draw: Callable[[], Value], random: np.random.Generator, mesh: Mesh) -> Value:
    """Draw for this process's rows the numbers that they would get if one process held all the rows."""
    number, count = place(mesh)
    drawn: Any = None
    for turn in range(count):
        drawn = draw() if turn == number else drawn
        random.bit_generator.state = gather(random.bit_generator.state, mesh)[turn]
    return drawn


def together(work: Callable[[], Value], mesh: Mesh) -> Value:
    """Do work of this process's own. Bad data in any process is an error in all, so that none waits for ever."""
    if place(mesh)[1] == 1:
        return work()
    try:
        result, problem = work(), None
    except DataError as error:
        problem = str(error)
    for number, found in enumerate(gather(problem, mesh)):
        if found is not None:
            raise DataError(f"in process {number}, {found}")
    return result


def check_same(what: str, value: object, mesh: Mesh) -> None:
    """Refuse a value, which `==` compares, that differs between the processes."""
    first, *others = gather(value, mesh)
    for number, other in enumerate(others, 1):
        if other != first:
            raise DataError(f"processes 0 and {number} differ in {what}: {first} and {other}. Give all the same.")


def check_own(what: str, arrays: Sequence[np.ndarray], mesh: Mesh) -> None:
    """Refuse data that two processes both hold, and that would be counted twice."""
    if place(mesh)[1] > 1 and len(set(digests := gather(digest(arrays), mesh))) < len(digests):
        raise DataError(
            f"two processes hold the same {what}, which would be counted twice. "
            "Let each read its own files, as jaxmta.own(files, mesh) picks them."
        )


def digest(arrays: Sequence[np.ndarray]) -> str:
    """A short text that is equal for equal arrays."""
    return hashlib.sha256(
        b"".join(hashlib.sha256(np.ascontiguousarray(each).data).digest() for each in arrays)
    ).hexdigest()
