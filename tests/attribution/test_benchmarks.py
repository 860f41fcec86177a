import sys

from benchmarks import bagging, stability


def rows(benchmark, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["benchmark", "--tiny"])
    benchmark.main()
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
    header, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, cells, strict=True)) for cells in body]


def test_bagging(monkeypatch, capsys):
    (ours,) = rows(bagging, monkeypatch, capsys)
    assert (ours["contender"], ours["converged"]) == ("jaxmta", "True")


def test_stability(monkeypatch, capsys):
    table = rows(stability, monkeypatch, capsys)
    assert [row["method"] for row in table] == ["plain", "bagged", "probabilistic"]
    plain, bagged, probabilistic = (float(row["V"]) for row in table)
    assert plain > bagged > probabilistic > 0
