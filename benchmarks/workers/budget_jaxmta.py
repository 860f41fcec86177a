"""jaxmta's planner. Arguments: a saved fit, and the JSON of `budget.allocate`'s options."""

import json
import sys
import warnings

from stopwatch import report, timed

with timed("import"):
    import jaxmta
    from jaxmta import budget

fit, options = jaxmta.load(sys.argv[1]), json.loads(sys.argv[2])
warnings.simplefilter("ignore", jaxmta.FitWarning)
with timed("cold"):
    plan = budget.allocate(fit, **options)
with timed("warm"):
    budget.allocate(fit, **options)
report(
    spend=(plan.table()["spend"] if plan.draws is None else plan.draws).to_numpy(),
    gain=plan.gain.mean / (plan.incremental.mean - plan.gain.mean),
    converged=str(plan.converged),
)
