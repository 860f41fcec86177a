"""One run of the command line, imports included, under a cap on its memory and with a cache folder of its own."""

import os
import resource
import sys

from stopwatch import report, timed

cap, cache, *arguments = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_DATA, (int(cap), int(cap)))
os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
os.environ.update(XDG_CACHE_HOME=cache, JAX_ENABLE_COMPILATION_CACHE="true")
sys.argv[1:] = arguments
with timed("seconds"):
    from jaxmta.cli import main

    try:
        main()
    except SystemExit as end:
        if end.code:
            raise
report()
