"""The README's and the manual's examples, and the demo, run as a reader would run them."""

import re
import runpy
from pathlib import Path

import polars as pl
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text("utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)
    printed = capsys.readouterr().out
    assert printed and not re.search(r"\b(nan|NaN|NOT converged)\b", printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_demo_prints_five_steps_beside_their_truth(capsys):
    with pl.Config():
        runpy.run_path(str(ROOT / "examples" / "demo.py"), run_name="__main__")
    steps = re.split(r"(?m)^\d\. .*\?$", capsys.readouterr().out)[1:]
    assert len(steps) == 5 and all(re.search(r"\|\s+tru(th|e_)", step) for step in steps)
