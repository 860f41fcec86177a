"""A plan's gain under geometric carryover and Hill curves, in NumPy alone, to judge and to rival the planner."""

import numpy as np

LAGS = 8


class HillMarket:
    """`history` is spend by [week, geo, channel]; `draws` has retention, slope, half and beta, the last two by geo."""

    def __init__(self, history, periods, draws):
        weights = draws["retention"][:, None, :] ** np.arange(LAGS)[:, None]
        weights /= weights.sum(axis=1, keepdims=True)
        usual = np.repeat(history[-52:].mean(axis=0, keepdims=True), LAGS - 1, axis=0)
        others = np.concatenate([history[1 - LAGS :], np.zeros((periods, *history.shape[1:])), usual])
        lag = np.arange(LAGS - 1, len(others))[:, None] - np.arange(len(others))
        spread = weights[:, lag.clip(0, LAGS - 1)] * ((lag >= 0) & (lag < LAGS))[..., None]
        self.reaches = spread[:, :, LAGS - 1 : LAGS - 1 + periods]  # [draw, week, period, channel]
        self.carried = np.einsum("dwsc,sgc->dwgc", spread, others)
        self.slope, self.half = draws["slope"][:, None, None], draws["half"][:, None]
        self.beta = draws["beta"][:, None]
        self.nothing = self.earned(self.carried)

    def level(self, carried):
        lifted = (carried / self.half) ** self.slope
        return lifted / (1 + lifted)

    def earned(self, carried):
        return np.sum(self.beta * self.level(carried), axis=(1, 2, 3))

    def gain(self, spend):
        """Each draw's incremental KPI for spend by [period, geo, channel], and its gradient."""
        carried = self.carried + np.einsum("dwpc,pgc->dwgc", self.reaches, spend.clip(0))
        raised = carried + 1e-12 * self.half
        level = self.level(raised)
        rise = self.beta * self.slope * level * (1 - level) / raised
        return self.earned(carried) - self.nothing, np.einsum("dwpc,dwgc->dpgc", self.reaches, rise)
