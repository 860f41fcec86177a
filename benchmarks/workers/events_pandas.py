"""From a Parquet log to Markov credit, with pandas and ChannelAttribution.

Paths are joined by Arrow's list kernel, which is many times faster than `groupby(...).agg(" > ".join)`.
"""

import sys

from stopwatch import report, timed

with timed("import_s"):
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc
    from ChannelAttribution import markov_model

with timed("cold_s"):
    with timed("pandas_s"):
        log = pd.read_parquet(sys.argv[1]).sort_values(["user", "time", "converted"], ignore_index=True)
        ends = log["converted"] | (log["user"] != log["user"].shift(-1))
        touched = log["channel"].notna()
        offsets = np.append(0, touched.cumsum()[ends])
        channels = pa.chunked_array(pa.array(log["channel"][touched])).combine_chunks()
        paths = pc.binary_join(pa.LargeListArray.from_arrays(offsets, channels), pa.scalar(" > ", channels.type))
        journeys = log[ends].assign(path=pd.array(paths, dtype="str"), lost=lambda rows: ~rows["converted"])
        table = journeys.groupby("path", sort=False, as_index=False)[["converted", "lost", "revenue"]].sum()
    options = {"var_value": "revenue", "var_null": "lost", "ncore": 2, "verbose": False, "flg_pro": False}
    credit = markov_model(table, "path", "converted", **options)
report(credit=credit.sort_values("channel_name")["total_conversions"].tolist())
