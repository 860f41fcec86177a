"""What the reports of attribution share: the methods in plain words, their limits, and the journeys' totals."""

import polars as pl

from jaxmta import attribution
from jaxmta.errors import DataError
from jaxmta.report.page import Column, Doubt, Table, warned
from jaxmta.report.words import about, counted, exact, listed, named, percent, quoted

QUESTION = "Which channels earned the conversions?"
NOT_CAUSE = (
    "Credit is not cause. It shares out conversions that happened, and some would have happened with no advertising. "
    "Only an experiment shows what a channel adds."
)
INTENT = "Channels that reach people who already mean to buy, such as retargeting and brand search, get too much."
UNSEEN = "Touches that were not tracked, such as TV or those on another device, get nothing."
LEARNING = ("shapley", "bagged_logistic")  # the methods that learn which channels change the odds, the best first
TOUCHED = pl.col("channel") != attribution.NO_TOUCH

_SURE, _FEW_CONVERSIONS = 0.95, 100
_HOW = {
    "first_touch": "gives each conversion to the first channel on its path",
    "last_touch": "gives each conversion to the last channel on its path",
    "linear": "shares each conversion equally among its touches",
    "position_based": "gives 40% to the first touch, 40% to the last and 20% to those between",
    "time_decay": "gives more of a conversion to the touches nearer to it",
    "markov": "credits a channel by how many conversions would be lost if every path ended at it",
    "shapley": "credits a channel by how much it raises the conversion rate beside the others",
    "shapley_count": "shares each conversion equally among its different channels",
    "probabilistic": "credits a channel by the conversion rates of journeys that hold it, alone and in pairs",
    "bagged_logistic": "credits a channel by how much it raises the odds of converting, over many regressions",
}


def method(credit: attribution.Credit) -> str:
    """Its name, which tells Shapley's two games apart."""
    return "shapley_count" if credit.method == "shapley" and credit.model is None else credit.method


def how(credit: attribution.Credit) -> str:
    """What the method does, to follow its name."""
    skipped = getattr(credit.splitter, "skip", ())
    return _HOW.get(method(credit), "is your own") + (f", passing over {named(skipped)}" if skipped else "")


def measures_reach(credit: attribution.Credit) -> bool:
    """Whether it is a rule, a Markov chain or the count game, none of which compares conversion rates."""
    return method(credit) in _HOW.keys() - {*LEARNING, "probabilistic"}


def extent(credit: attribution.Credit) -> str:
    return f"{counted(_conversions(credit), 'conversion')} to {counted(len(credit.channels), 'channel')}"


def totals(credit: attribution.Credit) -> dict[str, str]:
    value = {} if credit.value is None else {"their value": about(credit.value.sum() + credit.no_touch[1])}
    return {"conversions" + ", seen and expected" * bool(credit.expected): exact(_conversions(credit))} | value


def leaders(credit: attribution.Credit) -> list[str]:
    """Who gets the most credit, and who comes next."""
    ranked, total = credit.table().filter(TOUCHED, pl.col("share") > 0), counted(_conversions(credit), "conversion")
    if ranked.is_empty():
        return [f"No channel has any credit: none of the {total} followed a touch."]
    top = ranked.row(0, named=True)
    tied = ranked.filter(pl.col("share") > top["share"] - 1e-9)["channel"].to_list()
    if len(tied) > 1:
        first = f"{named(tied)} get the most credit: each has {percent(top['share'])} of the {total}."
    else:
        worth = "" if top["value"] is None else f", and a value of {about(top['value'])}"
        first = f"{quoted(top['channel'])} gets the most credit: {percent(top['share'])} of the {total}{worth}."
    following = ranked.select("channel", "share").slice(len(tied), 3).rows()
    after = listed([f"{quoted(name)} with {percent(share)}" for name, share in following])
    if not following:
        return [first]
    unsure = len(tied) == 1 and credit.resampled is not None and _leads(credit, top["channel"]) < _SURE
    return [first, f"Next come{'s' * (len(following) == 1)} {after}." + " The lead could be chance." * unsure]


def chance(credit: attribution.Credit) -> str:
    """What the resamples say of the top channel."""
    if credit.resampled is None or not credit.conversions.any():
        return "No ranges were worked out, so small differences between channels may be chance."
    top = credit.table().row(0, named=True)
    return (
        f"The journeys were resampled to see what chance alone does. The share of {quoted(top['channel'])} has a 90% "
        f"range of {percent(top['share_low'], 3)} to {percent(top['share_high'], 3)}, and it comes first in "
        f"{percent(_leads(credit, top['channel']))} of the resamples. That says nothing of whether the method is right."
    )


def doubts(credit: attribution.Credit, warnings: tuple[str, ...]) -> list[Doubt]:
    """The warnings, and whether there were too few conversions to go by."""
    touched = credit.conversions.sum()
    few = Doubt(f"The credit rests on only {counted(touched, 'conversion')}, so chance plays a large part in it.")
    return [*warned(warnings), few] if round(touched) < _FEW_CONVERSIONS else warned(warnings)


def set_apart(credit: attribution.Credit) -> list[str]:
    """Conversions that no channel has, or that have not happened yet."""
    total, untouched, found = _conversions(credit), credit.no_touch[0], []
    if untouched:
        found.append(f"Of the conversions, {percent(untouched / total)} came without a touch, and go to no channel.")
    if credit.expected:
        found.append(
            f"About {about(credit.expected, 2)} of the conversions ({percent(credit.expected / total)}) have not "
            "happened yet, but are expected from recent journeys."
        )
    return found


def paths(journeys: object, result: attribution.Credit | attribution.Stability) -> list[Table]:
    """The top paths, if the journeys are given. A stability keeps no totals, so only its channels can be checked."""
    if journeys is None:
        return []
    if not isinstance(journeys, attribution.Journeys) or journeys.channels != result.channels:
        raise DataError("data must be the journeys that this result was made from. Pass those, or leave it out.")
    if isinstance(result, attribution.Credit):
        result.check_source(journeys)
    columns = [
        Column("Path", "path", "text"),
        Column("Conversions", "conversions"),
        Column("Share of all", "share", "percent"),
        Column("Conversion rate", "conversion_rate", "percent"),
    ]
    top = attribution.top_paths(journeys).with_columns(pl.col("path").str.replace(r"(?s)^(.{300}).+", "${1}…"))
    total = counted(journeys.weights.conversions.sum(), "conversion")
    return [Table("The top paths", f"The paths with the most of these journeys’ {total}.", top, columns)]


def _conversions(credit: attribution.Credit) -> float:
    return credit.conversions.sum() + credit.no_touch[0]


def _leads(credit: attribution.Credit, channel: str) -> float:
    """The share of the resamples in which no channel has more credit."""
    shares = credit.resampled_shares
    assert shares is not None
    return float((shares[credit.channels.index(channel)] >= shares[:-1].max(axis=0)).mean())
