"""One log from the impressions that several processes hold, in the order of the processes."""

import dataclasses
from typing import NamedTuple

import numpy as np

from jaxmta import processes
from jaxmta.errors import DataError
from jaxmta.esmm.impressions import Impressions, Summary


class Tally(NamedTuple):
    """A stretch of the log: its pieces, and its rows and summed weight at each of the three `Piece.stages`."""

    pieces: int
    rows: np.ndarray
    weights: np.ndarray


class Pooled(NamedTuple):
    """`log` has this process's pieces, and the counts and warnings of all. `before` is the earlier processes' part."""

    log: Impressions
    before: Tally
    own_rows: int
    mesh: processes.Mesh


def pool(own: Impressions, mesh: processes.Mesh) -> Pooled:
    """Tell the other processes what this one has read, and hear the same of them."""
    if not isinstance(own, Impressions):
        raise DataError(f"a {type(own).__name__} cannot be fitted. Pass what esmm.read returns.")
    processes.check_same("the columns that they read", (own.fields, own.labels), mesh)
    told = processes.gather((len(own.pieces), dataclasses.astuple(own.summary), own.totals, own.warnings), mesh)
    *counted, messages = zip(*told, strict=True)
    (pieces, counts, weights), earlier = map(np.array, counted), slice(processes.place(mesh)[0])
    reached = counts[earlier, :3].sum(axis=0)
    before = Tally(int(pieces[earlier].sum()), -np.diff(reached, append=0), weights[earlier].sum(axis=0))
    summary, warnings = Summary(*counts.sum(axis=0).tolist()), tuple(dict.fromkeys(sum(messages, ())))
    log = dataclasses.replace(own, summary=summary, totals=weights.sum(axis=0), warnings=warnings)
    return Pooled(log, before, len(own), mesh)
