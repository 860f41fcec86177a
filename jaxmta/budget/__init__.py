"""Budget allocation: where the next spend should go, by a media mix model's posterior."""

from jaxmta.budget.plans import Plan, allocate
from jaxmta.budget.solver import Solution, solve

__all__ = ["Plan", "Solution", "allocate", "solve"]
