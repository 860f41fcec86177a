"""The largest gap between jaxmta's coefficients and scikit-learn's, solved tightly on the very same bags."""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from stopwatch import report

folder = Path(sys.argv[1])
bags, ours = dict(np.load(folder / "bags.npz")), np.load(folder / "coefficients.npy")
gaps = []
for bag, columns in enumerate(bags["columns"]):
    weights = bags["scale"] * bags["pool"][bags["start"] + bag]
    rows = np.flatnonzero(weights)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    model.fit(bags["features"][rows][:, columns], bags["converted"][rows], sample_weight=weights[rows])
    gaps.append(np.abs(model.coef_[0] - ours[bag, columns]).max())
report(gap=np.max(gaps))
