"""The latest sums over a fit's draws, which several results of one fit share."""

import collections
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax

Result = TypeVar("Result")

_MOST_BYTES = 64_000_000


class Memo:
    """Keeps arrays by key, up to a size in all. They are read-only, since they are handed out again."""

    def __init__(self) -> None:
        self._kept: collections.OrderedDict[Hashable, Any] = collections.OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """What `compute` gives, or gave for this key."""
        if (found := self._kept.get(key)) is None:
            found = self._kept[key] = compute()
            for leaf in jax.tree.leaves(found):
                leaf.flags.writeable = False
            self._bytes += _size(found)
        while self._bytes > _MOST_BYTES and self._kept:
            self._bytes -= _size(self._kept.popitem(last=False)[1])
        return found


def _size(tree: Any) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(tree))
