"""From an event log to bagged coefficients, with scikit-learn. It is told that each user has one journey."""

import sys
from pathlib import Path

from stopwatch import report, timed

with timed("import_s"):
    import numpy as np
    from sklearn.ensemble import BaggingClassifier
    from sklearn.linear_model import LogisticRegression


def prepare(user, channel, converted):
    features = np.zeros((user.max() + 1, channel.max() + 1), np.float32, order="F")
    features[user[channel >= 0], channel[channel >= 0]] = 1
    return features, np.bincount(user, converted) > 0


def mean_coefficients(features, converted, bags):
    channels = features.shape[1]
    model = BaggingClassifier(
        LogisticRegression(solver="newton-cholesky"),
        n_estimators=bags,
        max_samples=0.5,
        max_features=(channels + 1) // 2,
        bootstrap=False,
        n_jobs=-1,
        random_state=0,
    ).fit(features, converted)
    coefficients = np.concatenate([estimator.coef_[0] for estimator in model.estimators_])
    return np.bincount(np.concatenate(model.estimators_features_), coefficients, channels) / bags


log = dict(np.load(Path(sys.argv[1]) / "log.npz"))
for run in ("cold_s", "warm_s"):
    with timed(run):
        data = prepare(**log)
        with timed("fit_s"):
            mean = mean_coefficients(*data, int(sys.argv[2]))
report(mean=mean)
