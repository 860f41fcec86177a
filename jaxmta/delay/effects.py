"""A fit's weights, by name."""

import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import sparse

from jaxmta.delay import uncertainty
from jaxmta.delay.results import Fit, check_fit
from jaxmta.features.columns import BETWEEN_CROSSED, EMPTY
from jaxmta.features.scale import Bins
from jaxmta.features.vocabulary import Vocabulary


def coefficients(fit: Fit) -> pl.DataFrame:
    """Each value's effect, against the average click's value of that field, and each number's slope.

    Returns:
        `feature`, `value` and the `clicks` with it; `logit`, the effect on the log odds of converting; `log_rate`,
        that on the log hazard, so above 0 is quicker; with stages, that is the last one's, and `log_rate_1` the
        first's; and after each its standard error, such as `logit_error`.
    """
    check_fit(fit, "coefficients")
    encoder, numeric = fit.encoder, fit.encoder.fields.numeric
    values = [*map(_vocabulary_values, encoder.vocabularies), *map(_bin_values, encoder.bins)]
    fields = np.repeat(np.arange(len(values)), np.diff(encoder.offsets))
    members = sparse.csr_array((np.ones(len(fields)), (np.arange(len(fields)), fields)), (len(fields), len(values)))
    shares = sparse.csr_array(members.T * (fit.usage / fit.counts["clicks"]))
    effects = np.vstack([fit.weights.slopes, fit.weights.table - members @ (shares @ fit.weights.table)])
    table = {
        "feature": pl.Series([*numeric, *(encoder.names[field] for field in fields)], dtype=pl.String),
        "value": pl.concat([pl.Series(["(slope)"] * len(numeric), dtype=pl.String), *values]),
        "clicks": np.append(np.full(len(numeric), float(fit.counts["clicks"])), fit.usage),
    }
    names = ["logit", *(f"log_rate_{stage}" for stage in range(1, effects.shape[1] - 1)), "log_rate"]
    for name, effect, error in zip(names, effects.T, _errors(fit, members, shares), strict=True):
        table |= {name: effect, f"{name}_error": error}
    return pl.DataFrame(table).filter(pl.col("clicks") > 0)


def _errors(fit: Fit, members: sparse.csr_array, shares: sparse.csr_array) -> Iterator[np.ndarray]:
    """For each score, the errors of the effects. A rare value's is that of its weight alone."""
    leading, size, scores = 1 + len(fit.weights.slopes), fit.encoder.size, range(len(fit.weights.bias))
    common = np.isin(np.arange(size) + leading, fit.uncertainty.common)
    centring = sparse.csr_array(members * common[:, None]) @ sparse.csr_array(shares * common)
    contrasts = sparse.csr_array(sparse.block_diag([sparse.eye(leading), sparse.eye(size) - centring]))
    fixed = np.zeros((leading + size, len(fit.weights.distribution.parameters)))
    for score in scores:
        by_scores = [contrasts if other == score else sparse.csr_array(contrasts.shape) for other in scores]
        yield np.sqrt(fit.uncertainty.variance(uncertainty.Gradients(by_scores, fixed)))[1:]


def _vocabulary_values(vocabulary: Vocabulary) -> pl.Series:
    keys = vocabulary.keys.cast(pl.String)
    keys = "bucket " + keys if vocabulary.hash_buckets else keys.replace(EMPTY, "(empty)")
    return pl.concat([pl.Series(["(rare or new)"]), keys.str.replace_all(BETWEEN_CROSSED, " x ")])


def _bin_values(bins: Bins) -> pl.Series:
    edges = ["-inf", *(f"{edge:.6g}" for edge in bins.edges), "inf"]
    values = [f"[{low}, {high})" for low, high in itertools.pairwise(edges)]
    return pl.Series([*values, "(empty)"][: len(bins.counts)])
