"""The report of a media mix fit."""

from functools import partial
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from jaxmta import mmm
from jaxmta.report.page import CHANNEL, RANGE, REGION, Chart, Column, Draw, Page, Table, describe, refuse_data
from jaxmta.report.pages import market
from jaxmta.report.plots.contributions import plot_areas, plot_fit, plot_waterfall
from jaxmta.report.plots.curves import plot_carryover, plot_response
from jaxmta.report.plots.returns import plot_prior, plot_roas
from jaxmta.report.words import Range, about, counted, named, percent, quoted

_MOST_PANELS = 12
_MULTIPLIERS, _FEWER = (0, 0.1, 0.25, 0.5, 0.75, 1, 1.3, 1.6, 2), (0, 0.2, 0.5, 1, 1.5, 2)
_MANY_GEOS = 10  # each point of a curve is a pass over all of them


@describe.register
def _fit(fit: mmm.Fit, data: object) -> Page:
    refuse_data(data, "a media mix fit")
    diagnosis, parts = mmm.diagnose(fit), mmm.contributions(fit)
    roas, marginal, total = mmm.roas(fit), mmm.marginal_roas(fit), mmm.roas(fit, total=True).row(0, named=True)
    returns, period = market.Returns(fit.data, total["mean"]), market.period(fit.data)
    kpi, fitted = quoted(fit.data.kpi_column), parts["fitted"].to_numpy().sum()
    share = percent(sum(parts[name].to_numpy().sum() for name in roas["channel"]) / fitted) if fitted > 0 else None
    added = Range(*(total[name] * total["spend"] for name in Range._fields))
    first, last = (fit.data.calendar.label(end) for end in (fit.frame.first, fit.frame.last))
    return Page(
        question="What did the advertising return?",
        about=f"A media mix model of {kpi} and {market.scope(fit.data)}, over "
        f"{counted(len(parts), period)} from {first} to {last}.",
        answer=[
            f"Spending {about(total['spend'])} on advertising added an estimated {added.phrase(f'to {returns.of}')}.",
            f"That is {returns(total).phrase(returns.per)}."
            + returns.loss(total["mean"])
            + (f" Paid advertising accounts for about {share} of {kpi}." if share else ""),
            _ranking(roas, returns),
            _next_best(marginal, returns),
            _break_even(roas, returns),
        ],
        figures={
            "spent": about(total["spend"]),
            f"added to {returns.of}": added.figure,
            f"added to {returns.of} {returns.per}": returns(total).figure,
        }
        | ({f"of {kpi} due to paid advertising": share} if share else {}),
        usable=diagnosis.converged,
        doubts=market.doubts(fit, diagnosis),
        evidence=_evidence(fit, diagnosis, total, returns),
        limits=[
            market.NOT_AN_EXPERIMENT,
            "A close fit does not prove the returns: models that fit equally well can differ widely in them.",
            "It counts what a channel adds soon after the spend, not what it builds over years.",
            "Beyond the amounts spent so far, the curves are guesses.",
        ],
        charts=_charts(fit, roas, marginal, parts),
        tables=_tables(fit, diagnosis, roas, marginal, returns),
    )


def _ranking(roas: pl.DataFrame, returns: market.Returns) -> str:
    ranked = roas.drop_nulls("mean").sort("mean", descending=True)
    if len(ranked) < 2:
        return ""
    best, worst = ranked.row(0, named=True), ranked.row(-1, named=True)
    ends = (
        f"{quoted(best['channel'])} has the best estimated return, {returns(best).phrase(returns.per)}, and "
        f"{quoted(worst['channel'])} the worst, {returns(worst).phrase()}."
    )
    rivals = ranked[1:].filter(pl.col("high") >= best["low"])["channel"].to_list()
    if worst["channel"] in rivals:
        return f"The data cannot rank the channels with confidence. {ends} Even those two ranges overlap."
    if not rivals:
        return f"{ends} The best one’s range lies above all the others’."
    others = named(rivals) if len(rivals) <= 2 else f"{len(rivals):,} other channels"
    return f"{ends} Who is best is not certain: {others} could be."


def _next_best(marginal: pl.DataFrame, returns: market.Returns) -> str:
    best = marginal.drop_nulls("mean").sort("mean").row(-1, named=True)
    return (
        f"Returns change as spend grows. A little more is expected to do most in {quoted(best['channel'])}, where "
        f"each extra {returns.spend:,} would add {returns(best).phrase()}.{returns.loss(best['mean'])}"
    )


def _break_even(roas: pl.DataFrame, returns: market.Returns) -> str:
    if not returns.in_revenue:
        return (
            f"Returns are in the units of {returns.of}. If those are not money, multiply by what one is worth before "
            "comparing with spend."
        )
    sides = {"more": pl.col("low") > 1, "less": pl.col("high") < 1}
    clear = {side: roas.filter(test)["channel"].to_list() for side, test in sides.items()}
    found = [
        f"Very likely brought in {side} revenue than was spent: {named(names)}."
        for side, names in clear.items()
        if names
    ]
    return " ".join([*found, "Revenue is not profit: a return above 1 can still lose money after other costs."])


def _evidence(fit: mmm.Fit, diagnosis: mmm.Diagnosis, total: dict[str, Any], returns: market.Returns) -> list[str]:
    prior = returns(total | {"low": total["prior_low"], "high": total["prior_high"]}).span
    tests, error = len(fit.lift_tests), fit.data.kpi_error
    estimated = 0 if error is None else int((error > 0).any(axis=1).sum())
    where = market.period(fit.data) + " and region" * bool(fit.data.geos)
    return [
        f"The calculation {'settled' if diagnosis.converged else 'did not settle'} (R-hat {diagnosis.r_hat:.3f}, "
        f"{diagnosis.ess:,.0f} effective draws, {counted(diagnosis.divergences, 'divergence')}).",
        f"For one {where}, the model is off by {percent(diagnosis.wmape)} on average (R² {diagnosis.r_squared:.2f}).",
        f"Before seeing the data, the model’s assumptions put the overall return at {prior} {returns.per}. "
        f"With the data it is {returns(total).span}.",
        f"It also learnt from {counted(tests, 'experiment')}." if tests else "No experiment backs these figures.",
        *[
            f"In {counted(estimated, market.period(fit.data))}, {quoted(fit.data.kpi_column)} includes an estimate of "
            "conversions still to come. The model relies less on those."
        ]
        * bool(estimated),
    ]


def _charts(fit: mmm.Fit, roas: pl.DataFrame, marginal: pl.DataFrame, parts: pl.DataFrame) -> list[Chart]:
    kpi, period = quoted(fit.data.kpi_column), market.period(fit.data)
    curves = mmm.response_curves(fit, multipliers=_FEWER if len(fit.data.geos) > _MANY_GEOS else _MULTIPLIERS)
    largest = roas.drop_nulls("mean").sort("spend", descending=True, maintain_order=True)["channel"]
    panels: dict[str, Draw] = {
        name: partial(_response, curves.filter(channel=name), fit.data.kpi_column) for name in largest[:_MOST_PANELS]
    }
    cut = f" These are the {_MOST_PANELS} channels with the most spend." * (len(largest) > _MOST_PANELS)
    return [
        Chart("Return on spend", "What each channel’s spend added, over that spend (ROAS).", partial(plot_roas, roas)),
        Chart(
            "Return on a little more spend",
            "What 1% more would have added, over its cost. This, not the average, says where more money should go.",
            partial(plot_roas, marginal),
        ),
        Chart(
            f"What made up {kpi}",
            "The baseline would have come anyway, and includes the seasons. Controls are the other causes that "
            "the model was given, where they add up to something.",
            partial(plot_waterfall, fit, table=parts),
        ),
        Chart(
            f"The same, {period} by {period}",
            "Each channel’s part, stacked on the rest.",
            partial(plot_areas, fit, table=parts),
        ),
        Chart(
            "What more or less spend would do",
            f"The dot is the actual spend and the shade a 90% range. Where a curve flattens, more money adds "
            f"little.{cut}",
            panels,
        ),
        Chart(
            "How long the effect lasts", f"When one {period}’s advertising takes effect.", partial(plot_carryover, fit)
        ),
        Chart(
            "The model beside what happened",
            "About nine dots in ten should lie in the shade.",
            partial(plot_fit, fit, table=parts),
        ),
        Chart(
            "What the data added to the assumptions",
            "Grey is what the model allowed before it saw the data, and blue what it allows now. The less a bar "
            "has shrunk, the more that return repeats what was assumed. Some shrinking is common to all channels; "
            "“Doubt left”, in the table, leaves that out.",
            partial(plot_prior, roas),
        ),
    ]


def _response(curve: pl.DataFrame, kpi: str, ax: Axes) -> None:
    plot_response(curve, ax).yaxis.label.set_text(
        f"Added {kpi}" if len(kpi) <= 18 and kpi.isprintable() else "Added KPI"
    )


def _tables(
    fit: mmm.Fit, diagnosis: mmm.Diagnosis, roas: pl.DataFrame, marginal: pl.DataFrame, returns: market.Returns
) -> list[Table]:
    kpi = quoted(fit.data.kpi_column)
    margins = marginal.select("channel", marginal="mean", marginal_low="low", marginal_high="high")
    by_channel = roas.join(margins, "channel").join(diagnosis.prior_weights, "channel")
    shared = [Column("Spend", "spend"), Column(f"Added to {kpi}", "incremental"), Column("Return", "mean", ends=RANGE)]
    own = [
        Column("Return on more", "marginal", ends=("marginal_low", "marginal_high")),
        Column("Doubt left", "prior_weight", "percent"),
    ]
    unit = f"A return is what was added to {returns.of} for each 1 spent."
    caption = (
        f"{unit} What was added includes effects after the last date, so it differs a little from the parts charted "
        "above. Where over half of the doubt is left, the data has said little about that return."
    )
    tests = [
        CHANNEL,
        Column("From", "start", "text"),
        Column("Measured lift", "lift"),
        Column("Its standard error", "standard_error"),
        Column("The model’s lift", "mean", ends=RANGE),
    ]
    tables = [
        Table(
            "By channel",
            caption,
            by_channel.sort("spend", "channel", descending=[True, False]),
            [CHANNEL, *shared, *own],
        ),
        Table("Experiments", "Each lift test beside what the model makes of it.", diagnosis.lift_tests, tests),
    ]
    if fit.data.geos:
        by_geo = mmm.roas(fit, by="geo", total=True).sort("spend", descending=True, maintain_order=True)
        tables.append(Table("By region", f"All paid channels together. {unit}", by_geo, [REGION, *shared]))
    return tables
