"""Impressions whose chances of a click, and of a conversion after one, are known."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy import special

from jaxmta.errors import DataError, check_count, check_number
from jaxmta.keys import Key, generator
from jaxmta.metrics import calibrating_shift

_FIELDS = {"device": 3, "placement": 12, "campaign": 60, "site": 400, "user": 5000}
_INTERESTS = 30
_MOST_INTERESTS = 4
_CORRELATION = 0.6  # between an id's effect on clicking and its effect on converting
_OTHER_COLUMNS = {"price", "interests", "click", "conversion"}


@dataclasses.dataclass(frozen=True, eq=False)
class SimulatedImpressions:
    """A log, and for each of its rows the true `ctr`, `cvr` and `ctcvr`, as `esmm.predict` names them.

    `table` has the `categorical` columns, `price`, `interests` (joined by `|`), `click` and `conversion`.
    """

    table: pl.DataFrame
    truth: pl.DataFrame
    categorical: tuple[str, ...]


def impressions(
    size: int,
    *,
    fields: Mapping[str, int] | None = None,
    click_rate: float = 0.15,
    conversion_rate: float = 0.1,
    key: Key = 0,
) -> SimulatedImpressions:
    """Simulate `size` impressions.

    Ids follow Zipf's law. Each moves both logits, in correlated ways, so clicked rows convert better than the
    rest would: the selection bias that ESMM is for. Neighbouring fields interact, and high prices put off.

    Args:
        fields: the number of ids in each categorical field, by name.
        click_rate: the mean chance of a click.
        conversion_rate: the expected share of clicks that convert.
    """
    fields = _FIELDS if fields is None else fields
    _check(size, fields, click_rate, conversion_rate)
    random = generator(key)
    ids = {name: ((count + 1) ** random.random(size)).astype(np.int64) - 1 for name, count in fields.items()}
    log_price = random.normal(size=size)
    interests, interest_effects = _interests(random, size)
    effects = _id_effects(random, ids, fields) + interest_effects - np.outer(log_price, [0.2, 0.5])
    on_click, on_conversion = effects.T
    ctr = special.expit(on_click + calibrating_shift(on_click, click_rate))
    cvr = special.expit(on_conversion + calibrating_shift(on_conversion, conversion_rate, weights=ctr))
    click = random.random(size) < ctr
    table = pl.DataFrame(ids).with_columns(
        price=np.round(30 * np.exp(log_price), 2),
        interests=interests,
        click=click.astype(np.int8),
        conversion=(click & (random.random(size) < cvr)).astype(np.int8),
    )
    return SimulatedImpressions(table, pl.DataFrame({"ctr": ctr, "cvr": cvr, "ctcvr": ctr * cvr}), tuple(ids))


def _check(size: int, fields: Mapping[str, int], click_rate: float, conversion_rate: float) -> None:
    check_count("size", size)
    check_number("click_rate", click_rate, 1e-6, 0.999)
    check_number("conversion_rate", conversion_rate, 1e-6, 0.999)
    if not isinstance(fields, Mapping) or not fields or _OTHER_COLUMNS & set(fields):
        raise DataError(
            f"fields={fields!r} must give one or more names a number of ids, as in {{'site': 400}}. "
            f"These names are taken: {', '.join(sorted(_OTHER_COLUMNS))}."
        )
    for name, count in fields.items():
        check_count(f"fields[{name!r}]", count, most=10**8)


def _effects(random: np.random.Generator, count: int) -> np.ndarray:
    """Standard normal effects on the two logits."""
    return random.normal(size=(count, 2)) @ np.array([[1, _CORRELATION], [0, np.sqrt(1 - _CORRELATION**2)]])


def _id_effects(random: np.random.Generator, ids: Mapping[str, np.ndarray], counts: Mapping[str, int]) -> np.ndarray:
    """Each id's own effect, plus its product with the id of the field before."""
    total = previous = np.zeros((1, 2))
    for name, column in ids.items():
        effect = _effects(random, counts[name])[column]
        total, previous = total + effect * (1 + 0.4 * previous), effect
    return total / np.sqrt(len(ids))


def _interests(random: np.random.Generator, size: int) -> tuple[pl.Series, np.ndarray]:
    """Lists of up to a few interests, and the mean effect of each list."""
    items = random.integers(_INTERESTS, size=(size, _MOST_INTERESTS))
    lengths = random.integers(_MOST_INTERESTS + 1, size=(size, 1))
    shares = (np.arange(_MOST_INTERESTS) < lengths) / np.maximum(lengths, 1)
    effects = 0.6 * np.einsum("ri,rit->rt", shares, _effects(random, _INTERESTS)[items])
    lists = pl.lit(pl.Series(items)).cast(pl.List(pl.String)).list.head(pl.lit(pl.Series(lengths[:, 0])))
    return pl.select(lists.list.join("|")).to_series(), effects
