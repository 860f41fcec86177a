"""The Markov chain of a set of paths: the states and steps that occur in them."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxmta.attribution.paths import Paths
from jaxmta.numbering import number


class Chain(NamedTuple):
    """State 0 is the start, and no step leads to it.

    Attributes:
        windows: the touches that make up each state.
        channel: each state's last channel; -1 for the start.
        source: the state that each step leaves.
        target: the state that each step enters.
        steps: the steps that each path takes.
        final: the state that each path ends in.
    """

    windows: Paths
    channel: np.ndarray
    source: np.ndarray
    target: np.ndarray
    steps: Paths
    final: np.ndarray

    @property
    def states(self) -> int:
        return len(self.channel)


class Runs(NamedTuple):
    """The distinct runs of one length that end at a touch, cut short at the start of its path.

    Attributes:
        before: for each touch, 1 + the number of the run one shorter that ends just before it; 0 at the start.
        example: a touch at which each run ends.
        run: the run that ends at each touch.
    """

    before: np.ndarray
    example: np.ndarray
    run: np.ndarray


def runs(paths: Paths, channels: int) -> Iterator[Runs]:
    """Runs of 1 touch, then of 2, and so on. Those of length k + 1 are the steps between those of length k."""
    found = Runs(np.zeros(len(paths.channel), np.int32), *number(paths.channel))
    while True:
        yield found
        before = np.empty_like(found.run)
        np.add(found.run[:-1], 1, out=before[1:])
        before[paths.starts] = 0
        codes = np.multiply(before, channels, dtype=np.int32 if len(found.example) < 2**30 // channels else np.int64)
        np.add(codes, paths.channel, out=codes)
        found = Runs(before, *number(codes))


def build(paths: Paths, channels: int, order: int) -> Chain:
    """The chain whose state is the last `order` touches. No path may be empty."""
    order = min(order, int(paths.lengths.max(initial=1)))
    states, steps = itertools.islice(runs(paths, channels), order - 1, order + 1)
    first = paths.starts[paths.starts.searchsorted(states.example, "right") - 1]
    lengths = np.insert(np.minimum(states.example - first + 1, order), 0, 0)
    shape = Paths(np.empty(lengths.sum(), np.int32), lengths)
    touches = shape.spread(np.insert(states.example, 0, 0) + 1 - lengths) + shape.positions
    return Chain(
        windows=Paths(paths.channel[touches], lengths),
        channel=np.insert(paths.channel[states.example], 0, -1),
        source=steps.before[steps.example],
        target=states.run[steps.example] + 1,
        steps=Paths(steps.run, paths.lengths),
        final=states.run[paths.offsets[1:] - 1] + 1,
    )
