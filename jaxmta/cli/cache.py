"""JAX's compiled programs, kept between runs in the user's cache folder."""

import contextlib
import os
import warnings

import platformdirs

MOST_BYTES = 32 * 2**20  # of some 800 programs; JAX looks at every one whenever it adds another


def turn_on() -> None:
    """Call it before JAX is imported. A cache of the user's own is left alone, and one that fails only costs time."""
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = platformdirs.user_cache_path("jaxmta", appauthor=False) / "compiled"
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # it holds machine code
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(MOST_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
