"""Each command's flags reach the library as the options that they stand for."""

from pathlib import Path

import polars as pl
import pytest

import jaxmta
from jaxmta import attribution, budget, delay, esmm, mmm


def write(**files):
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text, "cp1252")


def credit(column="conversions"):
    return dict(pl.read_csv("jaxmta-attribute/credit.csv").select("channel", column).rows())


def test_an_event_log_with_orders_and_costs_in_another_encoding(run):
    write(
        a="id,at,src\n1,2024-01-01 10:00,Café\n1,2024-01-02 10:00,B\n",
        b="id,at,src\n2,2024-01-01 10:00,Café\n",
        orders="who,when,state,sum,no\n1,2024-01-03 10:00,paid,30,x\n2,2024-01-03 10:00,void,9,y\n",
        costs="channel,cost\nCafé,5\nB,15\n",
    )
    run(
        "attribute a.csv b.csv --user id --time at --channel src --conversion-table orders.csv --conversion-user who "
        "--conversion-time when --conversion state --conversion-label paid --value sum --cost costs.csv "
        "--method linear --resamples 0 --encoding cp1252 --by-journey --keep no"
    )
    assert credit("roas") == {"Café": 3, "B": 1}
    assert pl.read_csv("jaxmta-attribute/by_journey.csv").select("no", "value").rows() == [("x", 15)] * 2


def test_paths_with_odd_names_and_their_predictions(run):
    write(paths='"the path, whole",sales = won,lost\n=A | B,1,3\nB,1,1\n', new="p\n=A\n")
    line = "attribute paths.csv --path 'the path, whole' --conversions 'sales = won' --nulls lost --separator '|'"
    run(f"{line} --method first_touch --resamples 0")
    assert credit() == {"'=A": 1, "B": 1}
    run(f"{line} --method markov --order 2 --resamples 0 --overwrite")
    assert jaxmta.load("jaxmta-attribute/fit.npz").order == 2
    run("predict jaxmta-attribute/fit.npz paths.csv --path 'the path, whole' --separator '|'")
    assert pl.read_csv("predictions.csv").rows() == [("'=A > B", 0.25), ("B", 0.5)]


def test_a_row_a_user(run):
    write(users="A,B,C,won\n3,1,0,yes\n1,0,1,no\n1,1,0,no\n")
    run("attribute users.csv --touches A --touches B --touches C --conversion won --method linear --resamples 0")
    assert credit() == {"A": 0.75, "B": 0.25, "C": 0}


def test_open_journeys(call_of):
    write(log="u,t,c,won\n1,2024-01-01,A,1\n")
    line = "attribute log.csv --user u --time t --channel c --conversion won --as-of 2024-02-01 --key 3"
    journeys, options = call_of(jaxmta.combine, "complete_journeys", line)
    assert isinstance(journeys, attribution.Journeys) and options == {"as_of": "2024-02-01", "key": 3}


@pytest.mark.parametrize(
    "flags",
    [
        "one.csv --as-of 2024-03-05 --click-time at --conversion-time sold --by id",
        "one.csv --as-of 2024-03-05 --click-time at --conversion-time on --conversion-table two.csv --click-id id "
        "--conversion-click-id gclid",
        "days.csv --as-of 2024-03-05 --date day --clicks n --conversion-table lags.csv --conversions n --lag lag",
        "criteo.csv --criteo --as-of 345600",
    ],
)
def test_each_form_of_clicks(call_of, flags):
    write(
        one="id,at,sold\na,2024-03-01,2024-03-03\nb,2024-03-01,\nc,2024-03-02,\n",
        two="gclid,on\na,2024-03-03\n",
        days="day,n\n2024-03-01,2\n2024-03-02,1\n",
        lags="day,lag,n\n2024-03-01,2,1\n",
        criteo="".join(times + "\t1" * 17 + "\n" for times in ("0\t172800", "0\t", "86400\t")),
    )
    clicks, options = call_of(delay, "fit", f"delay {flags} --distribution weibull --penalty 2 --period all")
    assert (clicks.counts["clicks"], clicks.time[clicks.converted].tolist()) == (3, [2])
    assert options == {"distribution": "weibull", "penalty": 2} and ("id" in clicks.groups) == ("--by" in flags)


def test_impressions(call_of):
    write(log="c,b,s,t\n1,1,a,x;y\n1,0,b,\n0,0,a,y\n")
    line = "esmm log.csv --click c --conversion b --categorical s --list t --separator ';' --epochs 3"
    log, options = call_of(esmm, "fit", f"{line} --embedding-size 4 --keep-unclicked 0.5 --validation log.csv")
    assert (log.summary, log.fields.lists, log.fields.separator) == (esmm.Summary(3, 2, 1, 0), ("t",), ";")
    assert options.pop("validation").source == Path("log.csv")
    wanted = {"network": esmm.Network(embedding_size=4), "training": esmm.Training(keep_unclicked=0.5)}
    assert options == wanted | {"epochs": 3}


def test_a_market(call_of):
    rows = [f"2024-01-0{day},{geo},{9 + day},{day},{2 * day},{day % 2},7\n" for day in (1, 2, 3) for geo in "ab"]
    write(weeks="day,geo,sales,tv cost,grp,sale,web\n" + "".join(rows))
    line = (
        "mmm weeks.csv --date day --geo geo --kpi sales --channel TV 'tv cost' --exposure TV grp --spend web "
        "--control sale --sign sale positive --revenue-per-unit 2.5 --roas TV 1 4 --trend none --preset adstock"
    )
    data, model, options = call_of(mmm, "fit", f"{line} --national TV --chains 2")
    assert [tuple(channel) for channel in data.channels] == [
        ("web", "web", None, None, False),
        ("TV", "tv cost", "grp", None, True),
    ]
    assert (data.revenue_per_unit == 2.5).all() and options == {"chains": 2}
    assert (model.roas, model.signs, model.trend) == ({"TV": (1, 4)}, {"sale": "positive"}, None)
    assert model.saturation == "power"
    assert not any(channel.national for channel in call_of(mmm, "fit", f"{line} --no-national")[0].channels)


def test_a_brief(call_of, known_fit):
    jaxmta.save(known_fit({"tv": [1.0, 2] * 10}), "fit.npz")
    line = "allocate fit.npz --periods 4 --profit 0.4 --lower tv 1 --upper tv 5 --upper web 3 --share tv 0 0.5"
    _, options = call_of(budget, "allocate", f"{line} --price tv 1.2 --leeway none --by period --booked web b.csv")
    share, booked = options.pop("constraints")
    assert (share, booked.channels) == (budget.Bound("tv", 0, 0.5, unit="share"), "web")
    assert vars(options.pop("periods")) == {"count": 4, "timing": None, "prices": {"tv": 1.2}}
    bounds = {"tv": (1, 5), "web": (None, 3)}
    assert options == {"goal": budget.Profit(0.4), "bounds": bounds, "leeway": None, "by": ("period",)}


def test_a_schedule_with_names_like_formulas_is_a_source(known_fit, run):
    from jaxmta.budget import schedules
    from jaxmta.cli.output import Output

    spend = [[1.0, 2.0]] * 20
    fit = known_fit({"=tv": spend, "-web": spend}, columns={"geo": ["@north", "+south"] * 20})
    schedule = schedules.write(fit.data, fit.data.spend[:2], fit.data.spend[:2, 0] ** 0)
    Output(Path(), ("schedule.csv",), False).write({"schedule.csv": schedule})
    assert Path("schedule.csv").read_text("utf-8-sig").startswith("week,geo,'=tv,'-web\n2022-05-23,'")
    ours, theirs = (mmm.scenario.read(fit.data, source, False, None) for source in ("schedule.csv", schedule))
    assert (ours.media == theirs.media).all() and (ours.geos == theirs.geos).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("attribute a.csv --conversion c --user u", "is an event log, which needs --time and --channel"),
        ("attribute a.csv --conversion c --path p --lookback 3d", "--lookback does not apply to a path table"),
        (
            "attribute a.csv --conversion c --path p --order 2",
            "--order does not apply to a path table without --method",
        ),
        ("attribute a.csv --conversion c --path p --by-journey", "needs --method"),
        ("delay a.csv --click-time a --conversion-time b", "a click log needs --as-of"),
        ("delay a.csv --criteo --window 3d", "--window does not apply"),
        ("delay a.csv --criteo --encoding utf-16", "--encoding does not apply"),
        ("esmm a.csv --click a --conversion b --sheet one", "not a workbook"),
        ("allocate a.npz --periods 1 --total 1 --decimal ,", "without --booked"),
        ("mmm a.csv --date d --kpi k --spend a --spend a", "each paid channel once"),
        ("mmm a.csv --date d --kpi k --spend a --roas a 1 2 --roas a 2 3", "'a' is given 2 times"),
        ("allocate a.npz --periods 1 --total 1 --roas 2", "give one of --total"),
    ],
)
def test_flags_that_do_not_fit_are_refused_before_any_file_is_opened(run, line, message):
    assert message in run(line, status=2).stderr
