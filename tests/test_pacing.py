import types

from jaxmta import pacing


def test_runs_cover_every_step_and_shrink_when_steps_get_slow(monkeypatch):
    clock = types.SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(pacing, "time", clock)
    spans = []
    for span in pacing.Pace().spans(3, 400):
        spans.append(span)
        clock.now += len(span) * (1e-5 if span.start < 200 else 0.03)
    assert [step for span in spans for step in span] == list(range(3, 400))
    assert [len(span) for span in spans[:9]] == [1, 4, 16, 64, 100, 100, 100, 6, 6]
