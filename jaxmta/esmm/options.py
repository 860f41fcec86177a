"""The two groups of options of `fit`: what the network is, and how it is trained; and their defaults."""

import dataclasses
import math
from collections.abc import Sequence

import flax.linen as nn
import optax

from jaxmta.errors import DataError, check_choice, check_count, check_number
from jaxmta.esmm.network import ESMM
from jaxmta.esmm.training import EMBEDDING_RATE
from jaxmta.records import record

OPTIMIZER = optax.flatten(optax.adam(lambda step: 0.006 * (1 + step / 200) ** -0.5))  # flat, it compiles sooner

_UNCLICKED_A_CLICK = 2
_LEAST_UNCLICKED = 500_000
_MOST_BALANCE = 16.0


@record("esmm.Network")
@dataclasses.dataclass(frozen=True)
class Network:
    """The network's shape. The defaults are the paper's.

    Attributes:
        embedding_size, hidden: the length of an embedding, and the widths of each built-in tower's layers.
        tower, bottom: your own flax modules; see `ESMM`.
        linear: whether to blend the towers with a logistic regression. By default they are blended if the log is
            small, unless the fit has a tower, a bottom or an inverse-propensity term.
    """

    embedding_size: int = 18
    hidden: Sequence[int] = (200, 80)
    tower: nn.Module | None = None
    bottom: nn.Module | None = None
    linear: bool | None = None

    def __post_init__(self) -> None:
        check_count("embedding_size", self.embedding_size, most=1024)
        if not isinstance(self.hidden, list | tuple) or not 0 < len(self.hidden) <= 16:
            raise DataError(f"hidden={self.hidden!r} must list the widths of 1 to 16 layers, as in hidden=(200, 80).")
        for depth, width in enumerate(self.hidden):
            check_count(f"hidden[{depth}]", width, most=8192)
        for name, module in (("tower", self.tower), ("bottom", self.bottom)):
            if not isinstance(module, nn.Module | None):
                raise DataError(f"{name}={module!r} must be an instance of a flax.linen module, such as nn.Dense(1).")
        check_choice("linear", self.linear, (None, True, False))

    @property
    def is_built_in(self) -> bool:
        return self.tower is None and self.bottom is None

    def module(self, size: int) -> ESMM:
        """This network on a table of `size` rows."""
        hidden = tuple(map(int, self.hidden))
        return ESMM(size, int(self.embedding_size), hidden, self.tower, self.bottom, bool(self.linear))


@dataclasses.dataclass(frozen=True)
class Training:
    """How the network learns.

    Attributes:
        optimizer: for the towers. By default Adam, whose rate starts at 0.006 and falls as the root of the steps.
        embedding_rate: the learning rate of the embeddings' row-wise Adagrad.
        keep_unclicked: the share of unclicked rows that an epoch trains on, drawn anew each time. Predictions
            stay those of the whole log. By default a small log keeps all, and a large one thins them.
        inverse_propensity: how much of ESCM2's inverse-propensity term to add to the loss.
        balance: as in `Objective`. By default it is the root of the clicks a conversion, and 16 at most.
    """

    optimizer: optax.GradientTransformation = OPTIMIZER
    embedding_rate: float = EMBEDDING_RATE
    keep_unclicked: float | None = None
    inverse_propensity: float = 0.0
    balance: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.optimizer, optax.GradientTransformation):
            raise DataError(f"optimizer={self.optimizer!r} must be an optax optimiser, such as optax.adam(0.001).")
        check_number("embedding_rate", self.embedding_rate, above=True)
        if self.keep_unclicked is not None:
            check_number("keep_unclicked", self.keep_unclicked, high=1, above=True)
        check_number("inverse_propensity", self.inverse_propensity)
        if self.balance is not None:
            check_number("balance", self.balance, above=True)


def default_keep_unclicked(rows: int, clicks: int) -> float:
    """The share of unclicked rows that leaves two of them a click, and 500,000 at least."""
    return min(max(_UNCLICKED_A_CLICK * clicks, _LEAST_UNCLICKED) / (rows - clicks), 1.0)


def default_balance(cvr: float) -> float:
    """What makes both towers' gradients about as large: each one's variance is near its number of positives."""
    return min(float(cvr) ** -0.5, _MOST_BALANCE)


def default_batch_size(rows: float) -> int:
    """The power of two nearest to 1% of an epoch's rows, from 64 to 4,096."""
    return 2 ** min(max(round(math.log2(rows / 100)), 6), 12)
