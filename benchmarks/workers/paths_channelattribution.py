"""From a path table in pandas to credit, with ChannelAttribution. It compiles nothing, so it has no warm run."""

import sys

from stopwatch import report, timed

with timed("import_s"):
    import pandas as pd
    from ChannelAttribution import heuristic_models, markov_model

frame, task = pd.read_parquet(sys.argv[1]), sys.argv[2]
shared = {"var_path": "path", "var_conv": "total_conversions", "var_value": "total_conversion_value", "flg_pro": False}
with timed("cold_s"):
    if task == "rules":
        table = heuristic_models(frame, **shared)
    else:
        table = markov_model(frame, **shared, var_null="total_null", order=int(task[-1]), ncore=2, verbose=False)
table = table.sort_values("channel_name")
report(credit=[table[name].tolist() for name in table if name.endswith("conversions")])
