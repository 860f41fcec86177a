"""Long work in independent pieces, on a thread a core. NumPy, SciPy, polars and JAX all release the interpreter."""

import collections
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from jaxmta import progress

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_MOST_THREADS = 8
_NAME = "jaxmta"


def each(work: Callable[[Piece], Result], pieces: Sequence[Piece], description: str) -> list[Result]:
    """The result of every piece, in order, with a progress bar. Work that is itself on such a thread stays on it."""
    if len(pieces) < 2 or threading.current_thread().name.startswith(_NAME):
        return [work(piece) for piece in pieces]
    results = []
    with progress.bar(description, len(pieces), "block") as bar:
        for result in stream(work, pieces, ahead=len(pieces)):
            results.append(result)
            bar.update()
    return results


def stream(work: Callable[[Piece], Result], pieces: Iterable[Piece], ahead: int | None = None) -> Iterator[Result]:
    """The results in order, taking only one piece a thread `ahead` of them, so that few are in memory."""
    count = min(os.cpu_count() or 1, _MOST_THREADS)
    pool = ThreadPoolExecutor(count, _NAME)
    try:
        started = (pool.submit(work, piece) for piece in pieces)
        waiting = collections.deque(itertools.islice(started, ahead or count))
        while waiting:
            waiting.extend(itertools.islice(started, 1))
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
