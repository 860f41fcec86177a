"""The README's picture, from simulated data: `python examples/overview.py docs/overview.png`."""

import sys

from matplotlib.figure import Figure

from jaxmta import attribution, budget, delay, mmm, report, simulate


def picture(comparison, nowcast, fit, plan):
    """Four plots on a figure of your own."""
    figure = Figure(figsize=(12, 7), layout="constrained")
    figure.get_layout_engine().set(h_pad=0.15, w_pad=0.2)
    panels = {
        "Which channels earned the conversions?": (report.plot_credit, comparison),
        "How many clicks will still convert?": (report.plot_nowcast, nowcast),
        "What did each channel return?": (report.plot_roas, fit),
        "Where should the next budget go?": (report.plot_plan, plan),
    }
    for (title, (plot, result)), ax in zip(panels.items(), figure.subplots(2, 2).flat, strict=True):
        plot(result, ax).set_title(title, loc="left", fontsize=13, fontweight="bold", pad=28)
    return figure


def simulated():
    events = simulate.journeys(20_000, channels=6).table
    journeys = attribution.read_events(events, user="user", time="time", channel="channel", conversion="converted")
    methods = {name: getattr(attribution, name) for name in ("last_touch", "markov", "shapley")}

    log = simulate.clicks(40_000)
    clicks = delay.read(log.table, click_time="clicked", conversion_time="bought", as_of=log.as_of)

    market = simulate.market(channels=5, controls=1, noise=0.04)
    spend = {name.upper() if name == "tv" else name.capitalize(): name for name in market.channels}
    data = mmm.read(market.table, date="week", kpi="sales", spend=spend, controls=market.controls, revenue_per_unit=1)
    fit = mmm.fit(data)
    plan = budget.allocate(fit, total=2e6, periods=13)
    return attribution.compare(journeys, methods=methods), delay.nowcast(delay.fit(clicks), clicks), fit, plan


if __name__ == "__main__":
    picture(*simulated()).savefig(sys.argv[1], dpi=130)
