"""A fit as a compiled function of index arrays, which can be saved and run without the code that made it."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmta import compiling, padding
from jaxmta.errors import DataError
from jaxmta.esmm import scoring, stacks
from jaxmta.esmm.results import Fit, check_fit
from jaxmta.features import Encoded, Encoder
from jaxmta.records import record

_PLATFORMS = ("cpu", "cuda", "rocm", "tpu")
_LEAST_ITEMS_A_LIST = 8


class Probabilities(NamedTuple):
    """The chance of a click, of converting if clicked, and of both."""

    ctr: np.ndarray
    cvr: np.ndarray
    ctcvr: np.ndarray


@record("esmm.Scorer")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Scorer:
    """Call it on what `encoder` returns. Rows are padded to one of three sizes, so few programs are compiled.

    Attributes:
        program: the bytes of `exported`.
        weights: the first argument of `exported`.
    """

    encoder: Encoder
    program: np.ndarray
    weights: tuple[np.ndarray, ...]

    def __repr__(self) -> str:
        return f"Scorer({self.encoder})"

    @functools.cached_property
    def exported(self) -> jax.export.Exported:
        """`exported.call(weights, *arrays)` gives `[3, rows]` probabilities, for any number of rows and items.

        The arrays are those of `Encoded`, in order; a model without lists takes the first two.
        """
        return jax.export.deserialize(bytearray(self.program))

    def __call__(self, features: Encoded) -> Probabilities:
        features = self._checked(features)
        rows, parts = len(features.indices), []
        size = scoring.call_size(rows, len(self.encoder.names))
        for part in features.cut([*range(0, max(rows, 1), size), rows]):
            parts.append(self._compiled(self._device_weights, *_padded(part, size)))
        return Probabilities(*np.concatenate(parts, axis=1)[:, :rows])

    @functools.cached_property
    def _compiled(self) -> Any:
        return jax.jit(self.exported.call, compiler_options=compiling.PLAIN)

    @functools.cached_property
    def _device_weights(self) -> Any:
        return jax.device_put(self.weights)

    def _checked(self, features: Encoded) -> Encoded:
        """The features as NumPy arrays. An index of another field would give a likely and wrong number."""
        fields, offsets = self.encoder.fields, self.encoder.offsets
        lists, remedy = len(fields.lists), "Make them with the scorer's own encoder."
        if not isinstance(features, Encoded):
            raise DataError(f"a {type(features).__name__} cannot be scored. Pass what scorer.encoder(source) returns.")
        arrays: list[Any] = [None if array is None else np.asarray(array) for array in features]
        features = Encoded(*arrays)
        rows, plain = features.indices.shape[:1], len(offsets) - 1 - lists
        shapes = [features.indices.shape, features.numbers.shape, np.shape(features.lengths)]
        expected = [(*rows, plain), (*rows, len(fields.numeric)), (*rows, lists) if lists else ()]
        if shapes != expected or np.ndim(features.items) != bool(lists):
            raise DataError(f"indices, numbers and lengths have the shapes {shapes}, not {expected}. {remedy}")
        if any(array is not None and array.dtype.kind not in "iu" for array in (features.indices, *features[2:])):
            raise DataError(f"indices, items and lengths must be whole numbers. {remedy}")
        if lists and (features.lengths.min(initial=0) < 0 or features.lengths.sum() > len(features.items)):
            raise DataError(f"the lists' lengths do not fit their {len(features.items):,} items. {remedy}")
        for indices, owners in [(features.indices, np.arange(plain)), *features.list_items(plain)]:
            if (wrong := (indices < offsets[owners]) | (indices >= offsets[owners + 1])).any():
                name = self.encoder.names[np.broadcast_to(owners, wrong.shape)[wrong][0]]
                raise DataError(f"the index {indices[wrong][0]} does not belong to field {name!r}. {remedy}")
        if not np.isfinite(features.numbers).all():
            raise DataError(f"the numbers are not all finite. {remedy}")
        return features


def scorer(fit: Fit) -> Scorer:
    """Export the fit's network with `jax.export`, and keep its weights and encoder beside it."""
    check_fit(fit)
    weights, structure = jax.tree.flatten(fit.params)

    def probabilities(weights: tuple[jax.Array, ...], *arrays: Any) -> jax.Array:
        logits: Any = fit.model.apply(jax.tree.unflatten(structure, weights), Encoded(*arrays))
        ctr, cvr = map(jax.nn.sigmoid, logits)
        return jax.numpy.stack([ctr, cvr, ctr * cvr])

    fields, (rows, items) = fit.encoder.fields, jax.export.symbolic_shape("rows, items")
    lists = [((items,), np.int32), ((rows, len(fields.lists)), np.int32)] if fields.lists else []
    plain = [((rows, len(fields.names) - len(fields.lists)), np.int32), ((rows, len(fields.numeric)), np.float32)]
    with jax.enable_x64(False), _without_source_paths():
        export = jax.export.export(jax.jit(probabilities), platforms=_PLATFORMS)
        exported = export(tuple(weights), *(jax.ShapeDtypeStruct(*array) for array in plain + lists))
    return Scorer(fit.encoder, np.frombuffer(exported.serialize(), np.uint8), tuple(weights))


@contextlib.contextmanager
def _without_source_paths() -> Iterator[None]:
    """JAX would write into the program, which is meant to be handed on, the path of each file that led to it."""
    option = "jax_traceback_in_locations_limit"
    before = jax.config.values[option]
    jax.config.update(option, 0)
    try:
        yield
    finally:
        jax.config.update(option, before)


def _padded(features: Encoded, size: int) -> list[np.ndarray]:
    """The arrays with `size` rows, and room for items that grows by fours."""
    arrays = [
        padding.pad(features.indices.astype(np.int32), size),
        padding.pad(features.numbers.astype(np.float32), size),
    ]
    if features.items is None:
        return arrays
    room = stacks.room_for(len(features.items), _LEAST_ITEMS_A_LIST * size * features.lengths.shape[1])
    return [
        *arrays,
        padding.pad(features.items.astype(np.int32), room),
        padding.pad(features.lengths.astype(np.int32), size),
    ]
