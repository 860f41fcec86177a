"""Long work in independent pieces, on a thread a core. NumPy, SciPy, polars and JAX all release the interpreter."""

import collections
import contextvars
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, TypeVar

from jaxmta import progress

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_MOST_THREADS = 8
_NAME = "jaxmta"
_callers: contextvars.ContextVar[tuple[threading.Event, ...]] = contextvars.ContextVar("callers", default=())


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
    """The results in order, taking only one piece a thread `ahead` of them, so that few are in memory.

    An interrupt does not wait for the pieces that are running. They end at their next `checkpoint`.
    """
    count, left = min(os.cpu_count() or 1, _MOST_THREADS), threading.Event()
    pool = ThreadPoolExecutor(count, _NAME, _callers.set, ((*_callers.get(), left),))
    try:
        started = (pool.submit(work, piece) for piece in pieces)
        waiting = collections.deque(itertools.islice(started, ahead or count))
        while waiting:
            waiting.extend(itertools.islice(started, 1))
            yield wait(waiting.popleft())
            checkpoint()
    finally:
        left.set()
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt | GeneratorExit), cancel_futures=True)


def wait(started: Future[Result]) -> Result:
    """Its result. Once polars is loaded the system resumes an untimed wait after Ctrl-C, which then goes unheard."""
    while not futures.wait([started], timeout=0.1).done:
        checkpoint()
    return started.result()


def checkpoint() -> None:
    """End a piece whose result nobody waits for any more. Call it between the steps of a long one."""
    if any(left.is_set() for left in _callers.get()):
        raise CancelledError


def aside(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Start one call, such as a compilation, on a thread of its own."""
    pool = ThreadPoolExecutor(1, initializer=_callers.set, initargs=(_callers.get(),))
    started = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return started


def ahead(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """The same pieces, each made on a thread while the one before it is in use."""
    remaining = iter(pieces)
    coming = aside(next, remaining, None)
    while (piece := wait(coming)) is not None:
        coming = aside(next, remaining, None)
        yield piece
