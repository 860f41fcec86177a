"""What the reports say, against figures worked out by hand or taken from the results' own tables."""

import dataclasses
import datetime
import re
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest

import jaxmta
from jaxmta import (
    DataError,
    FitWarning,
    attribution,
    budget,
    combine,
    delay,
    esmm,
    features,
    mmm,
    report,
    simulate,
    tables,
)

NUMBER = r"(-?\d[\d,]*\.?\d*(?: [mb]illion)?)"


def numbers(pattern, text):
    """The figures that stand for each `#` of a sentence."""
    found = re.search(NUMBER.join(map(re.escape, pattern.split("#"))), text)
    assert found, text
    plain = (figure.replace(",", "").rstrip(".") for figure in found.groups())
    return [float(figure.replace(" million", "e6").replace(" billion", "e9")) for figure in plain]


def rounded(*values):
    return pytest.approx(values, rel=0.05)


def test_a_credit_s_answer_comes_first_with_its_figures(read, journeys, odd):
    page = read(attribution.last_touch(journeys), data=journeys, title="March <b>")
    assert list(page.text) == ["head", "answer", "trust", "charts", "tables", "footer"]
    assert page.text["answer"].startswith(
        f"“{odd}” gets the most credit: 60% of the 1,000 conversions, and a value of 1,200."
    )
    assert "Next come “_b” with 30% and “c” with 10%." in page.text["answer"]
    assert "No check found a problem" in page.text["trust"] and "Credit is not cause" in page.text["trust"]
    assert [odd, "60.0%", "600", "1,200"] in page.rows and ["_b", "300", "30.0%", "5.7%"] in page.rows
    assert "March <b>" in page.text["head"] and "script" not in page.tags


def test_ties_close_leads_and_conversions_without_a_touch(read, paths):
    tie = read(attribution.linear(paths(("A", 40), ("B", 40), (None, 20)))).text["answer"]
    assert "“A” and “B” get the most credit: each has 40% of the 100 conversions." in tie
    assert "20% came without a touch" in tie
    for rival, unsure in ((99, True), (30, False)):
        page = read(attribution.linear(paths(("A", 100), ("B", rival)), resamples=40))
        assert ("The lead could be chance" in page.text["answer"]) == unsure
    none = read(attribution.linear(paths(("A", 0, 5), (None, 3, 0))), drawn=True)
    assert none.text["answer"].startswith("No channel has any credit") and "only 0 conversions" in none.text["trust"]


def test_expected_conversions_and_warnings_are_told(read, journeys):
    credit = dataclasses.replace(attribution.linear(journeys), expected=150.0, warnings=("ids <i>look</i> shared.",))
    page = read(credit)
    assert "About 150 of the conversions (15%) have not happened yet" in page.text["answer"]
    assert "Use this result with care. Ids <i>look</i> shared." in page.text["trust"]


def test_a_comparison_follows_shapley_and_not_the_majority(read, journeys, odd):
    chosen = {"first_touch": attribution.first_touch, "again": attribution.first_touch, "shapley": attribution.shapley}
    comparison = attribution.compare(journeys, methods=chosen, cost={odd: 6000, "c": 50}, resamples=0)
    page, shapley = read(comparison), dict(comparison.credits["shapley"].table()["channel", "conversions"].rows())
    share = numbers(f"By the Shapley method, “{odd}” gets the most credit: #% of", page.text["answer"])
    assert share == rounded(shapley[odd] / 10)
    assert "put another channel first: “_b” (First touch, again)" in page.text["answer"]
    assert numbers("costs least in “c”: #", page.text["answer"]) == rounded(50 / shapley["c"])
    assert ["c", "∞", "∞"] in [row[:3] for row in page.rows]


def test_a_comparison_of_one_method_is_its_own_page_with_costs(read, journeys, odd):
    one = {"methods": {"markov": attribution.markov}, "resamples": 0}
    comparison = attribution.compare(journeys, cost={odd: 6000, "c": 50}, **one)
    page, own = read(comparison, data=journeys), comparison.credits["markov"].table().filter(channel="c")
    assert "Where journeys go next" in page.text["charts"] and "side by side" not in page.text["head"]
    (found,) = (row for row in page.rows if row[:2] == ["c", "50"])
    assert numbers("# #", " ".join(found[2:])) == pytest.approx(
        [50 / own["conversions"][0], own["value"][0] / 50], abs=0.051
    )
    assert "costs least in “c”" in page.text["answer"] and "The top paths" in page.text["tables"]
    assert read(attribution.compare(journeys, **one)).text == read(comparison.credits["markov"]).text


def test_the_caller_s_warnings_are_listed_once(read, journeys):
    credit = dataclasses.replace(attribution.linear(journeys), warnings=("ids look shared.",))
    trust = read(credit, warnings=["ids look shared.", "the <b>export</b> is late."]).text["trust"]
    assert trust.count("Ids look shared.") == 1 and "The <b>export</b> is late." in trust
    assert "with care" in read(attribution.linear(journeys), warnings=["it is late."]).text["trust"]


def test_stability(read, journeys):
    result = attribution.stability(attribution.probabilistic, journeys, repeats=5, size=500)
    page = read(result, drawn=True)
    assert numbers("usually within # percentage", page.text["answer"]) == rounded(100 * result.share_spread)
    assert numbers("wrong for #% of them", page.text["trust"]) == rounded(100 * result.a_metric)
    assert "would be wrong for 20%" in page.text["trust"]


def test_a_delay_fit_with_and_without_its_clicks(read, delay_fit, clicks):
    whole, seen = delay.nowcast(delay_fit, clicks, period=None).row(0, named=True), clicks.converted.sum()
    answer = read(delay_fit, data=clicks, drawn=True).text["answer"]
    more = [whole[name] - seen for name in ("expected", "low", "high")]
    sentence = "The 3,000 clicks have brought # conversions so far. Expect about # more (90% range: # to #)"
    assert numbers(sentence, answer) == rounded(seen, *more)
    costs = numbers("seems to cost # now. Once the late ones are in, it should cost #", answer)
    assert costs == rounded(1500 / seen, 1500 / whole["expected"])
    assert numbers("half come within about # days", answer)[0] == pytest.approx(4 * np.log(2), rel=0.35)

    rate, margin = 100 * delay_fit.final_rate, 164.5 * delay_fit.final_rate_error
    found = numbers("About #% are expected to in the end (90% range: #% to #%)", read(delay_fit).text["answer"])
    assert found == pytest.approx([rate, rate - margin, rate + margin], abs=0.051)


def test_an_unknown_rate_stays_between_what_was_seen_and_all(read, delay_fit, clicks):
    page = read(
        dataclasses.replace(delay_fit, final_rate_error=np.inf, converged=False, warnings=("it is not identified.",))
    )
    assert numbers("range: #% to #%", page.text["answer"]) == rounded(clicks.converted.sum() / 30, 100)
    assert "would fit about as well. It is not identified." in page.text["trust"]
    assert page.text["answer"].startswith("Do not act on this report.")


def test_a_window_is_named_as_it_was_given_and_no_conversions_give_no_figure(read, delay_fit):
    by_date = delay_fit.stamps._replace(window=7 * tables.DAY, resolution=tables.DAY)
    assert "within the window of 7 days" in read(dataclasses.replace(delay_fit, stamps=by_date)).text["answer"]
    none = dataclasses.replace(delay_fit, counts=delay_fit.counts | {"converted": 0})
    assert read(none).text["answer"] == "No click had converted, so the model cannot tell how many will."


def test_numeric_features_are_said_to_be_left_out_of_the_effects(read, delay_fit, monkeypatch):
    effects, encoder = delay.coefficients(delay_fit), delay_fit.encoder
    monkeypatch.setattr(delay, "coefficients", lambda _: effects)
    numeric = dataclasses.replace(encoder, fields=features.Fields(categorical=("campaign",), numeric=("price",)))
    page = read(dataclasses.replace(delay_fit, encoder=numeric)).text
    assert all("uses “price”, but" in page[section] for section in ("trust", "tables"))
    assert "numeric" not in read(delay_fit).text["tables"]


def test_weights_do_not_hide_how_few_the_conversions_are(read, esmm_fit):
    scores = esmm_fit.validation.with_columns(pl.col("observed", "predicted") * 1000)
    fit = dataclasses.replace(esmm_fit, validation=scores, labels=esmm_fit.labels._replace(weight="w"))
    count = esmm_fit.validation["observed"][2]
    assert numbers("hold about # conversions before weighting", read(fit).text["trust"]) == [count]
    assert numbers("hold # conversions, too few", read(esmm_fit).text["trust"]) == [count]


def test_esmm_is_scored_on_its_validation_rows_or_on_those_given(read, esmm_fit, impressions, delay_fit):
    rest = impressions[9000:]
    page, predicted = read(esmm_fit, data=rest, drawn=True), esmm.predict(esmm_fit, rest)
    sentence = "On 3,000 test impressions it predicted # clicks, and there were #. It predicted # conversions, and "
    totals = predicted["ctr"].sum(), rest["click"].sum(), predicted["ctcvr"].sum(), rest["conversion"].sum()
    assert numbers(sentence + "there were #", page.text["answer"]) == pytest.approx(totals, abs=0.5)
    auc = 100 * esmm_fit.validation["auc"][2]
    assert numbers("picks the right one #%", read(esmm_fit).text["answer"]) == [round(auc)]

    joined = read(combine.DelayedEsmm(**vars(esmm_fit), delays=delay_fit)).text
    assert numbers("about #% are expected to in the end", joined["answer"]) == rounded(100 * delay_fit.final_rate)
    assert "count as failures" in page.text["trust"] and "count as failures" not in joined["trust"]


def test_data_that_a_model_does_not_suit_is_a_doubt(read, esmm_fit, impressions, delay_fit):
    assert (
        "times as many clicks as there were"
        in read(esmm_fit, data=impressions[9000:].with_columns(click=True)).text["trust"]
    )
    log = simulate.clicks(300, days=20)
    times = {"click_time": "clicked", "conversion_time": "bought", "as_of": log.as_of}
    others = delay.read(log.table.with_columns(campaign=pl.lit("new")), **times, categorical="campaign")
    with pytest.warns(FitWarning, match="'campaign'"):
        assert "'campaign'" in read(delay_fit, data=others).text["trust"]


def test_a_saved_media_mix_fit(read, market_fit, tmp_path):
    jaxmta.save(market_fit, tmp_path / "fit.npz")
    page, roas = read(jaxmta.load(tmp_path / "fit.npz")), mmm.roas(market_fit)
    spend, total = roas["spend"].sum(), mmm.roas(market_fit, total=True)["mean", "low", "high"].row(0)
    sentence = "Spending # on advertising added an estimated # to “sales” (90% range: # to #)."
    assert numbers(sentence, page.text["answer"]) == rounded(
        spend, roas["incremental"].sum(), *(spend * np.array(total[1:]))
    )
    assert numbers("That is # for each 1 spent (90% range: # to #)", page.text["answer"]) == rounded(*total)
    share = 100 * mmm.contribution_totals(market_fit, total=True)["share"][0]
    assert numbers("accounts for about #% of", page.text["answer"]) == rounded(share)
    best = [table.sort("mean")["channel"][-1] for table in (roas, mmm.marginal_roas(market_fit))]
    assert f"“{best[0]}” has the best" in page.text["answer"] and f"do most in “{best[1]}”" in page.text["answer"]
    assert all(message[1:] in page.text["trust"] for message in mmm.diagnose(market_fit).findings["message"])


def test_returns_are_revenue_only_with_a_price_and_small_ones_are_for_a_larger_spend(read, fit, make_fit):
    usual = mmm.roas(fit, total=True)["mean"][0]
    in_units = read(make_fit(scale=0.01)).text["answer"]
    assert numbers("That is # for each 1,000 spent", in_units) == rounded(10 * usual)
    assert "revenue" not in in_units.lower() and "less than it costs" not in in_units

    priced = read(make_fit(revenue_per_unit=0.5)).text["answer"]
    assert numbers("added an estimated # to revenue", priced) == rounded(0.5 * mmm.roas(fit)["incremental"].sum())
    assert "less than it costs" in priced and "Very likely brought in less revenue than was spent" in priced


def test_a_fit_that_has_not_converged_says_so_first_and_so_does_its_plan(read, fit, plan):
    r_hat = {name: 2 * values for name, values in fit.convergence.r_hat.items()}
    stuck = dataclasses.replace(fit, convergence=fit.convergence._replace(r_hat=r_hat))
    for result in (stuck, dataclasses.replace(plan, brief=dataclasses.replace(plan.brief, fit=stuck))):
        page = read(result)
        assert page.text["answer"].startswith("Do not act on this report.")
        assert "R-hat reaches 2.000" in page.text["trust"]


def test_a_plan_gives_its_moves_and_its_gain(read, plan, odd):
    page, table = read(plan), plan.table()
    moved = 100 * (table["spend"] - table["current_spend"]).abs().sum() / 2 / 1300
    sentence = f"Of a budget of 1,300 over 13 weeks, move #% away from “{odd}”, and towards"
    assert numbers(sentence, page.text["answer"]) == rounded(moved)
    gain = 100 * (table["incremental"].sum() / table["current_incremental"].sum() - 1)
    assert numbers("add #% more than the current mix", page.text["answer"])[0] == pytest.approx(gain, abs=0.051)
    assert numbers("should add # to “sales” (90% range: # to #)", page.text["answer"]) == rounded(*plan.incremental)
    unsure = read(dataclasses.replace(plan, chance_better=0.55)).text["answer"]
    assert "could well do worse" in unsure and "could well do worse" not in page.text["answer"]


def test_a_plan_that_its_bounds_make_worse_says_so_and_shows_its_timing(read, fit):
    plan = budget.allocate(fit, total=1300, periods=budget.Periods(13, timing=[2] + [1] * 12), bounds={"_b": 0})
    page = read(plan)
    assert "less than the current mix would" in page.text["answer"]
    lost = numbers("The current mix would add # more with the same money (90% range: # to #)", page.text["answer"])
    assert lost == rounded(-plan.gain.mean, -plan.gain.high, -plan.gain.low)
    assert ["2023-02-27", "185.7"] in [row[:2] for row in page.rows]


def test_geos_get_tables_of_their_own(read, make_fit):
    fit = make_fit(by_geo=[0.25, 0.75])
    spend, rows = fit.data.spend[7:, 1].sum(), read(fit).rows
    (found,) = (row for row in rows if row[0] == "g1")
    incremental = mmm.roas(fit, by="geo").filter(geo="g1")["incremental"].sum()
    assert numbers("# # #", " ".join(found[1:4])) == rounded(spend, incremental, incremental / spend)

    plan = budget.allocate(fit, total=1300, periods=13, by="geo")
    page, own = read(plan), plan.table(by="geo").filter(geo="g0", channel="c")
    (found,) = (row for row in page.rows if row[:2] == ["g0", "c"])
    assert numbers("# #", " ".join(found[2:4])) == rounded(*own["current_spend", "spend"].row(0))
    assert "of the budget between regions" in page.text["answer"]


def test_a_validation(read, fit):
    dates = pl.date_range(datetime.date(2024, 1, 1), datetime.date(2024, 1, 4), eager=True)
    rows = {"cut": dates[[0, 0, 2, 2]], "date": dates, "mean": 100.0, "low": 90.0, "high": 115.0, "crps": 1.0}
    forecasts = pl.DataFrame(rows | {"kpi": [110.0, 95, 120, 75]})
    page = read(mmm.Validation(forecasts, mmm.compare_roas({"2024-01-01": fit}), ()), drawn=True)
    assert "off by 15% on average" in page.text["answer"] and "held 50% of the 4 actual" in page.text["answer"]
    assert "far fewer of the outcomes" in page.text["trust"]


def test_the_joins_of_attribution_and_media_mix(read, fit, paths, odd, monkeypatch):
    journeys = paths((odd, 5000, 0), ("_b", 1000, 0), ("Email", 500, 0))
    given = fit, attribution.linear(journeys), journeys
    span = {"of": "conversions", "start": "2022-02-21", "end": "2023-02-20"}
    answer = read(combine.compare_roas(*given, **span), drawn=True).text["answer"]
    assert "agree on 1 of the 2 channels that both measure: “_b”" in answer
    assert f"higher return than the media mix to “{odd}”" in answer and "Only attribution measures “Email”" in answer

    added = mmm.roas(fit).sort("incremental").row(-1, named=True)
    answer = read(campaigns := combine.campaign_roas(*given, **span), drawn=True).text["answer"]
    assert numbers(f"“{added['channel']}”, added the most: an estimated #", answer) == rounded(added["incremental"])

    table = campaigns.table().with_columns(roas=pl.when(pl.col("channel") == odd).then(2.0))
    monkeypatch.setattr(combine.CampaignRoas, "table", lambda _: table)
    assert "Not drawn, for want of a cost: “_b”." in read(campaigns).text["charts"]


def test_a_large_result_is_cut_with_a_note_and_stays_small(read, paths):
    credit = attribution.markov(paths(*((f"channel {n}~channel {n // 2}", n + 1, 9) for n in range(600))))
    page = report.html(credit)
    assert len(page) < 200_000 and "first 500 of 600 rows" in page and "the 40 largest of 600" in page


def test_a_report_is_the_same_whatever_matplotlib_s_settings_and_leaves_them_alone(journeys, recwarn):
    credit = attribution.markov(journeys)
    plain = report.html(credit)
    with mpl.rc_context({"text.usetex": True, "font.size": 30, "svg.fonttype": "path", "text.color": "white"}):
        before = dict.copy(mpl.rcParams)
        assert report.html(credit) == plain
        assert dict.copy(mpl.rcParams) == before
    assert not recwarn.list
    assert len(ids := re.findall(r' id="([^"]+)"', plain)) == len(set(ids))


def test_attribution_s_report_needs_neither_jax_nor_pyplot():
    script = """
import sys
from jaxmta import attribution, report
report.html(attribution.linear(attribution.read_paths({"p": ["A"], "c": [1]}, path="p", conversions="c")))
print({"jax", "matplotlib.pyplot"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "set()", done.stderr


def test_what_has_no_report_is_refused_and_the_old_file_is_kept(journeys, paths, fit, delay_fit, tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    credit = attribution.linear(journeys)
    for result, options, message in [
        (journeys, {}, "a Journeys has no report"),
        (credit.table(), {}, "a DataFrame has no report"),
        (credit, {"data": paths(("other", 1))}, "must be the journeys"),
        (credit, {"data": journeys + journeys}, "of other journeys"),
        (credit, {"warnings": [3]}, "must be a list of texts"),
        (credit, {"title": 3}, "must be text"),
        (delay_fit, {"data": journeys}, "must be the result of delay.read"),
        (fit, {"data": journeys}, "needs no data"),
    ]:
        with pytest.raises(DataError, match=message):
            report.write(result, path, **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
