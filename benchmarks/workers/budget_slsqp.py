"""A plan for each draw, by a loop of SciPy's SLSQP from the current mix.

Arguments: the work's folder, and "analytic" or "numeric" for the gradient.
"""

import json
import sys
from pathlib import Path

from stopwatch import report, timed

with timed("import"):
    import numpy as np
    from hill_market import HillMarket
    from scipy.optimize import minimize

folder, analytic = Path(sys.argv[1]), sys.argv[2] == "analytic"
work, draws = json.loads((folder / "work.json").read_text()), dict(np.load(folder / "draws.npz"))
current = np.array(work["current"])
mix = current / current.sum()
bounds = np.outer(mix, [1 - work["leeway"], 1 + work["leeway"]])
whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1, "jac": np.ones_like}


def best(others, bought, half, slope, beta):
    def loss(shares):
        carried = others + bought * shares
        level = 1 / (1 + (half / carried) ** slope)
        value = -level.sum(axis=0) @ beta
        return (value, -beta * slope * np.sum(level * (1 - level) * bought / carried, axis=0)) if analytic else value

    return minimize(loss, mix, method="SLSQP", jac=analytic, bounds=bounds, constraints=whole).x * current.sum()


with timed("cold"):
    some = {name: values[work["chosen"]] for name, values in draws.items()}
    history = np.load(folder / "history.npy")
    market = HillMarket(history, work["periods"], some | {name: some[name][:, None] for name in ("half", "beta")})
    bought = market.reaches.mean(axis=2) * current.sum()
    scaled = some["beta"] / some["beta"].sum(axis=1, keepdims=True)
    spend = [
        best(*draw) for draw in zip(market.carried[:, :, 0], bought, some["half"], some["slope"], scaled, strict=True)
    ]
report(spend=np.array(spend))
