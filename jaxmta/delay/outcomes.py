"""A log's times as a short list of distinct outcomes, and its clicks with equal rows merged."""

import math
from typing import NamedTuple

import numpy as np

from jaxmta import processes
from jaxmta.delay.candidates import Delays
from jaxmta.delay.clicks import Clicks
from jaxmta.features import Encoded
from jaxmta.processes import Mesh

_DIGITS = 7  # binary digits kept of a time: it is exact up to 128 steps, and then lies in a cell of about 1% of it
_MOST_COMBINATIONS = 2**24


class Outcomes(NamedTuple):
    """The arguments of `log_likelihood` after the two scores, in days."""

    time: np.ndarray
    converted: np.ndarray
    resolution: np.ndarray

    def take(self, places: np.ndarray) -> "Outcomes":
        return Outcomes(*(column[places] for column in self))


class Log(NamedTuple):
    """Rows of features, each with its number of clicks and its place among the outcomes.

    If `mesh` spans processes, the rows are this one's, and the outcomes, totals and samples are of them all.
    """

    indices: np.ndarray
    numbers: np.ndarray
    weight: np.ndarray
    places: np.ndarray
    outcomes: Outcomes
    mesh: Mesh = None

    @classmethod
    def of(cls, clicks: Clicks, encoded: Encoded, offsets: np.ndarray, mesh: Mesh) -> "Log":
        """`offsets` says where each field starts in the table of weights, and where the last ends."""
        outcomes, places = _distinct(clicks, mesh)
        log = cls(encoded.indices, encoded.numbers, clicks.weight, places, outcomes, mesh)
        sizes = [len(outcomes.time), *np.diff(offsets).tolist()]
        if log.numbers.shape[1] or math.prod(sizes) > _MOST_COMBINATIONS:
            return log
        totals = np.bincount(np.ravel_multi_index([places, *(log.indices - offsets[:-1]).T], sizes), log.weight)
        keys, totals = processes.joined((keys := np.flatnonzero(totals), totals[keys]), mesh)
        kept, row = np.unique(keys, return_inverse=True)
        if 2 * len(kept) > processes.total(len(places), mesh):
            return log
        merged, weight = np.column_stack(np.unravel_index(kept, sizes)), np.bincount(row, totals)
        merged, weight = processes.own(merged, mesh), processes.own(weight, mesh)
        indices, places = (merged[:, 1:] + offsets[:-1]).astype(np.int32), merged[:, 0].astype(np.int32)
        return cls(indices, np.zeros((len(weight), 0), log.numbers.dtype), weight, places, outcomes, mesh)

    @property
    def converted(self) -> np.ndarray:
        return self.outcomes.converted[self.places]

    def sum(self, by_click: np.ndarray | float = 1.0) -> float:
        """The sum over all the clicks of a number that each row gives."""
        return processes.total(float(np.sum(self.weight * by_click)), self.mesh)

    def outer_sum(self, gradients: np.ndarray) -> np.ndarray:
        """The information in a sample whose rows have these gradients."""
        return np.einsum("ri,rj->ij", gradients * self.weight[:, None], gradients)  # wakes no BLAS threads

    def totals(self) -> np.ndarray:
        """The clicks with each outcome."""
        return processes.total(np.bincount(self.places, self.weight, len(self.outcomes.time)), self.mesh)

    def take(self, rows: np.ndarray, weight: np.ndarray) -> "Log":
        """These rows, with new weights."""
        indices = self.indices.T.take(rows, axis=1).T  # each field is contiguous
        return Log(indices, self.numbers[rows], weight, self.places[rows], self.outcomes, self.mesh)

    def sample(self, size: int) -> "Log":
        """At most `size` rows, half of them conversions if there are so many, weighted to stand for all."""
        converted, parts = self.converted, list[list[np.ndarray]]()
        sides = (np.flatnonzero((converted == side) & (self.weight > 0)) for side in (1, 0))
        for rows in sorted(sides, key=lambda rows: processes.total(len(rows), self.mesh)):
            picks, weight = thinned(self.weight[rows], size - len(parts[0][0]) if parts else size // 2, self.mesh)
            parts.append(processes.joined(self.take(rows[picks], weight)[:4], self.mesh))
        indices, numbers, weight, places = map(np.concatenate, zip(*parts, strict=True))
        return Log(indices, numbers, weight, places, self.outcomes)

    def delays(self) -> Delays:
        time, converted, resolution = self.outcomes
        weight, end = self.totals(), time + resolution / 2
        seen = np.flatnonzero(converted & (weight > 0))
        seen = seen[np.argsort(end[seen])]
        return Delays(np.maximum(end - resolution, 0)[seen], end[seen], weight[seen], float(end[weight > 0].max()))


def thinned(weight: np.ndarray, most: int, mesh: Mesh = None) -> tuple[np.ndarray, np.ndarray]:
    """The places of no more rows than `most`, and weights by which they stand for all.

    They are taken at even steps through the clicks, which needs no random numbers.
    """
    if processes.total(len(weight), mesh) <= most:
        return np.arange(len(weight)), weight
    ends = np.cumulative_sum(weight, include_initial=True)
    sums = processes.gather(ends[-1], mesh)
    step = sum(sums) / most
    marks = (np.arange(most) + 0.5) * step - sum(sums[: processes.place(mesh)[0]])
    places, repeats = np.unique(np.searchsorted(ends[1:], marks[(marks > 0) & (marks <= ends[-1])]), return_counts=True)
    return places, repeats * step


def _distinct(clicks: Clicks, mesh: Mesh) -> tuple[Outcomes, np.ndarray]:
    steps, widths = _in_cells(clicks) if clicks.bounds is None else _in_buckets(clicks, clicks.bounds)
    pairs = np.stack([steps, np.where(clicks.converted, widths, -1)], axis=1, dtype=np.float32)
    own, places = np.unique(pairs.view(np.int64).ravel(), return_inverse=True)
    keys = np.unique(np.concatenate(processes.gather(own, mesh)))
    time, width = keys.view(np.float32).reshape(-1, 2).T.astype(float) * clicks.stamps.step
    return Outcomes(time, width > 0, np.abs(width)), np.searchsorted(keys, own).astype(np.int32)[places]


def _in_cells(clicks: Clicks) -> tuple[np.ndarray, np.ndarray]:
    """The middle and the width, in steps, of the cell in which each time lies."""
    step, cutoff = clicks.stamps.step, clicks.stamps.cutoff or math.inf
    steps = np.where(clicks.converted, np.rint(clicks.time / step), np.rint(4 * clicks.time / step) / 4)
    widths = np.ldexp(1.0, np.maximum(np.frexp(steps)[1] - _DIGITS, 0))
    steps = np.where(widths > 1, np.floor(steps / widths) * widths + (widths - 1) / 2, steps)
    mature = ~clicks.converted & (clicks.time >= cutoff - step / 2)
    return np.where(mature, cutoff / step + 1, steps), widths


def _in_buckets(clicks: Clicks, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for delays that come in buckets of days. A bucket that is still filling ends at the click's age."""
    start, end = bounds[:, 0], np.minimum(bounds[:, 1], clicks.age)
    return np.where(clicks.converted, (start + end) / 2, clicks.time), end - start
