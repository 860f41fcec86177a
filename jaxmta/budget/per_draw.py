"""Each draw's own best plan, which shows how sure the best mix is."""

import jax
import numpy as np

from jaxmta import devices, processes
from jaxmta.budget import amounts
from jaxmta.budget.scoring import Scorer
from jaxmta.budget.solver import MOST_ERROR
from jaxmta.budget.tabulating import tabulate
from jaxmta.processes import Mesh

MOST_DRAWS = 1000


def best(scorer: Scorer, total: float, spend: np.ndarray, mesh: Mesh) -> tuple[np.ndarray, bool]:
    """[draw, geo, paid]: each draw's best spend, timed as this one is; and whether nearly all searches settled."""
    brief, chosen = scorer.brief.timed_as(spend), scorer.spaced(MOST_DRAWS)
    within, layout = brief.limits(total), brief.layout
    if mesh is not None:
        given = jax.tree.leaves((scorer.draws, scorer.brief.timing, brief.prices, brief.booked, within))
        processes.check_same("the fit or the plan's terms", processes.digest(given), mesh)

    def search(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table = tabulate(scorer.of(brief, chosen[places]), [total], lambda gains: gains)
        ends = table.best_for_each(within, fine=False)
        return amounts.tidied(ends.spend, within), np.asarray(ends.error)

    found = devices.each(search, devices.shares(len(chosen), mesh), "Devices", mesh)
    spends, errors = map(np.concatenate, zip(*found, strict=True))
    rest = (spends - layout.floor.sum(axis=0))[:, layout.line] * layout.split
    return brief.booked.sum(axis=0) + rest, bool(np.mean(errors < MOST_ERROR) >= 0.95)
