"""Joins of two families, in which one model informs another."""

from jaxmta.combine.campaigns import CampaignRoas, campaign_roas
from jaxmta.combine.delayed_esmm import DelayedEsmm, esmm_with_delay
from jaxmta.combine.esmm_loss import delayed_esmm_loss
from jaxmta.combine.journeys import complete_journeys
from jaxmta.combine.kpi import complete_kpi
from jaxmta.combine.roas import RoasComparison, compare_roas
from jaxmta.combine.young_impressions import YoungImpressions, read_impressions

__all__ = [
    "CampaignRoas",
    "DelayedEsmm",
    "RoasComparison",
    "YoungImpressions",
    "campaign_roas",
    "compare_roas",
    "complete_journeys",
    "complete_kpi",
    "delayed_esmm_loss",
    "esmm_with_delay",
    "read_impressions",
]
