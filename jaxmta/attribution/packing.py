"""A sparse matrix of rows by channels, laid out on the host so that JAX multiplies by it with gathers alone.

A journey holds few of the channels, so dense products waste most of their work, and XLA's scatters are slow.
Here the cost follows the number of touches, whatever the number of channels.
"""

import functools
import operator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxmta import padding
from jaxmta.attribution.hashing import scramble
from jaxmta.attribution.paths import Paths
from jaxmta.numbering import number

_CHANNELS_A_GROUP = 10
_MOST_GROUPS = 8


def _gather(table: Array, rows: Array) -> Array:
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


class Sums(NamedTuple):
    """Sums over lists of a table's rows. Lists are cut into pieces of one width, padded by a zero row."""

    members: Int[Array, "width pieces"]
    owner: Int[Array, "pieces"]

    def of(self, table: Float[Array, "rows bags"], lists: int) -> Float[Array, "lists bags"]:
        pieces = functools.reduce(operator.add, (_gather(table, rows) for rows in self.members))
        return jax.ops.segment_sum(pieces, self.owner, lists, mode="promise_in_bounds")


class Packed(NamedTuple):
    """Counts of terms (the intercept, then the channels) by row. The last row is padding, and must weigh 0.

    The terms are dealt into a few groups. Rows have few distinct parts within a group, so a row's odds are a
    product of one look-up a group, and only the parts need an exponential.

    Attributes:
        parts: each row's part in each group.
        terms_of_parts: the terms that make up each part.
        rows_of_terms: the rows that hold each term.
    """

    parts: Int[Array, "groups rows"]
    terms_of_parts: Sums
    rows_of_terms: Sums

    def probabilities(self, solutions: Float[Array, "terms bags"]) -> Float[Array, "rows bags"]:
        """sigmoid(matrix @ solutions)."""
        logits = self.terms_of_parts.of(jnp.pad(solutions, ((0, 1), (0, 0))), len(self.terms_of_parts.owner))
        limit = 0.9 * np.log(jnp.finfo(logits.dtype).max)
        # Without the barrier XLA repeats the exponential inside every look-up.
        odds_against = jax.lax.optimization_barrier(jnp.exp(-logits.clip(-limit, limit)))
        return 1 / (1 + functools.reduce(operator.mul, (_gather(odds_against, part) for part in self.parts)))

    def totals(self, residuals: Float[Array, "rows bags"], terms: int) -> Float[Array, "terms bags"]:
        """matrix.T @ residuals."""
        return self.rows_of_terms.of(residuals, terms)


def pack(rows: Paths, channels: int) -> Packed:
    """Lay out rows of channels. Sizes are rounded up, so that similar data shares a compiled program."""
    size, terms = padding.bucket(len(rows) + 1, least=1024), 1 + channels
    rows = Paths(np.insert(rows.channel + 1, rows.starts, 0), rows.lengths + 1)
    row, groups = rows.spread(np.arange(len(rows))), min(-(-channels // _CHANNELS_A_GROUP), _MOST_GROUPS)

    cell = (np.arange(terms) % groups * size)[rows.channel] + row  # Each entry's place in `parts`.
    keys = np.zeros(groups * size, np.uint64)
    np.add.at(keys, cell, scramble(np.arange(terms))[rows.channel])
    example, part = number(keys)
    shown = np.flatnonzero(example[part[cell]] == cell)
    step = max(size // 8, 1024)
    return Packed(  # Pieces of under 16 rows made the whole fit up to twice as slow.
        jax.device_put(part.reshape(groups, size).astype(np.int32)),
        _sums(part[cell[shown]], rows.channel[shown], blank=terms, width=4, step=step),
        _sums(rows.channel, row, blank=size - 1, width=16, step=step // 4),
    )


def _sums(owner: np.ndarray, member: np.ndarray, blank: int, width: int, step: int) -> Sums:
    """The pieces come in order of their first member, so that they sweep through the table together."""
    lists = Paths(np.sort(owner.astype(np.int64) << 32 | member).astype(np.int32), np.bincount(owner))
    counts = np.maximum(-(-lists.lengths // width), 1)
    members = np.full((padding.bucket(int(counts.sum()), least=step), width), blank, np.int32)
    members.ravel()[lists.spread((np.cumsum(counts) - counts) * width) + lists.positions] = lists.channel
    order = np.argsort(members[:, 0])
    owners = padding.pad(np.repeat(np.arange(len(counts), dtype=np.int32), counts), len(members))
    return Sums(*jax.device_put((members[order].T.copy(), owners[order])))
