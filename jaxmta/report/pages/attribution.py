"""The reports of a credit, of a comparison of methods, and of a method's stability."""

from functools import partial

import polars as pl

from jaxmta import attribution
from jaxmta.errors import DataError
from jaxmta.report.page import Chart, Column, Page, Table, describe, warned
from jaxmta.report.plots.attribution import plot_credit, plot_stability
from jaxmta.report.plots.transitions import plot_transitions
from jaxmta.report.words import METHODS, about, counted, exact, listed, named, percent, quoted

_QUESTION = "Which channels earned the conversions?"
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
_NOT_CAUSE = (
    "Credit is not cause. It shares out conversions that happened, and some would have happened with no advertising. "
    "Only an experiment shows what a channel adds."
)
_INTENT = "Channels that reach people who already mean to buy, such as retargeting and brand search, get too much."
_UNSEEN = "Touches that were not tracked, such as TV or those on another device, get nothing."
_REACH = "This method rewards reach: a channel that touches many people gets much credit even if it changes nothing."
_CHANNEL = Column("Channel", "channel", "text")
_TOUCHED = pl.col("channel") != "(no touch)"


@describe.register
def _credit(credit: attribution.Credit, data: object) -> Page:
    table, method = credit.table(), _method(credit)
    top, ranged = table.row(0, named=True), credit.resampled is not None
    columns = [
        _CHANNEL,
        Column("Share", "share", "percent", ("share_low", "share_high")),
        Column("Conversions", "conversions", ends=("low", "high")),
        Column("Value", "value", ends=("value_low", "value_high")),
        Column("Lost without it", "removal_effect", "percent"),
        Column("Coefficient", "coefficient"),
    ]
    charts = [Chart("Credit by channel", "Each channel’s share of all the conversions.", partial(plot_credit, table))]
    caption = "Value is in the units of the data." * (credit.value is not None)
    if isinstance(credit, attribution.MarkovCredit):
        words = "Each ribbon is a step from one touch to the next, or to the journey’s end. Thicker is more common."
        charts.append(Chart("Where journeys go next", words, partial(plot_transitions, credit)))
        caption += " “Lost without it” adds up to over 100%, since one conversion can need several channels."
    return Page(
        question=_QUESTION,
        about=f"Attribution of {_extent(credit)}. Method: {METHODS.get(method, method)}.",
        answer=[*_leaders(table), *_set_apart(credit)],
        figures=_totals(credit) | {f"of the credit to {quoted(top['channel'])}": percent(top["share"])},
        usable=getattr(credit, "converged", True),
        doubts=warned(credit.warnings),
        evidence=[
            *_how(credit, method),
            _lead(credit, table)
            if ranged
            else "No ranges were worked out, so small differences between channels may be chance.",
        ],
        limits=[_NOT_CAUSE, _INTENT if method in ("shapley", "bagged_logistic") else _REACH, _UNSEEN],
        charts=charts,
        tables=[Table("Credit by channel", caption, table, columns), *_paths(data, credit.channels)],
    )


@describe.register
def _comparison(comparison: attribution.Comparison, data: object) -> Page:
    details, credits = comparison.details(), comparison.credits
    first, touched = next(iter(credits.values())), details.filter(_TOUCHED)
    agreement = comparison.stability()["agreement"].mean()
    alike = [] if agreement is None or not first.conversions.any() else [percent(float(str(agreement)))]
    methods = [Column(METHODS.get(name, name), name) for name in credits]
    measures = {
        "share": ("Share of conversions", "Each column adds up to 100%."),
        "conversions": ("Conversions", "Each column shares out the same conversions."),
        "cpa": ("Cost per credited conversion", "Lower is better. A channel with no cost given has none."),
        "roas": ("Credited value per unit of cost", "This ROAS counts all credited value, not only what ads added."),
    }
    tables = [
        Table(
            title,
            caption,
            comparison.table(of),
            [_CHANNEL, *(one._replace(kind="percent") if of == "share" else one for one in methods)],
        )
        for of, (title, caption) in measures.items()
        if of in details.columns and details[of].count()
    ]
    described = pl.DataFrame(
        [(METHODS.get(name, name), " ".join(_how(credit, _method(credit)))) for name, credit in credits.items()]
        + [(METHODS.get(name, name), f"Not run: {why}") for name, why in comparison.skipped.items()],
        ["method", "how"],
        orient="row",
    )
    how = Table(
        "The methods", "", described, [Column("Method", "method", "text"), Column("What it does", "how", "text")]
    )
    caption = "A mark for each method" + ", with a line for its 90% range" * ("share_low" in details.columns)
    return Page(
        question=_QUESTION,
        about=f"Attribution of {_extent(first)}, by {counted(len(credits), 'method')} side by side.",
        answer=[*_winners(touched), *_disputed(touched), *_cheapest(touched), *_set_apart(first)],
        figures=_totals(first)
        | {"of the credit goes the same way under any two methods, on average": one for one in alike},
        usable=all(getattr(credit, "converged", True) for credit in credits.values()),
        doubts=warned(comparison.warnings),
        evidence=[
            "Where the methods agree, the choice of method does not matter. They can still all be wrong together.",
            "Shapley and bagged logistic learn from journeys that did not convert, so they come closest to the truth "
            "on simulated markets. The others mostly measure reach."
            if {"shapley", "bagged_logistic"} <= set(credits)
            else "A method that does not learn from journeys without a conversion mostly measures reach.",
        ],
        limits=[_NOT_CAUSE, _INTENT, _UNSEEN],
        charts=[
            Chart(
                "Credit by channel and method",
                f"{caption}. Marks close together mean that the methods agree.",
                partial(plot_credit, details),
            )
        ],
        tables=[*tables, how, *_paths(data, first.channels)],
    )


@describe.register
def _stability(stability: attribution.Stability, data: object) -> Page:
    table, repeats = stability.table(), len(stability.shares)
    top, shaky = table.row(0, named=True), table.sort("share_sd").row(-1, named=True)
    leads = (stability.shares[:, stability.channels.index(top["channel"])] >= stability.shares.max(axis=1)).sum()
    points = about(100 * stability.share_spread, 2)
    evidence = ["Samples of the same journeys overlap, so a wholly new set of journeys could move the shares more."]
    if stability.a_metric is not None:
        naive = min(stability.converters, stability.nulls) / (stability.converters + stability.nulls)
        evidence.append(
            f"Asked whether other journeys convert, the method is wrong for {percent(stability.a_metric, 3)} of them "
            f"(the A-metric). Always giving the commoner answer would be wrong for {percent(naive, 3)}."
        )
    if stability.v_metric is not None:
        evidence.append(f"Its coefficients usually move by {about(stability.v_metric, 2)} (the V-metric).")
    columns = [
        _CHANNEL,
        Column("Mean share", "share", "percent"),
        Column("Its spread", "share_sd", "percent"),
        Column("Mean coefficient", "coefficient"),
        Column("Its spread", "coefficient_sd"),
    ]
    caption = "The shorter a channel’s line, the less its credit depends on which journeys were sampled."
    return Page(
        question="How steady is the credit?",
        about=f"One attribution method on {repeats:,} samples, each of {stability.converters:,} journeys that "
        f"converted and {stability.nulls:,} that did not.",
        answer=[
            f"From one sample of journeys to another, a channel’s share of the credit usually moves by {points} "
            "percentage points.",
            f"{quoted(top['channel'])} has the most credit on average, {percent(top['share'])}, and comes first in "
            f"{leads:,} of the {repeats:,} samples. The least steady share is that of {quoted(shaky['channel'])}: "
            f"{percent(shaky['share'])}, give or take {about(100 * shaky['share_sd'], 2)} points.",
        ],
        figures={
            "points: the usual change in a share": f"± {points}",
            "samples": f"{repeats:,}",
            "channels": f"{len(table):,}",
        },
        doubts=warned(stability.warnings),
        evidence=evidence,
        limits=["Steady is not the same as right: a method can give the same wrong answer every time.", _NOT_CAUSE],
        charts=[Chart("Credit over the samples", caption, partial(plot_stability, stability))],
        tables=[
            Table("By channel", "A spread is a standard deviation.", table, columns),
            *_paths(data, stability.channels),
        ],
    )


def _method(credit: attribution.Credit) -> str:
    return "shapley_count" if credit.method == "shapley" and credit.model is None else credit.method


def _how(credit: attribution.Credit, method: str) -> list[str]:
    skipped = getattr(credit.splitter, "skip", ())
    return (
        [f"The method {_HOW[method]}{f', passing over {named(skipped)}' if skipped else ''}."] if method in _HOW else []
    )


def _conversions(credit: attribution.Credit) -> float:
    return credit.conversions.sum() + credit.no_touch[0]


def _extent(credit: attribution.Credit) -> str:
    return f"{counted(_conversions(credit), 'conversion')} to {counted(len(credit.channels), 'channel')}"


def _totals(credit: attribution.Credit) -> dict[str, str]:
    value = {} if credit.value is None else {"their value": about(credit.value.sum() + credit.no_touch[1])}
    return {"conversions": exact(_conversions(credit))} | value


def _set_apart(credit: attribution.Credit) -> list[str]:
    """Conversions that no channel has, or that have not happened yet."""
    total, (untouched, _), expected = _conversions(credit), credit.no_touch, getattr(credit, "expected", 0)
    no_touch = f"No touch came before {counted(untouched, 'conversion')} ({percent(untouched / total)}), which go to no channel."
    to_come = (
        f"These conversions include about {about(expected)} ({percent(expected / total)}) that have not happened yet, "
        "but are expected from recent journeys."
    )
    return [no_touch] * bool(untouched) + [to_come] * bool(expected)


def _leaders(table: pl.DataFrame) -> list[str]:
    ranked, total = table.filter(_TOUCHED & (pl.col("share") > 0)), counted(table["conversions"].sum(), "conversion")
    if ranked.is_empty():
        return [f"None of the {total} followed a touch, so no channel has any credit."]
    top = ranked.row(0, named=True)
    tied = ranked.filter(pl.col("share") > top["share"] - 1e-9)["channel"].to_list()
    if len(tied) > 1:
        found = [f"{named(tied)} get the most credit: each has {percent(top['share'])} of the {total}."]
    else:
        worth = "" if top["value"] is None else f", and {about(top['value'])} of their value"
        found = [f"{quoted(top['channel'])} gets the most credit: {percent(top['share'])} of the {total}{worth}."]
    after = [
        f"{quoted(name)} with {percent(share)}"
        for name, share in ranked.select("channel", "share")[len(tied) :][:3].rows()
    ]
    return found + [f"Next come{'s' * (len(after) == 1)} {listed(after)}."] * bool(after)


def _lead(credit: attribution.Credit, table: pl.DataFrame) -> str:
    shares, top = credit.resampled_shares, table.row(0, named=True)
    assert shares is not None
    first = (shares[credit.channels.index(top["channel"])] >= shares[:-1].max(axis=0)).sum()
    return (
        f"The journeys were resampled to see what chance alone does. The share of {quoted(top['channel'])} has a 90% "
        f"range of {percent(top['share_low'], 3)} to {percent(top['share_high'], 3)}, and it comes first in "
        f"{first:,} of {shares.shape[1]:,} resamples. The ranges say nothing of whether the method is right."
    )


def _winners(touched: pl.DataFrame) -> list[str]:
    methods, share = touched["method"].n_unique(), pl.col("share")
    best = touched.filter(share > share.max().over("method") - 1e-9, share > 0)
    if best.is_empty():
        return ["No conversion followed a touch, so no channel has any credit."]
    (name, wins), *others = (
        best.group_by("channel", maintain_order=True).len().sort("len", descending=True, maintain_order=True).rows()
    )
    shares = touched.filter(channel=name)["share"].sort()
    span = " to ".join(dict.fromkeys([percent(shares[0]), percent(shares[-1])]))
    under = (
        f"{wins} of the {methods} methods"
        if wins < methods
        else f"all {methods} methods"
        if wins > 1
        else "this method"
    )
    rivals = listed([f"{quoted(other)} under {count}" for other, count in others])
    return [
        f"{quoted(name)} gets the most credit under {under}. Its share of the conversions is {span}.",
        *([f"Also first, or joint first: {rivals}."] if others else []),
    ]


def _disputed(touched: pl.DataFrame) -> list[str]:
    gap = (pl.col("share").max() - pl.col("share").min()).over("channel")
    widest = touched.filter(channel=touched.sort(gap, "channel")["channel"][-1]).sort("share")
    least, most = (
        f"{percent(widest['share'][end])} ({METHODS.get(widest['method'][end], widest['method'][end])})"
        for end in (0, -1)
    )
    differ = percent(widest["share"][0]) != percent(widest["share"][-1])
    return [f"The methods disagree most about {quoted(widest['channel'][0])}: from {least} to {most}."] * differ


def _cheapest(touched: pl.DataFrame) -> list[str]:
    if "cpa" not in touched.columns or (paid := touched.filter(pl.col("cost") > 0))["channel"].n_unique() < 2:
        return []
    best = paid.filter(pl.col("cpa") == pl.col("cpa").min().over("method"))
    name, wins = best["channel"].value_counts().sort("count", "channel").row(-1)
    costs = best.filter(channel=name)["cpa"].sort()
    span = " to ".join(dict.fromkeys([about(costs[0]), about(costs[-1])]))
    return [
        f"Among paid channels, {quoted(name)} has the lowest cost per credited conversion under {wins} of "
        f"{counted(touched['method'].n_unique(), 'method')}: {span}."
    ]


def _paths(journeys: object, channels: tuple[str, ...]) -> list[Table]:
    if journeys is None:
        return []
    if not isinstance(journeys, attribution.Journeys) or journeys.channels != channels:
        raise DataError("data must be the journeys that this result was made from. Pass those, or leave it out.")
    shared = [
        Column("Conversions", "conversions"),
        Column("Share of all", "share", "percent"),
        Column("Conversion rate", "conversion_rate", "percent"),
    ]
    top = attribution.top_paths(journeys).with_columns(pl.col("path").str.replace(r"(?s)^(.{300}).+", "${1}…"))
    return [
        Table("The top paths", "The paths with the most conversions.", top, [Column("Path", "path", "text"), *shared])
    ]
