"""ESMM's defaults beside a tuned logistic regression, on logs of 5,000 and 100,000 rows.

Both get the same fields. The regression is scikit-learn's, on one-hot ids, the list's items and the standardised log of
the price, which is the form that the simulator uses. It is fitted once for the click, and once for the conversion on
the clicked rows; pCTCVR is their product. Each picks its penalty from seven by five-fold cross-validation.

In the "plain" logs every field matters equally and the logits are nearly additive, so that this regression is close to
the best that can be done. The "idle" logs add three fields that say nothing, as real logs have. Scores are means over
the seeds, on 20,000 other rows, and are taken against those rows' true chances, so that no luck of labels enters.
The difference is ESMM's log loss less the regression's, with its standard error. This script needs scikit-learn.
"""

import time
import warnings

import numpy as np
import polars as pl
from scipy import sparse, special
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder, normalize

from benchmarks import harness
from benchmarks.esmm import true_auc
from jaxmta import FitWarning, esmm, simulate

IDLE = {"hour": 24, "browser": 200, "page": 2000}


def by_regression(training, test, categorical, penalties):
    ids = OneHotEncoder(handle_unknown="ignore").fit(training.select(categorical).to_numpy())
    items, price = CountVectorizer(token_pattern=r"\d+").fit(training["interests"]), training["price"].log()

    def inputs(rows):
        number = ((rows["price"].log() - price.mean()) / price.std()).to_numpy()[:, None]
        shares = normalize(items.transform(rows["interests"]), "l1")
        return sparse.hstack([ids.transform(rows.select(categorical).to_numpy()), shares, number], format="csr")

    def tuned(rows, label):
        search = GridSearchCV(LogisticRegression(solver="newton-cg"), {"C": penalties}, scoring="neg_log_loss")
        return search.fit(inputs(rows), rows[label]).predict_proba(inputs(test))[:, 1]

    ctr, cvr = tuned(training, "click"), tuned(training.filter(click=1), "conversion")
    return pl.DataFrame({"ctr": ctr, "cvr": cvr, "ctcvr": ctr * cvr})


def by_esmm(training, test, categorical):
    features = {"categorical": categorical, "numeric": "price", "lists": "interests"}
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        return esmm.predict(esmm.fit(esmm.read(training, click="click", conversion="conversion", **features)), test)


def true_log_loss(chance, predicted):
    return -np.mean(special.xlogy(chance, predicted) + special.xlog1py(1 - chance, -predicted))


def study(rows, idle, seed, tiny):
    """A line for each task, from one log."""
    fields, penalties = (
        ({"device": 3, "campaign": 40, "site": 300}, [0.3]) if tiny else (None, np.geomspace(0.03, 3, 7))
    )
    log, random = simulate.impressions(rows + 20_000, fields=fields, key=seed), np.random.default_rng([seed, 1])
    table = log.table.with_columns(**{name: random.zipf(1.3, rows + 20_000) % size for name, size in idle.items()})
    given, started = (table[:rows], table[rows:], [*log.categorical, *idle]), time.perf_counter()
    ours, halfway = by_esmm(*given), time.perf_counter()
    predictions = {"ESMM": ours, "regression": by_regression(*given, penalties)}
    seconds = {"ESMM s": halfway - started, "regression s": time.perf_counter() - halfway}
    for task, truth in log.truth[rows:].to_dict().items():
        scores = {
            f"{name} {kind}": score(truth.to_numpy(), predicted[task].to_numpy())
            for kind, score in (("log loss", true_log_loss), ("AUC", true_auc))
            for name, predicted in predictions.items()
        }
        yield {"rows": rows, "log": "idle" if idle else "plain", "task": task} | scores | seconds


def main(arguments=None):
    options = harness.parser(__doc__).parse_args(arguments)
    seeds, kinds = ({5000: 1}, [{}]) if options.tiny else ({5000: 10, 100_000: 2}, [{}, IDLE])
    logs = [(rows, idle, seed) for rows in seeds for idle in kinds for seed in range(seeds[rows])]
    lines = [line for log in logs for line in study(*log, options.tiny)]
    gap = pl.col("ESMM log loss") - pl.col("regression log loss")
    means = pl.DataFrame(lines).group_by("rows", "log", "task", maintain_order=True)
    table = means.agg(pl.all().mean(), difference=gap.mean(), error=gap.std() / pl.len().sqrt(), seeds=pl.len())
    harness.show("ESMM's defaults and a tuned logistic regression", table.to_dicts())


if __name__ == "__main__":
    main()
