"""The journeys of all the processes behind a mesh, each of which has read its own users."""

import dataclasses

import numpy as np
import polars as pl

from jaxmta import processes
from jaxmta.attribution.journeys import Journeys, check_journeys
from jaxmta.attribution.rows import Weights
from jaxmta.errors import DataError
from jaxmta.processes import Mesh

_USERS_COMPARED = 4096


def pooled(journeys: Journeys, mesh: Mesh, *, times: bool = False) -> Journeys:
    """Their sum. Only paths and sales cross the network, unless the method needs the `times` of the touches."""
    if processes.place(mesh)[1] == 1:
        return journeys
    processes.together(lambda: check_journeys(journeys, "a method"), mesh)
    processes.check_own("journeys", [journeys.paths.channel, *journeys.weights], mesh)
    if journeys.timeline is not None:
        _check_users(journeys.details["user"], mesh)
    return processes.total(journeys if times else _compact(journeys), mesh)


def _compact(journeys: Journeys) -> Journeys:
    """A row for each sale, whose value the resamples need, and one for each path's nulls."""
    sold, nulls = np.flatnonzero(journeys.row_weights.conversions), journeys.weights.nulls
    conversions, _, value = (np.pad(weight[sold], (0, len(nulls))) for weight in journeys.row_weights)
    weights = Weights(conversions, np.pad(nulls, (len(sold), 0)), value)
    row_path = np.append(journeys.row_path[sold], np.arange(len(nulls)))
    return dataclasses.replace(journeys, row_path=row_path, row_weights=weights, details={}, timeline=None)


def _check_users(users: pl.Series, mesh: Mesh) -> None:
    """Every process shows the ids with the lowest hashes, so that ids which they share are likely to meet."""
    ids = users.unique().cast(pl.String)
    shown = pl.concat(processes.gather(ids.gather(ids.hash().arg_sort()[:_USERS_COMPARED]), mesh))
    if len(shared := shown.filter(shown.is_duplicated())):
        raise DataError(
            f"user {shared[0]!r} is in the logs of two processes, which cuts their journeys in two. "
            "Split the files by user, not by date."
        )
