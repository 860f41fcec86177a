"""Reading Ali-CCP, the log that Ma et al. (2018) published."""

import os

from jaxmta import features
from jaxmta.esmm.impressions import Impressions, Labels, collect
from jaxmta.tables import ali_ccp


def read_ali_ccp(skeleton: str | os.PathLike[str], common_features: str | os.PathLike[str]) -> Impressions:
    """Read a raw `sample_skeleton` file with its `common_features` file, of which only the second is held in memory.

    Fields keep their numbers as names; "101" is the user. Those that repeat are lists, whose ids count equally. The
    weights of the four fields that cross a user with an item are summed into numeric features, such as "508_weight".
    """
    fields = features.Fields(ali_ccp.SINGLE, numeric=tuple(ali_ccp.WEIGHTS), lists=ali_ccp.REPEATED)
    return collect(ali_ccp.read(skeleton, common_features), fields, Labels("click", "conversion"))
