"""Numbers as text for people to read."""

import math


def digits(value: float, significant: int = 3) -> str:
    """A number with all of its whole part, and as many decimals as these significant digits need."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0:g}"
    rounded = float(f"{value:.{significant}g}")
    if not 1e-7 <= abs(rounded) < 1e18:
        return f"{rounded:.{significant}g}"
    return f"{value:,.{decimals(rounded, significant)}f}"


def decimals(value: float, significant: int = 3) -> int:
    """How many decimals give a number, which is not 0, these significant digits."""
    return max(significant - 1 - math.floor(math.log10(abs(value))), 0)
