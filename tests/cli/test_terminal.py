import time

from vitriol.cli.terminal import Terminal


def test_a_frame_that_compiles_kernels_does_not_swell_the_time_left(monkeypatch):
    now, said = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    terminal = Terminal()
    monkeypatch.setattr(terminal, "say", said.append)
    terminal.begin("pour", 14, 0)
    for seconds in (2, 2, 2, 90):
        now[0] += seconds
        terminal.advance("pour")
    assert said[-1] == "pour: 4/14, 20.0 s left"
