"""Chapelle's recipe on scipy: a sparse design matrix, the analytic gradient, and L-BFGS-B.

The two weight vectors' matrix products run on a thread each. It stops as soon as its loss reaches the target.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

from stopwatch import report, timed

with timed("import_s"):
    import numpy as np
    import pandas as pd
    from scipy import optimize, sparse, special


def design_matrix(frame, threads):
    """One row a click: a 1 for the intercept, then a 1 for its value of each field."""
    columns, size = [np.zeros(len(frame), np.int32)], 1
    for codes, values in threads.map(pd.factorize, [frame[name] for name in frame.columns[2:]]):
        columns.append((codes + size).astype(np.int32))
        size += len(values)
    indices = np.stack(columns, axis=1).ravel()
    starts = np.arange(0, len(indices) + 1, len(columns), dtype=np.int32)
    return sparse.csr_array((np.ones(len(indices)), indices, starts), shape=(len(frame), size))


def fit(frame, as_of, penalty, target, threads):
    matrix = design_matrix(frame, threads)
    converted = frame["bought"].notna().to_numpy()
    time = ((frame["bought"].fillna(as_of) - frame["clicked"]) / pd.Timedelta(days=1)).to_numpy()
    done, pending = np.flatnonzero(converted), ~converted

    def objective(flat):
        weights = flat.reshape(2, -1)
        logit, log_rate = threads.map(matrix.dot, weights)
        exposure = np.exp(log_rate) * time
        odds = np.exp(logit)
        waiting_odds = np.exp(logit - exposure) * pending
        loss = np.log((1 + odds) / (1 + waiting_odds)).sum() - (logit + log_rate - exposure)[done].sum()
        will_convert = waiting_odds / (1 + waiting_odds) + converted
        residuals = odds / (1 + odds) - will_convert, will_convert * exposure - converted
        gradient = np.stack(list(threads.map(matrix.T.dot, residuals)))
        gradient[:, 1:] += penalty * weights[:, 1:]
        return loss + penalty / 2 * np.square(weights[:, 1:]).sum(), gradient.ravel()

    def stop_at_target(intermediate_result):
        if intermediate_result.fun <= target * len(frame):
            raise StopIteration

    start = np.zeros((2, matrix.shape[1]))
    start[:, 0] = special.logit(converted.mean()), -np.log(time[done].mean())
    options = {"maxiter": 5000, "ftol": 0, "gtol": 0}
    result = optimize.minimize(
        objective, start.ravel(), jac=True, method="L-BFGS-B", callback=stop_at_target, options=options
    )
    return result, matrix


folder, as_of, penalty, target = sys.argv[1:]
clicks = pd.read_parquet(f"{folder}/clicks.parquet")
with timed("cold_s"), ThreadPoolExecutor(2) as pool:
    found, design = fit(clicks, pd.Timestamp(as_of), float(penalty), float(target), pool)
probability = special.expit(design @ found.x[: design.shape[1]])
error = np.abs(probability - np.load(f"{folder}/truth.npy")).mean()
report(loss=found.fun / len(clicks), error=error, steps=found.nfev, penalty=float(penalty))
