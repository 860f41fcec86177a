"""Budget planning: where the next spend should go, by a media mix model's posterior."""

from jaxmta.budget.allocating import allocate
from jaxmta.budget.comparing import score
from jaxmta.budget.constraints import Booked, Bound
from jaxmta.budget.embedding import kpi_function
from jaxmta.budget.feasible import Group
from jaxmta.budget.frontiers import frontier, frontier_around
from jaxmta.budget.goals import ROAS, MarginalROAS, Profit, Target
from jaxmta.budget.information import experiments
from jaxmta.budget.periods import Periods
from jaxmta.budget.plans import Estimate, Plan
from jaxmta.budget.solver import Solution, solve

__all__ = [
    "ROAS",
    "Booked",
    "Bound",
    "Estimate",
    "Group",
    "MarginalROAS",
    "Periods",
    "Plan",
    "Profit",
    "Solution",
    "Target",
    "allocate",
    "experiments",
    "frontier",
    "frontier_around",
    "kpi_function",
    "score",
    "solve",
]
