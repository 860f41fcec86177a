"""What `fit` warns of."""

import polars as pl

from jaxmta.esmm import judging
from jaxmta.esmm.impressions import Impressions

_FEW_CONVERSIONS = 50
_LARGE_LAST_GAIN = 0.05
_LUCKY_GAIN = 2.0  # in the validation rows' summed loss


def doubts(log: Impressions, history: pl.DataFrame, scores: pl.DataFrame) -> list[str]:
    """The reasons not to trust a fit that has these scores on validation."""
    messages = []
    conversions, losses = log.summary.conversions, history["validation_loss"].to_numpy()
    if conversions < _FEW_CONVERSIONS:
        messages.append(
            f"only {conversions} clicks converted, which is too few to tell one impression's CVR from "
            f"another's, and leaves the mean uncertain by about {conversions**-0.5:.0%}. Fit a longer log."
        )
    elif not scores["observed"][-1]:
        messages.append(
            "no click converted in the validation rows, so nothing checked the conversion tower. "
            "Give more rows as validation, or leave that option out."
        )
    if (losses[0] - judging.summed_loss(scores)) * scores["rows"][0] < _LUCKY_GAIN:
        messages.append(
            "the fit did no better than the base rates on validation, so it may not tell one row from another. "
            "Give more rows, or features that say more."
        )
    elif len(losses) > 2 and losses[:-1].min() - losses[-1] > _LARGE_LAST_GAIN * (losses[0] - losses.min()):
        messages.append(f"the validation loss was still falling at epoch {len(losses) - 1}, the last. Raise epochs.")
    return messages
