"""Clicks that the processes behind a mesh have read apart, as parts of one log."""

import dataclasses
from collections import Counter

from jaxmta import processes
from jaxmta.delay.clicks import Clicks
from jaxmta.processes import Mesh


def agreed(clicks: Clicks, mesh: Mesh) -> Clicks:
    """This process's clicks, with the counts and the warnings of all."""
    if processes.place(mesh)[1] == 1:
        return clicks
    processes.check_same("their features", clicks.columns.fields, mesh)
    processes.check_same("the window or the precision of their times", clicks.stamps[-3:], mesh)
    processes.check_own("clicks", [clicks.clicked, clicks.time, *clicks.columns.numbers, *_codes(clicks)], mesh)
    ends, counts, warnings = zip(*processes.gather((clicks.end, clicks.counts, clicks.warnings), mesh), strict=True)
    if max(ends) - clicks.end == clicks.stamps.resolution and not clicks.stamps.dated:
        clicks = clicks.cut(max(ends))  # a time as_of covers its own step only where a stamp lies on it
    processes.check_same("as_of, in microseconds", clicks.end, mesh)
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dataclasses.replace(clicks, counts=dict(total), warnings=tuple(dict.fromkeys(sum(warnings, ()))))


def _codes(clicks: Clicks) -> list:
    return [column.levels.hash().to_numpy()[column.codes] for column in clicks.columns.categories]
