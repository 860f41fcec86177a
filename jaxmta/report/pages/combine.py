"""The reports of the results that join two models."""

import dataclasses
from functools import partial

import polars as pl

from jaxmta import combine, esmm
from jaxmta.report.page import CHANNEL, Chart, Column, Page, Table, describe, refuse_data, warned
from jaxmta.report.pages import market
from jaxmta.report.pages.delay import horizon
from jaxmta.report.pages.journeys import TOUCHED
from jaxmta.report.plots.returns import draw_both, draw_campaigns
from jaxmta.report.words import Range, about, counted, named, percent, quoted

_OWN_CHECKS = "It is only as right as the media mix model, whose own report has more checks."
_VERDICTS = {
    "attribution higher": "Attribution gives a higher return than the media mix to {}. That can happen where a channel "
    "reaches people who would have bought anyway.",
    "attribution lower": "Attribution gives a lower return to {}. That can happen where a channel’s effect is not "
    "tracked, or shows up in other channels.",
    "media mix only": "Only the media mix measures {}.",
    "attribution only": "Only attribution measures {}.",
}


@describe.register
def _delayed_esmm(fit: combine.DelayedEsmm, data: object) -> Page:
    page, delays = describe.dispatch(esmm.Fit)(fit, data), fit.delays
    seen = delays.counts["converted"] / delays.counts["clicks"]
    young = (
        f"Some clicks were too young to have converted yet. The model allows for that: {percent(seen, 3)} of the "
        f"clicks had converted, and about {percent(delays.final_rate, 3)} are expected to {horizon(delays)}. "
        "Its predictions are for that final outcome, while the scores here compare what has been seen with what was "
        "due by now."
    )
    return dataclasses.replace(
        page,
        about=f"{page.about} A model of delays allows for conversions that are still to come.",
        answer=[*page.answer, young],
        usable=delays.converged,
        limits=[*page.limits[:-1], "It assumes that recent clicks take as long to convert as older ones did."],
    )


@describe.register
def _both(comparison: combine.RoasComparison, data: object) -> Page:
    refuse_data(data, "a comparison of returns")
    table = comparison.table()
    shared = table.drop_nulls(["mmm", "attributed"])
    agreed = shared.filter(verdict="agree")["channel"].to_list()
    by_verdict = (
        (words, table.filter(TOUCHED, verdict=verdict)["channel"].to_list()) for verdict, words in _VERDICTS.items()
    )
    columns = [
        CHANNEL,
        Column("Spend", "spend"),
        Column("Credited", "credit"),
        Column("Return by media mix", "mmm", ends=("mmm_low", "mmm_high")),
        Column("Return by attribution", "attributed", ends=("attributed_low", "attributed_high")),
        Column("Attribution over media mix", "ratio"),
        Column("Verdict", "verdict", "text"),
    ]
    caption = "The media mix estimates what the spend caused. Attribution counts what was credited to it."
    headline = f"The two agree on {len(agreed):,} of the {counted(len(shared), 'channel')} that both measure"
    return Page(
        question="Do attribution and the media mix agree?",
        about=f"Each channel’s return by two methods, in {comparison.unit}.",
        answer=[
            f"{headline}: {named(agreed, 3)}." if agreed else f"{headline}.",
            *(words.format(named(names)) for words, names in by_verdict if names),
        ],
        figures={
            "channels on which they agree": f"{len(agreed):,} of {len(shared):,}",
            "of the KPI is in the tracked journeys": percent(comparison.covered),
        },
        usable=comparison.converged,
        doubts=warned(comparison.warnings),
        evidence=[comparison.assumptions, "To agree, their 90% ranges need only meet. Wide ranges agree easily."],
        limits=[
            "Neither method is an experiment, so both can be wrong. Where they differ most, a test is worth most.",
            _OWN_CHECKS,
        ],
        charts=[Chart("Return by both methods", caption, partial(draw_both, table, comparison.unit))]
        * bool(len(shared)),
        tables=[Table("By channel", f"Returns are in {comparison.unit}.", table, columns)],
    )


@describe.register
def _campaigns(result: combine.CampaignRoas, data: object) -> Page:
    refuse_data(data, "campaigns’ returns")
    table = result.table()
    measured = table.drop_nulls(["campaign", "incremental"])
    columns = [
        CHANNEL,
        Column("Campaign", "campaign", "text"),
        Column("Share of its channel", "share", "percent"),
        Column("Added", "incremental", ends=("low", "high")),
        Column("Spend", "spend"),
        Column("Return", "roas", ends=("roas_low", "roas_high")),
    ]
    caption = "The ranges hold the doubt about each channel’s total, and none about its split."
    added = result.unit.removesuffix(" per spend")
    uncosted = measured.filter(pl.col("roas").is_null())["campaign"].to_list()
    undrawn = f" Not drawn, for want of a cost: {named(uncosted)}." * (0 < len(uncosted) < len(measured))
    return Page(
        question="What did each campaign add?",
        about="Each channel’s effect by the media mix, shared among its campaigns by attribution.",
        answer=_best_campaigns(measured, added),
        figures={
            f"{added} added by the campaigns": about(measured["incremental"].to_numpy().sum()),
            "campaigns": f"{len(measured):,}",
        },
        usable=result.converged,
        doubts=warned(result.warnings),
        evidence=[result.assumptions],
        limits=[
            "The split within a channel follows credit, which is not cause. A campaign that reaches people who "
            "already mean to buy gets too much.",
            market.NOT_AN_EXPERIMENT,
            _OWN_CHECKS,
        ],
        charts=[Chart("By campaign", caption + undrawn, partial(draw_campaigns, measured, result.unit))]
        * bool(len(measured)),
        tables=[Table("By campaign", f"What was added is in {added}. {caption}", table, columns)],
    )


def _best_campaigns(measured: pl.DataFrame, added: str) -> list[str]:
    if measured.is_empty():
        return ["No campaign belongs to a channel of the media mix, so none has a figure."]
    most = measured.sort("incremental").row(-1, named=True)
    amount = Range(most["incremental"], most["low"], most["high"]).phrase(f"in {added.removeprefix('units of ')}")
    found = [f"{quoted(most['campaign'])}, in {quoted(most['channel'])}, added the most: an estimated {amount}."]
    if len(costed := measured.drop_nulls("roas").sort("roas")) > 1:
        ends = [
            f"{word} for {quoted(row['campaign'])} in {quoted(row['channel'])}, at {about(row['roas'], 2)}"
            for word, row in (("highest", costed.row(-1, named=True)), ("lowest", costed.row(0, named=True)))
        ]
        found.append(f"The estimated return on each 1 spent is {', and '.join(ends)}.")
    return found
