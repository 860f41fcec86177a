"""Meridian with its default priors and automatic knots. Arguments: the markets' files."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from meridian.analysis.analyzer import Analyzer
from meridian.data.data_frame_input_data_builder import DataFrameInputDataBuilder
from meridian.model import model, spec
from stopwatch import report

for path in map(Path, sys.argv[1:]):
    table = pd.read_csv(path).rename(columns={"week": "time"})
    controls = [name for name in table if name.startswith("control")]
    channels = [name for name in table if name not in ("time", "sales", *controls)]
    builder = DataFrameInputDataBuilder(kpi_type="revenue").with_kpi(table, kpi_col="sales")
    builder = builder.with_controls(table, control_cols=controls)
    builder = builder.with_media(table, media_cols=channels, media_spend_cols=channels, media_channels=channels)
    fit = model.Meridian(builder.build(), spec.ModelSpec(max_lag=7, enable_aks=True))
    fit.sample_posterior(n_chains=4, n_adapt=500, n_burnin=0, n_keep=500, seed=0)
    analyzer = Analyzer(model_context=fit.model_context, inference_data=fit.inference_data)
    parts = np.asarray(analyzer.incremental_outcome(selected_times=list(table["time"][7:])))
    found = list(fit.input_data.media_channel.values)
    np.save(path.with_suffix(".meridian.npy"), parts[..., [found.index(name) for name in channels]])
report()
