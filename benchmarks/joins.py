"""How much of each model's bias its join with the delay model removes, on simulated truth.

Each `join_*.py` beside this file describes its simulation. Figures are means over its seeds, and a bias is such a
mean less the truth's.
"""

import importlib

from benchmarks import harness

PARTS = ("esmm", "attribution", "mmm")


def row(join, quantity, truth, alone, joined):
    figures = {"truth": float(truth), "alone": float(alone), "joined": float(joined)}
    removed = 1 - abs(joined - truth) / abs(alone - truth)
    return {"join": join, "quantity": quantity, **figures, "bias removed": f"{removed:.0%}"}


def main(arguments=None):
    parser = harness.parser(__doc__)
    parser.add_argument("--only", choices=PARTS, help="run one join")
    options = parser.parse_args(arguments)
    parts = (importlib.import_module(f"benchmarks.join_{name}") for name in ([options.only] if options.only else PARTS))
    harness.show("Bias alone and joined", [row(*found) for part in parts for found in part.measure(options.tiny)])


if __name__ == "__main__":
    main()
