"""Progress bars for long work."""

from tqdm import tqdm


def bar(description: str, total: int | None, unit: str = "step") -> tqdm:
    """A bar on standard error, to use in a `with` block. It shows only on a terminal, and after a second."""
    return tqdm(desc=description, total=total, unit=unit, disable=None, delay=1.0, leave=False)
