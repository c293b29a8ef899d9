"""The public `Search`, under JAX's transformations."""

import jax
import numpy as np
import pytest
import sympy

import jaxsr
from jaxsr.search import steps

OPERATORS = ["add", "sub", "mul", "div", "sin"]
X = np.random.default_rng(0).uniform(1, 4, (200, 2))
x0, x1 = sympy.symbols("x0 x1")


def run(search, key, X, y, length=8):
    state = search.init(key, X, y)
    return jax.lax.scan(lambda state, _: search.step(state), state, length=length)


def test_float64_tables_reach_the_front_whole():
    search = jaxsr.Search(operators=OPERATORS, max_size=16, islands=2)
    big = X * [1e40, 1]
    y = 3.21e-40 * big[:, 0] * np.sin(big[:, 1])
    state, info = run(search, jax.random.key(0), big, y)
    assert np.all(np.diff(info.error) <= 0) and info.error[-1] < 1e-10
    best = search.front(state).best
    assert best.size == 6
    np.testing.assert_allclose(best(big), y, rtol=1e-12)


def test_vmap_over_tables_inside_jit():
    search = jaxsr.Search(operators=OPERATORS, max_size=16, islands=2)
    targets = np.stack([X[:, 0] / X[:, 1], X[:, 0] + np.sin(X[:, 1])])
    keys = jax.random.split(jax.random.key(0))
    states, _ = jax.jit(jax.vmap(lambda key, y: run(search, key, X, y)))(keys, targets)
    for k, law in enumerate([x0 / x1, x0 + sympy.sin(x1)]):
        assert search.front(jax.tree.map(lambda array, k=k: array[k], states)).best.sympy() == law
    with pytest.raises(ValueError, match="not a batch"):
        search.front(states)


@pytest.mark.parametrize("launcher", ["masked", pytest.param("mosaic", marks=pytest.mark.gpu)])
def test_the_whole_search_runs_on_other_launchers(launcher):
    search = jaxsr.Search(operators=OPERATORS, max_size=8, islands=2, launcher=launcher)
    state, _ = run(search, jax.random.key(0), X, X[:, 0] * np.sin(X[:, 1]), length=2)
    assert search.front(state).best.sympy() == x0 * sympy.sin(x1)


@pytest.mark.parametrize(
    ("launcher", "platform"),
    [pytest.param("mosaic", "cuda", marks=pytest.mark.kernel), ("masked", "tpu")],
)
def test_the_whole_step_lowers_for_accelerators(launcher, platform):
    search = jaxsr.Search(launcher=launcher)
    state = jax.eval_shape(lambda key: search.init(key, X, X[:, 0]), jax.random.key(0))
    traced = steps.step.trace(search.settings, state.search)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert ("mosaic_gpu" in text) == (launcher == "mosaic")


def test_the_state_keeps_its_types_in_64_bit_programs():
    search = jaxsr.Search(operators=OPERATORS, max_size=16)
    with jax.enable_x64(True):
        state = jax.eval_shape(search.init, jax.random.key(0), X, X[:, 0])
        assert jax.eval_shape(search.step, state)[0] == state


def test_bad_tables_are_refused():
    search, key = jaxsr.Search(), jax.random.key(0)
    with pytest.raises(ValueError, match="200 rows but y has 10"):
        search.init(key, X, X[:10, 0])
    with pytest.raises(ValueError, match="y has a missing value .NaN. in row 3"):
        search.init(key, X, np.where(np.arange(200) == 3, np.nan, 1))
