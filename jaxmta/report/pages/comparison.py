"""The report of several attribution methods. One of them leads, since a vote would go to the five similar rules."""

import dataclasses
from functools import partial

import polars as pl

from jaxmta import attribution
from jaxmta.report.page import CHANNEL, Chart, Column, Page, Table, describe
from jaxmta.report.pages import journeys
from jaxmta.report.plots.attribution import plot_credit
from jaxmta.report.words import METHODS, about, listed, percent, quoted, sentence

_PREFERRED = (*journeys.LEARNING, "linear")
_MEASURES = {
    "share": ("Share of conversions", "Each column adds up to 100%."),
    "conversions": ("Conversions", "Each column shares out the same conversions."),
    "cpa": ("Cost per credited conversion", "A lower cost is better. A channel with no cost given has none."),
    "roas": ("Credited value for each 1 spent", "This ROAS counts all the value credited, not only what ads added."),
}


@describe.register
def _comparison(comparison: attribution.Comparison, data: object) -> Page:
    details, credits = comparison.details(), comparison.credits
    if len(credits) == 1:
        return _alone(comparison, details, data)
    kinds = {journeys.method(credit): name for name, credit in reversed(credits.items())}
    chosen = next((kinds[kind] for kind in _PREFERRED if kind in kinds), next(iter(credits)))
    credit, touched = credits[chosen], details.filter(journeys.TOUCHED)
    headline, *following = journeys.leaders(credit)
    figures = journeys.totals(credit)
    if credit.conversions.any():
        figures["average agreement between the methods"] = percent(
            comparison.stability()["agreement"].to_numpy().mean()
        )
    marks = "A mark for each method" + ", with a line for its 90% range" * ("share_low" in details.columns)
    caption = f"{marks}. Marks close together mean that the methods agree."
    return Page(
        question=journeys.QUESTION,
        about=f"Attribution of {journeys.extent(credit)}, by {len(credits):,} methods side by side.",
        answer=[
            f"By the {_name(chosen)} method, {headline[0].lower()}{headline[1:]}",
            " ".join([*following, *_cheapest(touched.filter(method=chosen))]),
            " ".join([*_rivals(touched, chosen), *_disputed(touched)]),
            *journeys.set_apart(credit),
        ],
        figures=figures,
        usable=getattr(credit, "converged", True),
        doubts=journeys.doubts(credit, comparison.warnings),
        evidence=[
            f"The {_name(chosen)} method {journeys.how(credit)}.{_standing(credit)}",
            journeys.chance(credit),
            "Where the methods agree, the choice between them does not matter. They can still all be wrong together.",
        ],
        limits=[journeys.NOT_CAUSE, journeys.INTENT, journeys.UNSEEN],
        charts=[Chart("Credit by channel and method", caption, partial(plot_credit, details))],
        tables=[*_measures(comparison, details), _methods(comparison), *journeys.paths(data, credit)],
    )


def _alone(comparison: attribution.Comparison, details: pl.DataFrame, data: object) -> Page:
    """With nothing to compare, the method's own page, and what its credit cost."""
    (credit,) = comparison.credits.values()
    page = describe(credit, data)
    shares, *paths = page.tables
    known = [of for of in ("cpa", "roas") if of in details.columns and details[of].count()]
    columns = [CHANNEL, Column("Cost", "cost"), *(Column(_MEASURES[of][0], of) for of in known)]
    costs = Table("What the credit cost", " ".join(_MEASURES[of][1] for of in known), details, columns)
    return dataclasses.replace(
        page,
        answer=[*page.answer, *_cheapest(details.filter(journeys.TOUCHED))],
        doubts=journeys.doubts(credit, comparison.warnings),
        tables=[shares, costs, *paths] if known else page.tables,
    )


def _standing(credit: attribution.Credit) -> str:
    """What is known of the leading method's kind."""
    if journeys.method(credit) in journeys.LEARNING:
        return (
            " It leads here because it learns from journeys that did not convert. On simulated markets, that brings "
            "it closer to the truth than the rules and Markov chains."
        )
    reach = " It mostly measures reach, and cannot tell an effective channel from a common one."
    return reach if journeys.measures_reach(credit) else ""


def _name(method: str) -> str:
    return METHODS.get(method, method)


def _rivals(touched: pl.DataFrame, chosen: str) -> list[str]:
    """The methods whose first channel is not the chosen method's."""
    share = pl.col("share")
    best = touched.filter(share > share.max().over("method") - 1e-9, share > 0)
    agrees = pl.col("channel").is_in(best.filter(method=chosen)["channel"].implode())
    others = best.filter(~agrees.any().over("method")).unique("method", keep="first", maintain_order=True)
    groups = others.group_by("channel", maintain_order=True).agg("method").rows()
    if not groups:
        return ["Every other method agrees on who comes first."] * (best["method"].n_unique() > 1)
    firsts = [f"{quoted(name)} ({', '.join(map(_name, methods))})" for name, methods in groups]
    return [f"Other methods put another channel first: {listed(firsts)}."]


def _disputed(touched: pl.DataFrame) -> list[str]:
    gap = (pl.col("share").max() - pl.col("share").min()).over("channel")
    widest = touched.filter(channel=touched.sort(gap, "channel")["channel"][-1]).sort("share", maintain_order=True)
    (least, by_least), (most, by_most) = ((percent(widest["share"][end]), widest["method"][end]) for end in (0, -1))
    span = f"from {least} ({_name(by_least)}) to {most} ({_name(by_most)})"
    return [f"The widest disagreement is over {quoted(widest['channel'][0])}: {span}."] * (least != most)


def _cheapest(own: pl.DataFrame) -> list[str]:
    if "cpa" not in own.columns or len(paid := own.filter(pl.col("cost") > 0, pl.col("conversions") > 0)) < 2:
        return []
    best = paid.sort("cpa").row(0, named=True)
    return [f"A credited conversion costs least in {quoted(best['channel'])}: {about(best['cpa'])}."]


def _measures(comparison: attribution.Comparison, details: pl.DataFrame) -> list[Table]:
    def columns(of: str) -> list[Column]:
        return [Column(_name(name), name, "percent" if of == "share" else "number") for name in comparison.credits]

    known = (of for of in _MEASURES if of in details.columns and details[of].count())
    return [Table(*_MEASURES[of], comparison.table(of), [CHANNEL, *columns(of)]) for of in known]


def _methods(comparison: attribution.Comparison) -> Table:
    rows = [(_name(name), f"{sentence(journeys.how(credit))}.") for name, credit in comparison.credits.items()]
    rows += [(_name(name), f"Not run: {why}") for name, why in comparison.skipped.items()]
    columns = [Column("Method", "method", "text"), Column("What it does", "how", "text")]
    return Table("The methods", "", pl.DataFrame(rows, ["method", "how"], orient="row"), columns)
