import signal

import pytest

from fastnet.kernels.engine import Engine


@pytest.fixture
def steps_taken(monkeypatch):
    """A list with the number of updates in each call of the kernels."""
    counts, train = [], Engine.train

    def counting(engine, runs, *others):
        before = runs.records["step"].sum()
        train(engine, runs, *others)
        if engine.layout.activations:  # the linear model that stands beside them has none
            counts.append(int(runs.records["step"].sum() - before))

    monkeypatch.setattr(Engine, "train", counting)
    return counts


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
