"""Ids, numbers and lists as the index arrays that the conversion models take."""

from jaxmta.features.columns import Columns, read
from jaxmta.features.encoder import Encoded, Encoder, learn
from jaxmta.features.fields import Fields, declare
from jaxmta.features.leaks import check_leaks

__all__ = ["Columns", "Encoded", "Encoder", "Fields", "check_leaks", "declare", "learn", "read"]
