import numpy as np
import pandas as pd
import pytest

from jaxsr import ImplicitRegressor


@pytest.fixture
def sparse_only(monkeypatch):
    """For clouds that would go on to a genetic search which has nothing to add."""
    monkeypatch.setattr("jaxsr.estimators.implicit.solver.run_genetic_stage", lambda *_: "budget")


@pytest.fixture
def fit():
    def fitted(columns, groups=None, **options):
        frame = pd.DataFrame(dict(zip("xyzuvwabcdef", columns, strict=False)))
        return ImplicitRegressor(random_state=0, **options).fit(frame, groups=groups)

    return fitted


@pytest.fixture
def angles():
    return np.random.default_rng(0).uniform(0, 2 * np.pi, 300)
