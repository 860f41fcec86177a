"""Attribution beside media mix: both figures for each channel's ROAS."""

import dataclasses
from typing import Unpack

import numpy as np
import polars as pl

from jaxmta import attribution, mmm
from jaxmta.attribution.credit import INTERVAL
from jaxmta.combine.roas_sides import Measure, Sides, Terms, line_up
from jaxmta.errors import DataError, warn
from jaxmta.records import record

LEAST_COVERED, AMPLY_COVERED, MOST_COVERED = 0.1, 0.5, 1.5  # the journeys' total over the KPI's


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Returns:
    """A table of ROAS in `unit`, with what it assumes and any reasons not to trust it."""

    rows: pl.DataFrame
    unit: str
    assumptions: str
    converged: bool
    warnings: tuple[str, ...]

    def table(self) -> pl.DataFrame:
        return self.rows

    def __repr__(self) -> str:
        with pl.Config(tbl_cols=-1, tbl_rows=60, tbl_width_chars=-1):
            return "\n".join([self.assumptions, str(self.rows), *(f"Warning: {text}" for text in self.warnings)])


@record("combine.RoasComparison")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RoasComparison(Returns):
    """Both figures by channel. `covered` is all the journeys' conversions or value, as a share of the KPI."""

    covered: float


def compare_roas(
    fit: mmm.Fit, credit: attribution.Credit, journeys: attribution.Journeys, *, of: Measure, **terms: Unpack[Terms]
) -> RoasComparison:
    """Each channel's ROAS by a media mix fit and by attribution, over the same periods and the same spend.

    The table has channel, attributed_as, spend, incremental and credit; the ROAS as mmm and as attributed, each with
    its low and high (90%); the ratio of attributed to mmm; and a verdict. A channel that only one side has keeps a row.

    Args:
        of: What the KPI measures, the journeys' "conversions" or their "value". A fit with `revenue_per_unit` has both.
    """
    sides = line_up(fit, credit, journeys, of, **terms)
    credited = sides.credited()
    covered, doubts = _covered(sides, float(credited["credit"].sum()))
    caused = sides.caused()
    matched = caused.hstack(pl.DataFrame([_attributed(sides, credited, row) for row in caused["row"]], _ATTRIBUTED))
    others = credited.filter(pl.col("row").is_null()).select("credit", row="channel", attributed_as="channel")
    rows = pl.concat([matched, others.sort("credit", descending=True)], how="diagonal")
    messages = (*sides.warnings, *doubts)
    warn(*messages)
    assumptions = (
        f"ROAS in {sides.unit}, over {sides.span}. The media mix counts what their spend caused, then and later; "
        f"{credit.method} counts the {of} credited in them, which all together is {covered:.0%} of the KPI."
    )
    return RoasComparison(_judged(rows), sides.unit, assumptions, sides.converged, messages, covered)


_ATTRIBUTED = {"attributed_as": pl.String} | dict.fromkeys(["credit", "credit_low", "credit_high"], pl.Float64)


def _attributed(sides: Sides, credited: pl.DataFrame, row: str) -> dict[str, object]:
    """The credit of a row's channels. A share of the conversions has that share of the resamples' variance."""
    credit, names = sides.credit, [name for name, own in sides.match.of_attributed.items() if own == row]
    if not names:
        return {}
    amount, ends = float(credited.filter(row=row)["credit"].sum()), [None, None]
    if credit.resampled is not None:
        draws = credit.resampled[int(sides.of == "value"), :-1][np.isin(credit.channels, names)].sum(axis=0)
        moves = (draws - draws.mean()) * np.sqrt(amount / (draws.mean() or 1))
        ends = np.quantile(amount + moves, INTERVAL, method="weibull").clip(0).tolist()
    return dict(zip(_ATTRIBUTED, [", ".join(names), amount, *ends], strict=True))


def _covered(sides: Sides, credited: float) -> tuple[float, list[str]]:
    """The journeys' share of the KPI, which shows whether the two are in the same units and of the same market."""
    data, periods = sides.fit.data, sides.periods
    kpi = data.kpi * (data.revenue_per_unit if sides.in_revenue else 1)
    known = np.sum(~np.isnan(kpi[periods]), axis=0)
    if not known.all():
        raise DataError(f"{data.kpi_column!r} is empty in {sides.span}. Pass a start and an end that have a KPI.")
    total = float(np.sum(np.nansum(kpi[periods], axis=0) * len(periods) / known))
    both = f"in {sides.span} the journeys have {credited:,.0f} in {sides.of}, and the KPI comes to {total:,.0f}"
    if not LEAST_COVERED * total <= credited <= MOST_COVERED * total or not total:
        raise DataError(
            f"{both}, so they are not of one measure and market. Check `of`, and give mmm.read the "
            "revenue_per_unit of a KPI in units."
        )
    low = f"{both}. If the rest is not in the log, or the log is a sample, attributed ROAS is too low for that reason."
    return credited / total, [low] * (credited < AMPLY_COVERED * total)


def _judged(rows: pl.DataFrame) -> pl.DataFrame:
    """Amounts as ROAS, and whether the two intervals meet."""
    spend = pl.when(pl.col("spend") > 0).then("spend")
    amounts = {"mmm": "incremental", "mmm_low": "low", "mmm_high": "high", "attributed": "credit"}
    amounts |= {"attributed_low": "credit_low", "attributed_high": "credit_high"}
    cases = {
        "attribution only": pl.col("spend").is_null(),
        "media mix only": pl.col("credit").is_null(),
        "no spend": pl.col("spend") == 0,
        "attribution higher": pl.coalesce("credit_low", "credit") > pl.col("high"),
        "attribution lower": pl.coalesce("credit_high", "credit") < pl.col("low"),
    }
    return rows.select(
        pl.col("row").alias("channel"),
        *("attributed_as", "spend", "incremental", "credit"),
        **{name: pl.col(amount) / spend for name, amount in amounts.items()},
        ratio=pl.when(pl.col("incremental") > 0).then(pl.col("credit") / pl.col("incremental")),
        verdict=pl.coalesce(*(pl.when(case).then(pl.lit(name)) for name, case in cases.items()), pl.lit("agree")),
    )
