"""The totals that a set of rules allows, and which rules clash, by linear programming."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from jaxmta.budget.brief import Brief
from jaxmta.budget.constraints import Rule
from jaxmta.errors import DataError

_ROUNDING = 1e-9
_MOST_NAMED = 8
_EXACT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def feasible_totals(brief: Brief, wanted: Sequence[float] = ()) -> tuple[float, float]:
    """The least and the greatest total that the rules allow, or an error if there is none or a wanted one is not."""
    if not (rules := brief.rules):
        return 0.0, np.inf
    program = _Program(rules, len(brief.lines.labels), brief.lines.recent.sum())
    least, most = program.extreme(1), program.extreme(-1)
    if np.isnan(least) or most < _ROUNDING * program.scale:
        clash = program.clash(None if np.isnan(least) else program.scale)
        raise DataError(f"no total above 0 meets these constraints together: {clash}. Loosen one of them.")
    for total in wanted:
        if not least * (1 - _ROUNDING) <= total <= most * (1 + _ROUNDING):
            reach = "up" if np.isinf(most) else f"to {most:,.10g}"
            raise DataError(
                f"the constraints allow a total from {least:,.10g} {reach}, not {total:,.10g}, which clashes with "
                f"{program.clash(total)}. Change the total, or loosen one of them."
            )
    return least, most


class _Program:
    """`matrix @ [lines, total] <= bounds`, in units of `scale`, with a row for each side of each rule."""

    def __init__(self, rules: Sequence[Rule], lines: int, scale: float) -> None:
        sides = [(rule, -1, rule.lower) for rule in rules if rule.lower > 0]
        sides += [(rule, 1, rule.upper) for rule in rules if rule.upper < np.inf]
        self.sides, self.scale = sides, scale
        self.matrix, self.bounds = sparse.lil_array((len(sides), lines + 1)), np.zeros(len(sides))
        for row, (rule, sign, bound) in enumerate(sides):
            self.matrix[row, rule.lines] = sign
            self.matrix[row, -1], self.bounds[row] = (-sign * bound, 0) if rule.of_total else (0, sign * bound / scale)
        self.sum = np.append(np.ones(lines), -1)

    def extreme(self, sign: int) -> float:
        """The least total for 1 and the greatest for -1; NaN if there is none."""
        cost = np.append(np.zeros(len(self.sum) - 1), sign)
        found = linprog(cost, self.matrix, self.bounds, self.sum[None], [0], options=_EXACT | {"presolve": False})
        return abs(found.fun) * self.scale if found.success else np.inf if found.status == 3 else np.nan

    def clash(self, total: float | None) -> str:
        """Let every rule be broken at a cost. Those that then have a price are the ones in conflict."""
        rows, width = self.matrix.shape
        cost, matrix = np.append(np.zeros(width), np.ones(rows)), sparse.hstack([self.matrix, -sparse.eye_array(rows)])
        ranges: list[tuple[float, float | None]] = [(0, None)] * len(cost)
        if total is not None:
            ranges[width - 1] = (total / self.scale, total / self.scale)
        found = linprog(cost, matrix, self.bounds, np.pad(self.sum, (0, rows))[None], [0], ranges, options=_EXACT)
        named = [_describe(*self.sides[row]) for row in np.flatnonzero(found.ineqlin.marginals < -1e-9)]
        more = len(named) - _MOST_NAMED
        return "; ".join(named[:_MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")


def _describe(rule: Rule, sign: int, bound: float) -> str:
    amount = f"{100 * bound:.4g}% of the total" if rule.of_total else f"{bound:,.10g}"
    return f"{rule.label} at {'most' if sign > 0 else 'least'} {amount}"
