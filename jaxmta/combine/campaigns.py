"""What the media mix says that a channel caused, spread over its campaigns by their attributed credit."""

import dataclasses
from typing import Any, Unpack

import polars as pl

from jaxmta import attribution, mmm, tables
from jaxmta.combine.roas import Returns
from jaxmta.combine.roas_sides import Measure, Sides, Terms, line_up
from jaxmta.errors import DataError, listed, warn
from jaxmta.records import record
from jaxmta.tables.headers import canonical

MOST_MISMATCH = 0.05  # of a channel's spend
_KEYS = ["channel", "matched", "key"]  # a campaign's key is its name, whatever its case


class Options(Terms, tables.Options):
    """How the two sides are lined up, and how the table of costs is opened."""


@record("combine.CampaignRoas")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CampaignRoas(Returns):
    """Each campaign's part of its channel's incremental KPI, and with costs its ROAS."""


def campaign_roas(
    fit: mmm.Fit,
    credit: attribution.Credit,
    journeys: attribution.Journeys,
    *,
    campaign: str | None = None,
    cost: tables.Source = None,
    of: Measure | None = None,
    **options: Unpack[Options],
) -> CampaignRoas:
    """The media mix sets what each channel caused, and attribution how its campaigns share that.

    The table has channel, campaign, credit, and its share of the channel's; incremental, with the channel's own
    uncertainty in low and high (90%); and spend, roas, roas_low and roas_high, which need costs.

    Args:
        campaign: One of the journeys' `touch_columns`. Without it, attribution's own channels are the campaigns.
        cost: A table of `channel`, the campaign's column and `cost`, whose rows are summed. It may have a `date`, and
            otherwise covers just the periods. Each channel's must add up to its spend in the media mix.
        of: The credit to go by: "value" if the journeys have it, and otherwise "conversions".
    """
    reading: Any = {name: value for name, value in options.items() if name in tables.Options.__annotations__}
    terms: Any = {name: value for name, value in options.items() if name not in reading}
    of = of or ("value" if getattr(journeys, "has_value", False) else "conversions")
    sides = line_up(fit, credit, journeys, of, **terms)
    sides = dataclasses.replace(sides, in_revenue=fit.data.revenue_per_unit is not None)  # whatever the credit is in
    caused = sides.caused().rename({"row": "channel"}).with_columns(matched=True)
    found, doubts = _by_campaign(sides.credited(campaign), "credit"), []
    if cost is None:
        found = found.with_columns(spend=pl.lit(None, pl.Float64))
    else:
        spent = _by_campaign(_read(sides, cost, campaign, reading), "spend")
        _refuse_other_spend(sides, spent, caused)
        found = found.join(spent, on=_KEYS, how="full", coalesce=True, nulls_equal=True)
        found = found.with_columns(campaign=pl.coalesce("campaign", "campaign_right")).drop("campaign_right")
        doubts = _uncredited(found)
    messages = (*sides.warnings, *doubts)
    warn(*messages)
    assumptions = (
        f"What each channel's spend caused in {sides.span}, by the media mix, shared by the {sides.of} that "
        f"{credit.method} credits to its campaigns. ROAS is in {sides.unit}."
    )
    return CampaignRoas(_spread(found, caused), sides.unit, assumptions, sides.converged, messages)


def _by_campaign(rows: pl.DataFrame, amount: str) -> pl.DataFrame:
    keys = {name: canonical(name) for name in rows["campaign"].drop_nulls().unique()}
    key = pl.col("campaign").replace_strict(keys, default=None, return_dtype=pl.String)
    rows = rows.with_columns(channel=pl.coalesce("row", "channel"), matched=pl.col("row").is_not_null(), key=key)
    return rows.group_by(_KEYS).agg(pl.min("campaign"), pl.sum(amount))


def _read(sides: Sides, source: tables.Source, campaign: str | None, options: tables.Options) -> pl.DataFrame:
    """The costs in the periods, with their rows. A channel may have either side's name."""
    table = tables.read(source, ["channel", *filter(None, [campaign]), "cost"], ["date"], **options)
    calendar, match, channels = sides.fit.data.calendar, sides.match, table.text("channel", required=True)
    named = (match.of_paid | {row: row for row in match.groups} if campaign else {}) | match.of_attributed
    known = {canonical(name): name for name in named}
    meant = {name: name if name in named else known.get(canonical(name)) for name in channels.unique()}
    names = channels.replace_strict(meant, return_dtype=pl.String)
    table.refuse(names.is_null(), "channel", "is not a known channel", f"Use one of {listed(list(named))}.")
    rows = {"channel": names, "row": names.replace_strict(named, return_dtype=pl.String)}
    rows["campaign"] = table.text(campaign) if campaign else names
    found = pl.DataFrame(rows).with_columns(spend=table.numbers("cost", minimum=0))
    return found.filter(sides.holds(calendar.read(table, "date")) if "date" in table else True)


def _refuse_other_spend(sides: Sides, spent: pl.DataFrame, caused: pl.DataFrame) -> None:
    """Costs of other dates, in another currency or of some campaigns alone would scale every ROAS."""
    sums = spent.group_by("channel", "matched").agg(cost=pl.sum("spend"))
    both = caused.join(sums, on=["channel", "matched"], maintain_order="left")
    for row in both.filter((pl.col("cost") - pl.col("spend")).abs() > MOST_MISMATCH * pl.col("spend")).to_dicts():
        raise DataError(
            f"the campaigns of {row['channel']!r} cost {row['cost']:,.0f}, but the media mix has it spend "
            f"{row['spend']:,.0f} in {sides.span}. Give all its costs for those dates, or add a column 'date'."
        )


def _uncredited(found: pl.DataFrame) -> list[str]:
    """A message if much was spent on campaigns without credit, as when the two tables spell them differently."""
    missed, channel = pl.col("credit").is_null(), ["channel", "matched"]
    much = pl.col("spend").filter(missed).sum().over(channel) > MOST_MISMATCH * pl.col("spend").sum().over(channel)
    names = found.filter(missed & much & pl.col("credit").sum().over(channel).gt(0)).sort("spend", descending=True)
    if names.is_empty():
        return []
    return [
        f"the campaigns {listed(names['campaign'].to_list())} cost {names['spend'].sum():,.0f} and touch no "
        "conversion. If the log misses them, or names them otherwise, the others have their part of the effect."
    ]


def _spread(found: pl.DataFrame, caused: pl.DataFrame) -> pl.DataFrame:
    """A channel with no credit is not split: it has one row, with no campaign."""
    channel, credit = ["channel", "matched"], pl.col("credit").fill_null(0)
    shared = found.with_columns(credit, share=(credit / credit.sum().over(channel)).fill_nan(None))
    kept = shared.filter(pl.col("share").is_not_null() | ~pl.col("matched"))
    whole = caused.join(kept, on=channel, how="anti").select(*channel, "spend", share=1.0)
    rows = pl.concat([kept, whole], how="diagonal")
    rows = rows.join(caused.drop("spend").with_row_index(), on=channel, how="left")
    rows = rows.with_columns(pl.col("incremental", "low", "high") * pl.col("share"))
    spend = pl.when(pl.col("spend") > 0).then("spend")
    ratios = {"roas": "incremental", "roas_low": "low", "roas_high": "high"}
    return rows.sort("index", "channel", -pl.col("share"), "campaign", nulls_last=True).select(
        *("channel", "campaign", "credit", "share", "incremental", "low", "high", "spend"),
        **{name: pl.col(amount) / spend for name, amount in ratios.items()},
    )
