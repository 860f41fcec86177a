"""Every method that applies, side by side."""

import dataclasses
import functools
import inspect
import warnings
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from jaxmta import progress
from jaxmta.attribution import costs, rules
from jaxmta.attribution._bagged_logistic import bagged_logistic
from jaxmta.attribution._markov import markov
from jaxmta.attribution._probabilistic import probabilistic
from jaxmta.attribution._shapley import shapley
from jaxmta.attribution.credit import Credit
from jaxmta.attribution.journeys import NO_TOUCH, Journeys, require
from jaxmta.attribution.pooling import pooled
from jaxmta.attribution.resampling import Resampling
from jaxmta.errors import DataError, FitWarning, check_choice, warn
from jaxmta.keys import Key
from jaxmta.processes import Mesh
from jaxmta.records import record

Method = Callable[..., Credit]

_RULES = rules.first_touch, rules.last_touch, rules.linear, rules.position_based, rules.time_decay
METHODS: dict[str, Method] = {
    method.__name__: method for method in (*_RULES, markov, shapley, probabilistic, bagged_logistic)
}


@record("attribution.Comparison")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several methods' credit for the same journeys.

    Attributes:
        credits: each method's own result, by name.
        skipped: why each of the other methods does not apply.
        cost: what each channel cost, where that was given.
        warnings: the methods' warnings.
    """

    credits: dict[str, Credit]
    skipped: dict[str, str]
    cost: dict[str, float] | None
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        measures = [name for name in ("conversions", "cpa", "roas") if name in self._measures()]
        shown = {name: self.table(name) for name in measures} | {"stability": self.stability()}
        with pl.Config(tbl_cols=-1, tbl_width_chars=-1, tbl_hide_dataframe_shape=True):
            frames = [f"{name}\n{frame}" for name, frame in shown.items()]
        return "\n".join([*frames, *(f"Skipped {name}: {why}" for name, why in self.skipped.items()), *self.warnings])

    def table(self, of: str = "conversions") -> pl.DataFrame:
        """A row a channel and a column a method. It may be of `"share"`, `"value"`, `"cpa"` or `"roas"` instead."""
        check_choice("of", of, ("conversions", "share", "value", "cpa", "roas"))
        if of not in self._measures():
            raise DataError(f"{of!r} cannot be given. Pass `cost` for CPA, read `value` for value, and both for ROAS.")
        return self.details().pivot("method", index="channel", values=of, maintain_order=True)

    def details(self) -> pl.DataFrame:
        """A row for each `channel` and `method`: the method's table, and with costs its `cost`, `cpa` and `roas`."""
        frames = [credit.table().with_columns(method=pl.lit(name)) for name, credit in self.credits.items()]
        shared = [name for name in frames[0].columns if all(name in frame for frame in frames)]
        frame = pl.concat(frame.select(shared) for frame in frames).select(
            "channel", "method", pl.exclude("channel", "method")
        )
        rank = pl.col("channel") == NO_TOUCH, -pl.col("share").mean().over("channel"), "channel"
        frame = frame.sort(*rank, maintain_order=True)
        return frame if self.cost is None else costs.with_returns(frame, self.cost)

    def agreement(self) -> pl.DataFrame:
        """For each two methods, the share of the touched conversions that they give to the same channels."""
        return pl.DataFrame({"method": list(self.credits)} | dict(zip(self.credits, self._overlap(), strict=True)))

    def stability(self) -> pl.DataFrame:
        """By `method`: its `share_spread`, and its mean `agreement` with the others.

        `share_spread` is the mean over channels of the standard deviation of their share among the resamples.
        """
        resampled = (credit.resampled_shares for credit in self.credits.values())
        spread = [None if shares is None else shares[:-1].std(axis=1, ddof=1).mean() for shares in resampled]
        others = len(self.credits) - 1
        agreement = (self._overlap().sum(axis=1) - 1) / others if others else None
        frame = pl.DataFrame({"method": list(self.credits), "share_spread": spread, "agreement": agreement})
        return frame.cast({"share_spread": pl.Float64, "agreement": pl.Float64})

    def _measures(self) -> tuple[str, ...]:
        valued, costed = next(iter(self.credits.values())).value is not None, self.cost is not None
        return ("conversions", "share") + ("value",) * valued + ("cpa",) * costed + ("roas",) * (valued and costed)

    def _overlap(self) -> np.ndarray:
        credit = np.array([credit.conversions for credit in self.credits.values()])
        return 1 - np.abs(credit[:, None] - credit).sum(axis=2) / (2 * credit[0].sum() or 1)


def compare(
    journeys: Journeys,
    *,
    cost: costs.Costs = None,
    methods: Mapping[str, Method] | None = None,
    resamples: int = 200,
    key: Key = 0,
    mesh: Mesh = None,
) -> Comparison:
    """Run several methods on the same journeys and the same resamples.

    Args:
        journeys: from `read_events`, `read_paths` or `read_users`.
        cost: what each channel cost over the journeys' period, as a dict, or a table with the columns `channel`
            and `cost`. A channel that is not in it has no CPA or ROAS.
        methods: by name; give one its options with `functools.partial`. By default, all that apply.
        resamples: how many resamples give the intervals and the stability; 0 for neither.
        key: seeds the resamples and the methods.
        mesh: is passed on to each method.
    """
    own, journeys = journeys, pooled(journeys, mesh)
    require(journeys, "compare")
    Resampling(resamples, key)
    spent = None if cost is None else costs.read(cost, journeys.channels)
    credits, skipped = {}, {}
    counting = {} if journeys.weights.nulls.any() else {"shapley_count": functools.partial(shapley, game="count")}
    chosen = METHODS | counting if methods is None else _checked(methods)
    with progress.bar("Comparing", len(chosen), "method") as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)
        for name, method in chosen.items():
            try:
                credits[name] = method(own, resamples=resamples, key=key, **({} if mesh is None else {"mesh": mesh}))
            except DataError as error:
                if methods is not None:
                    raise
                skipped[name] = str(error)
            bar.update()
    messages = _messages(credits, journeys.warnings)
    warn(*messages)
    return Comparison(credits, skipped, spent, (*journeys.warnings, *messages))


def _checked(methods: object) -> Mapping[str, Method]:
    if not isinstance(methods, Mapping) or not methods or not all(map(_is_method, methods, methods.values())):
        raise DataError("methods must be a dict from names to methods, such as {'markov': attribution.markov}.")
    return methods


def _is_method(name: object, method: object) -> bool:
    named = isinstance(name, str) and name not in ("channel", "method")
    return named and callable(method) and "resamples" in inspect.signature(method).parameters


def _messages(credits: Mapping[str, Credit], known: tuple[str, ...]) -> list[str]:
    """Each new warning once, after the methods that gave it."""
    givers: dict[str, list[str]] = {}
    for name, credit in credits.items():
        for message in credit.warnings[len(known) :]:
            givers.setdefault(message, []).append(name)
    return [f"{', '.join(names)}: {message}" for message, names in givers.items()]
