"""How long ESMM takes to score one row and 10,000, and how often a new batch size compiles.

The model is the paper's network on 20 fields, a number and a list, fitted for an epoch on 131,072 rows. A fresh
process loads it and scores in three ways: `jax.jit` of the bare module and a `Scorer`, both on index arrays, and
`esmm.predict` on a frame. Cold is the first call at that size, and warm the median of later ones. Then each scores
about 100 other sizes up to 10,000; the bare module would compile for every one, so it is left out. The gap
is the largest between a way's pCTCVR and that of `esmm.predict`.
"""

import tempfile
from pathlib import Path

import jaxmta
from benchmarks import harness
from benchmarks.esmm import field_sizes
from jaxmta import esmm, simulate

WAYS = ("module", "scorer", "predict")


def main(arguments=None):
    options = harness.parser(__doc__).parse_args(arguments)
    fields, rows, batch = (
        (field_sizes(500, count=10), 12_000, 10) if options.tiny else (field_sizes(2_000_000), 2**17, 10_000)
    )
    table = simulate.impressions(rows + batch, fields=fields).table
    columns = {"categorical": list(fields), "numeric": "price", "lists": () if options.tiny else "interests"}
    log = esmm.read(table[:rows], click="click", conversion="conversion", **columns)
    fit = esmm.fit(log, epochs=1, min_count=1, network=esmm.Network(linear=False))
    with tempfile.TemporaryDirectory() as name:
        jaxmta.save(fit, Path(name, "fit"))
        jaxmta.save(esmm.scorer(fit), Path(name, "scorer"))
        table[rows:].write_parquet(Path(name, "rows.parquet"))
        run = harness.measure("esmm_scoring", name, repeats=options.repeats)
    lines = [
        {"way": way}
        | {
            f"{size:,} {kind} ms": 1000 * run[f"{way} {size} {kind}"]
            for size in (1, batch)
            for kind in ("cold", "warm")
        }
        | {"more programs for other sizes": run.get(f"{way} programs"), "gap": run[f"{way} gap"]}
        for way in WAYS
    ]
    costs = f"import {run['import']:.1f} s, peak {run['peak_mb']:,.0f} MB"
    harness.show(f"Scoring 1 and {batch:,} rows with {fit.encoder.size:,} embeddings ({costs})", lines)


if __name__ == "__main__":
    main()
