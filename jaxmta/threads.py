"""Long work in independent pieces, on a thread a core. NumPy, SciPy, polars and JAX all release the interpreter."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from jaxmta import progress

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_MOST_THREADS = 8
_NAME = "jaxmta"


def each(work: Callable[[Piece], Result], pieces: Sequence[Piece], description: str) -> list[Result]:
    """The result of every piece, in order, with a progress bar. Work that is itself on such a thread stays on it."""
    if len(pieces) == 1 or threading.current_thread().name.startswith(_NAME):
        return [work(piece) for piece in pieces]
    results = []
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), _NAME)
    try:
        with progress.bar(description, len(pieces), "block") as bar:
            for result in pool.map(work, pieces):
                results.append(result)
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)
    return results
