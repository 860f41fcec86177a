"""Ids, numbers and lists as the index arrays that the conversion models take."""

from jaxmta.features.columns import Columns, join, read
from jaxmta.features.encoded import Encoded
from jaxmta.features.encoder import Encoder
from jaxmta.features.fields import Fields, declare
from jaxmta.features.leaks import check_leaks
from jaxmta.features.learning import learn

__all__ = ["Columns", "Encoded", "Encoder", "Fields", "check_leaks", "declare", "join", "learn", "read"]
