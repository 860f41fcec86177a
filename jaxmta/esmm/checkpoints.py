"""How far a fit has got, and the file from which it can go on."""

import dataclasses
import functools
import os
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from jaxmta import processes, storage
from jaxmta.errors import DataError
from jaxmta.esmm.judging import Scored
from jaxmta.esmm.network import Params
from jaxmta.esmm.training import State
from jaxmta.records import record

SECONDS_BETWEEN = 60.0


@record("esmm.Progress")
@dataclasses.dataclass(eq=False)
class Progress:
    """All that a fit carries besides its `State`.

    Attributes:
        history: a line for each finished epoch, from 0.
        windows, rows: how much of the next epoch is done; `loss` and `weight` are its sums so far.
    """

    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    best_epoch: int = 0
    best_params: Params = dataclasses.field(default_factory=dict)
    best_scored: Scored | None = None
    windows: int = 0
    rows: int = 0
    loss: float = 0.0
    weight: float = 0.0


@record("esmm.Checkpoint")
@dataclasses.dataclass(frozen=True, eq=False)
class Checkpoint:
    """`run` describes what decides the weights, by the name under which a user knows it."""

    run: dict[str, Any]
    state: list[np.ndarray]
    progress: Progress


class Keeper:
    """Writes and reads one run's checkpoint, if it has a path. Of several processes, the first does so."""

    def __init__(self, path: str | os.PathLike[str] | None, run: dict[str, Any], mesh: processes.Mesh) -> None:
        self._path, self._run, self._mesh, self._saved_at = path, run, mesh, time.monotonic()
        self._file = Path(path).expanduser() if path is not None and processes.place(mesh)[0] == 0 else None

    def resume(self, state: State, optimizer: optax.GradientTransformation, epochs: int) -> tuple[State, Progress]:
        """Where the run stopped, or this untrained state if it never began. Processes must agree on the run."""
        if self._path is None and processes.place(self._mesh)[1] == 1:
            return state, Progress()
        shapes = [leaf.shape for leaf in jax.tree.leaves(state.towers)], len(jax.tree.leaves(state))
        self._run |= {"network or optimizer": (shapes, f"{_first_move(optimizer, state.towers):.4g}")}
        processes.check_same("their options", self._run, self._mesh)
        saved = processes.gather(processes.together(self._load, self._mesh), self._mesh)[0]
        if saved is None:
            return state, Progress()
        self._check(saved, epochs)
        leaves = jax.device_put(saved.state, may_alias=False)
        return jax.tree.unflatten(jax.tree.structure(state), leaves), saved.progress

    def save(self, state: State, progress: Progress) -> None:
        if self._file is not None:
            storage.save(Checkpoint(self._run, jax.tree.leaves(state), progress), self._file)
            self._saved_at = time.monotonic()

    def save_if_due(self, state: State, progress: Progress) -> None:
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN:
            self.save(state, progress)

    def _load(self) -> Any:
        return storage.load(self._file) if self._file is not None and self._file.exists() else None

    def _check(self, saved: object, epochs: int) -> None:
        remedy = "Give another path, or delete the file to start again."
        if not isinstance(saved, Checkpoint):
            raise DataError(f"checkpoint={str(self._path)!r} holds a {type(saved).__name__}. {remedy}")
        if changed := [name for name, value in self._run.items() if saved.run.get(name) != value]:
            raise DataError(f"checkpoint={str(self._path)!r} is of a fit with another {changed[0]}. {remedy}")
        begun = len(saved.progress.history) - 1 + (saved.progress.windows > 0)
        if begun > epochs:
            raise DataError(f"checkpoint={str(self._path)!r} has reached epoch {begun}, past epochs={epochs}. {remedy}")


def check_path(path: object) -> None:
    """Refuse, before any work, a path that could never be written."""
    if path is None:
        return
    target = Path(path).expanduser() if isinstance(path, str | os.PathLike) else None
    if target is None or target.is_dir() or not os.access(target.parent, os.W_OK):
        raise DataError(f"checkpoint={path!r} must name a file in a folder that exists and can be written to.")


@functools.partial(jax.jit, static_argnums=0)
def _first_move(optimizer: optax.GradientTransformation, towers: Params) -> jax.Array:
    """The length of the optimiser's first update, which tells most optimisers and learning rates apart."""
    return optax.tree.norm(optimizer.update(optax.tree.ones_like(towers), optimizer.init(towers), towers)[0])
