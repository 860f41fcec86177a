"""Run the timed benchmarks on whatever accelerator JAX finds, or else on the CPU: `python -m benchmarks`.

Each runs in a process of its own, with the options given here. The first line names the hardware.
"""

import os
import subprocess
import sys

from benchmarks import harness

TIMED = ("bagging", "budget", "delay", "delay_scoring", "esmm", "esmm_scoring", "mmm", "mmm_geo")


def hardware():
    import jax

    first = jax.devices()[0]
    return (
        f"{jax.device_count()} x {first.device_kind} ({first.platform}), {os.cpu_count()} cores, JAX {jax.__version__}"
    )


def main(arguments=None):
    parser = harness.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=TIMED, default=TIMED, help="run only these")
    options = parser.parse_args(arguments)
    passed = [f"--repeats={options.repeats}", *["--tiny"] * options.tiny, *["--rivals"] * options.rivals]
    print(f"Hardware: {hardware()}", flush=True)
    failed = [
        name
        for name in options.only
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *passed]).returncode
    ]
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or one process would keep a GPU from the others
    main()
