"""What each plot draws is what its table holds."""

import itertools
import runpy
from pathlib import Path

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from jaxmta import DataError, attribution, budget, delay, esmm, mmm, report
from jaxmta.report.plots import rows


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def spans(lines, axis=0):
    return np.array(lines.get_segments())[:, :, axis]


def outline(band):
    """The lowest and the highest of a shaded band, at each of its places."""
    points = pl.DataFrame(band.get_paths()[0].vertices, ["x", "y"], orient="row")
    return points.group_by("x").agg(low=pl.min("y"), high=pl.max("y")).sort("x")["low", "high"]


def test_credit_is_a_bar_and_an_interval_for_each_channel(journeys, odd, ax):
    credit = attribution.last_touch(journeys, resamples=20)
    assert report.plot_credit(credit, ax) is ax
    assert names(ax) == [odd, "_b", "c"]
    assert_allclose([bar.get_width() for bar in ax.patches], [0.6, 0.3, 0.1])
    assert_allclose(spans(ax.collections[0]), credit.table()["share_low", "share_high"])
    assert ax.yaxis_inverted() and not any(label.get_parse_math() for label in ax.get_yticklabels())


def test_a_comparison_puts_each_method_s_share_in_its_channel_s_row(journeys, ax):
    methods = {"_mine": attribution.first_touch, "markov": attribution.markov}
    comparison = attribution.compare(journeys, methods=methods, resamples=20)
    report.plot_credit(comparison, ax)
    assert key(ax) == ["_mine", "Markov chain"]
    for line, bars, credit in zip(ax.lines, ax.collections, comparison.credits.values(), strict=True):
        table = credit.table().sort(pl.col("channel").replace_strict(names(ax), range(3)))
        assert_allclose(line.get_xdata(), table["share"])
        assert_allclose(spans(bars), table["share_low", "share_high"])
        assert np.rint(line.get_ydata()).tolist() == [0, 1, 2]


def test_ribbons_are_as_thick_as_their_steps_and_none_is_lost_among_many_states(paths, ax):
    report.plot_transitions(attribution.markov(paths(("A", 1, 3), ("A~B", 2, 0))), ax)
    thickness = [14 * (path.vertices[7, 1] - path.vertices[0, 1]) for path in ax.collections[0].get_paths()]
    assert_allclose(sorted(thickness), [1, 2, 2, 3, 6])
    assert [text.get_text() for text in ax.texts] == ["Start", "A", "B", "A", "B", "Conversion", "No conversion"]

    many = attribution.markov(paths(*((f"c{n}", n + 1, 1) for n in range(30))))
    ax = report.plot_transitions(many, Figure().add_subplot())
    assert [text.get_text() for text in ax.texts][1:14] == [*(f"c{n}" for n in range(29, 17, -1)), "(18 others)"]
    assert sum(bar.get_height() for bar in ax.patches) == pytest.approx(2)


def test_stability_spans_the_samples(journeys, ax):
    stability = attribution.stability(attribution.linear, journeys, repeats=6, size=200)
    report.plot_stability(stability, ax)
    shares = stability.shares[:, [stability.channels.index(name) for name in names(ax)]]
    assert_allclose(ax.lines[0].get_xdata(), shares.mean(axis=0))
    assert_allclose(spans(ax.collections[0]).T, [shares.min(axis=0), shares.max(axis=0)])
    assert_allclose(np.ptp(spans(ax.collections[1]), axis=1), 2 * shares.std(axis=0, ddof=1))


def test_forty_long_names_are_whole_apart_and_inside_the_figure_and_more_are_cut_with_a_note():
    long = [f"Paid social | Prospecting, broad | Market {n:03} | Always on | Video" for n in range(300)]
    table = pl.DataFrame({"channel": long, "share": np.linspace(2, 1, 300) / 450})
    ax = report.plot_credit(table)
    ax.figure.draw_without_rendering()
    mpl.pyplot.close(ax.figure)
    assert [name.replace("\n", " ") for name in names(ax)] == long[:40]
    assert ax.get_xlabel().endswith("(the 40 largest of 300)")
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert all(box.x0 >= 0 and box.y0 > below.y1 for box, below in itertools.pairwise(boxes))
    assert ax.get_position().width > 0.45


def test_the_delay_curve_beside_kaplan_meier(delay_fit, clicks, ax):
    curve = delay.curve(delay_fit, clicks)
    dots, line = report.plot_delay(curve, ax).lines
    assert_allclose(dots.get_xydata(), curve["days", "kaplan_meier"])
    assert_allclose(line.get_xydata(), curve["days", "fitted"])
    assert_allclose(outline(ax.collections[0]), curve["low", "high"].drop_nulls())
    assert ax.get_xscale() == "linear"

    by_campaign = delay.curve(delay_fit, clicks, by="campaign")
    ax = report.plot_delay(by_campaign, Figure().add_subplot())
    assert key(ax) == ["campaign_0", "campaign_1", "campaign_2"]
    assert_allclose(ax.lines[-1].get_ydata(), by_campaign.filter(campaign="campaign_2")["fitted"])
    spiky = curve.with_columns(fitted=pl.col("fitted") + 1)
    assert report.plot_delay(spiky, Figure().add_subplot()).get_xscale() == "log"


def test_a_nowcast_is_drawn_for_one_group_only(delay_fit, clicks, ax):
    nowcast = delay.nowcast(delay_fit, clicks)
    expected, seen = report.plot_nowcast(nowcast.reverse(), ax).lines
    assert_allclose([expected.get_ydata(), seen.get_ydata()], nowcast["expected", "observed"].transpose())
    assert_allclose(outline(ax.collections[0]), nowcast["low", "high"])
    alone = report.plot_nowcast(nowcast[:1], Figure().add_subplot())
    assert [label.get_text() for label in alone.get_xticklabels()] == ["2024-01-01"]
    with pytest.raises(DataError, match="several rows for one date"):
        report.plot_nowcast(pl.concat([nowcast, nowcast]), ax)


def test_training_and_calibration(esmm_fit, ax):
    training, validation, kept = report.plot_training(esmm_fit, ax).lines
    assert_allclose(training.get_xydata(), esmm_fit.history["epoch", "training_loss"][1:])
    assert_allclose(validation.get_xydata(), esmm_fit.history["epoch", "validation_loss"][1:])
    assert kept.get_xdata()[0] == esmm_fit.best_epoch

    ax = report.plot_calibration(esmm_fit, Figure().add_subplot())
    for dots, bars, bins in zip(
        ax.lines, ax.collections, esmm.calibration(esmm_fit).partition_by("task"), strict=False
    ):
        assert_allclose(dots.get_xydata(), bins["predicted", "observed"])
        assert_allclose(spans(bars, axis=1), bins["low", "high"])
    assert len(ax.collections) == 3 and ax.get_xlim() == ax.get_ylim()


def test_the_fit_is_drawn_beside_the_kpi_of_the_same_dates(market_fit, market, ax):
    fitted, actual = report.plot_fit(market_fit, ax).lines
    known, predicted = market.table.drop_nulls("sales").drop_nans("sales"), mmm.predict(market_fit)[-104:]
    assert_allclose(actual.get_ydata(), known["sales"])
    assert actual.get_xdata().tolist() == known["week"].to_list() == predicted["date"].to_list()
    assert_allclose(fitted.get_ydata(), predicted["mean"])
    assert_allclose(outline(ax.collections[0]), predicted["low", "high"])


def test_the_waterfall_and_the_areas_add_up_to_the_fitted_kpi(market_fit, ax):
    whole = mmm.contributions(market_fit)
    for table, parts in ((whole, 4), (whole[:20], 5)):  # a control counts from its mean
        ax = report.plot_waterfall(market_fit, Figure().add_subplot(), table=table)
        left, width = np.array([(bar.get_x(), bar.get_width()) for bar in ax.containers[0]]).T
        assert_allclose(width, [table[name].sum() for name in ["baseline", *names(ax)[1:parts], "fitted"]])
        assert_allclose((left + width)[:-1], [*left[1:-1], width[-1]])
    ax = report.plot_areas(market_fit, Figure().add_subplot())
    layers = [outline(area) for area in ax.collections]
    assert_allclose(layers[-1]["high"], whole["fitted"])
    for layer, name in zip(layers[:0:-1], key(ax), strict=False):
        assert_allclose(layer["high"] - layer["low"], whole[name], atol=1e-6)


def test_channels_beyond_the_palette_are_added_up(known_fit, ax):
    fit = known_fit({f"c{n}": np.tile([1.0 + n, 9, 3], 20) for n in range(9)})
    sizes = {f"c{n}": [n + 1.0, 1] for n in range(9)}
    table = pl.DataFrame({"date": [1, 2], "kpi": 0.0, "fitted": [50.0, 14], "baseline": 5.0} | sizes)
    report.plot_areas(fit, ax, table=table)
    assert key(ax) == ["3 other channels", *(f"c{n}" for n in range(3, 9)), "Baseline and controls"]
    assert outline(ax.collections[-1]).rows() == [(44, 50), (11, 14)]


def test_roas_is_ranked_and_breaks_even_only_in_revenue(fit, make_fit, ax):
    table = mmm.roas(fit).sort("mean", descending=True)
    report.plot_roas(fit, ax)
    assert names(ax) == table["channel"].to_list() and len(ax.lines) == 1
    assert_allclose(ax.lines[0].get_xdata(), table["mean"])
    assert_allclose(spans(ax.collections[0]), table["low", "high"])

    priced = report.plot_roas(make_fit(revenue_per_unit=2.0), Figure().add_subplot())
    assert list(priced.lines[1].get_xdata()) == [1, 1] and priced.get_xlabel() == "Revenue per spend"
    wide = table.with_columns(pl.col("mean", "low", "high") * pl.Series([1000, 1, 1]))
    assert report.plot_roas(wide, Figure().add_subplot()).get_xlabel().endswith("logarithmic")

    prior, posterior = report.plot_prior(table, Figure().add_subplot()).collections
    assert_allclose(np.hstack([spans(prior), spans(posterior)]), table["prior_low", "prior_high", "low", "high"])


def test_rows_by_period_keep_their_order_and_name_it(fit, ax):
    table = mmm.roas(fit, by="year", total=True)
    assert names(report.plot_roas(table, ax)) == ["2022-01-01, all media", "2023-01-01, all media"]


def test_a_response_curve_is_dashed_beyond_the_actual_spend(fit, ax):
    curves = mmm.response_curves(fit)
    report.plot_response(fit, ax)
    assert "_b" in key(ax)
    for place, name in enumerate(key(ax)[:3]):
        own, (beyond, dot, seen) = curves.filter(channel=name), ax.lines[3 * place : 3 * place + 3]
        assert_allclose(np.vstack([seen.get_xydata(), beyond.get_xydata()[1:]]), own["spend", "mean"])
        assert_allclose(dot.get_xydata(), mmm.roas(fit).filter(channel=name)["spend", "incremental"])
        assert (seen.get_linestyle(), beyond.get_linestyle()) == ("-", "--")


def test_carryover_is_drawn_to_one_scale_with_the_longest_first(make_fit, odd, ax):
    report.plot_carryover(make_fit(retention=np.array([0.5, 0.1, 0.8])), ax)
    assert names(ax) == ["c", odd, "_b"]
    heights = np.array([row + 0.45 - line.get_ydata() for row, line in enumerate(ax.lines)])
    weights = np.array([[0.8], [0.5], [0.1]]) ** np.arange(8)
    assert_allclose(heights / heights.sum(axis=1).mean(), weights / weights.sum(axis=1, keepdims=True), atol=1e-9)
    assert_allclose(ax.lines[0].get_xdata(), 7 * np.arange(8))


def test_carryover_keeps_the_channels_with_the_most_spend(known_fit, monkeypatch, ax):
    monkeypatch.setattr(rows, "MOST", 2)
    report.plot_carryover(known_fit({name: np.tile([n, 3.0 * n], 30) for n, name in enumerate("abc", 1)}), ax)
    assert sorted(names(ax)) == ["b", "c"] and ax.get_xlabel().endswith("(the 2 largest of 3 channels)")


def test_a_plan_and_its_frontier(plan, ax):
    current, planned = report.plot_plan(plan, ax).containers
    table = plan.table().sort("spend", descending=True)
    assert names(ax) == table["channel"].to_list()
    assert_allclose([current.datavalues, planned.datavalues], table["current_spend", "spend"].transpose())

    ax, frontier = report.plot_frontier(plan, Figure().add_subplot()), budget.frontier_around(plan)
    assert_allclose(ax.lines[0].get_xydata(), frontier["total", "incremental"])
    assert_allclose(outline(ax.collections[0]), frontier["low", "high"])
    assert ax.lines[-1].get_xdata()[0] == 1300 and "Not settled" not in key(ax)

    ax = report.plot_frontier(frontier.with_columns(converged=pl.col("total") != 1300), Figure().add_subplot())
    assert np.isnan(ax.lines[0].get_ydata()).tolist() == (frontier["total"] == 1300).to_list()
    assert ax.lines[-1].get_xdata().tolist() == [1300] and key(ax)[-1] == "Not settled"


@pytest.mark.parametrize("name", [name for name in report.__all__ if name.startswith("plot_")])
def test_anything_else_is_refused(name, journeys, ax):
    for wrong in (journeys, None, pl.DataFrame({"a": [1]})):
        with pytest.raises(DataError):
            getattr(report, name)(wrong, ax)


def test_the_readme_s_picture(journeys, delay_fit, clicks, fit, plan):
    picture = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "overview.py"))["picture"]
    figure = picture(attribution.linear(journeys), delay.nowcast(delay_fit, clicks), fit, plan)
    assert [ax.has_data() and ax.get_title("left")[-1] for ax in figure.axes] == ["?"] * 4
    assert figure.get_figheight() == 7
