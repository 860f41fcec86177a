"""Cutting a compiled loop into calls so short that an interrupt is soon heard. A running call cannot be stopped."""

import time
from collections.abc import Iterator

from jaxmta import threads

_SECONDS_A_CALL = 0.2
_MOST_STEPS, _MOST_GROWTH = 100, 4


class Pace:
    """Learns how many steps of one loop fit in a call. The loop's result must not depend on where it is cut."""

    def __init__(self) -> None:
        self.steps = 1

    def spans(self, start: int, stop: int) -> Iterator[range]:
        """The steps from `start` up to `stop`, in runs. Finish each before taking the next, since it is timed."""
        while start < stop:
            threads.checkpoint()
            span, began = range(start, min(start + self.steps, stop)), time.perf_counter()
            yield span
            fitting = len(span) * _SECONDS_A_CALL / max(time.perf_counter() - began, 1e-6)
            start, self.steps = span.stop, max(min(int(fitting), _MOST_GROWTH * self.steps, _MOST_STEPS), 1)
