"""The public `Search`, under JAX's transformations."""

import math
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
import sympy

import jaxsr
from jaxsr.engine import selection
from jaxsr.engine.engine import LAUNCHERS
from jaxsr.engine.mosaic import mosaic
from jaxsr.engine.xla import masked
from jaxsr.expressions import nodes
from jaxsr.expressions.skeleton import tree_to_node
from jaxsr.search import steps

OPERATORS = ["add", "sub", "mul", "div", "sin"]
X = np.random.default_rng(0).uniform(1, 4, (200, 2))
SEARCH = jaxsr.Search(operators=OPERATORS, max_size=16, islands=4)
ERF = jaxsr.Operator("erf", jax.scipy.special.erf, sympy.erf)
FERMI = jaxsr.Operator("fermi", lambda a: 1 / (1 + jnp.exp(a)))
x0, x1 = sympy.symbols("x0 x1")


def run(search, X, y, length=4, **options):
    state, errors = search.init(jax.random.key(0), X, y, **options), []
    for _ in range(length):
        state, info = search.step(state)
        errors.append(info.error)
    return state, errors


def test_float64_tables_reach_the_front_whole():
    big = X * [1e40, 1]
    y = 3.21e-40 * big[:, 0] * np.sin(big[:, 1])
    state, errors = run(SEARCH, big, y)
    assert np.all(np.diff(errors) <= 0) and errors[-1] < 1e-10
    best = SEARCH.front(state).best
    assert best.size == 6
    np.testing.assert_allclose(best(big), y, rtol=1e-12)


def test_weights_and_a_frames_names_reach_the_front():
    y, weights = X[:, 0] / X[:, 1], np.arange(200) % 3.0
    y = y + np.random.default_rng(0).normal(size=200) * np.choose(
        np.arange(200) % 3, [9, 0.1, 0.01]
    )
    frame = pd.DataFrame(X, columns=["mass", "volume"])
    front = SEARCH.front(run(SEARCH, frame, y, sample_weight=weights)[0])
    assert front.best.used_names == ("mass", "volume")
    np.testing.assert_allclose(front.best(X), X[:, 0] / X[:, 1], rtol=0.02)
    for expression, loss in front:
        assert loss == pytest.approx(np.average((expression(X) - y) ** 2, weights=weights))


def test_vmap_over_seeds_and_padded_tables_inside_jit():
    def search(key, X, y, weights):
        state = SEARCH.init(key, X, y, weights)
        return jax.lax.scan(lambda state, _: SEARCH.step(state), state, length=4)[0]

    is_real = np.arange(200) < np.array([[200], [30]])
    tables = np.where(is_real[..., None], X, np.nan)
    targets = np.stack([X[:, 0] / X[:, 1], tables[1, :, 0] + np.sin(X[:, 1])])
    keys = jax.random.split(jax.random.key(0))
    states = jax.jit(jax.vmap(search))(keys, tables, targets, is_real)
    for k, law in enumerate([x0 / x1, x0 + sympy.sin(x1)]):
        assert SEARCH.front(jax.tree.map(lambda array, k=k: array[k], states)).best.sympy() == law
    with pytest.raises(ValueError, match="not a batch"):
        SEARCH.front(states)


def test_a_custom_operator_an_optimizer_and_constraints_work_together():
    constraints = jaxsr.Constraints(nesting={"erf": {"erf": 0}}, required=["x1"])
    search = jaxsr.Search(
        operators=["add", "mul", ERF],
        max_size=12,
        constraints=constraints,
        optimizer=optax.adam(0.05),
    )
    y = X[:, 1] * np.vectorize(math.erf)(0.37 * X[:, 0])
    state, _ = run(search, X, y, length=12)
    best = search.front(state).best
    assert best.size <= 7  # Polish does not know that erf is odd, and may keep two minus signs.
    np.testing.assert_allclose(best(X), y, rtol=1e-9)

    state, _ = run(search, X, np.vectorize(math.erf)(np.vectorize(math.erf)(X[:, 0])))
    hall, operators = jax.device_get(state.search.hall), search.settings.engine.operators
    bred = [
        tree_to_node(hall.trees.take(tuple(at)), operators)
        for at in np.argwhere(hall.score < np.inf)
    ]
    front = search.front(state)
    assert all("x1" in entry.expression.used_names for entry in front)
    for root in bred + [entry.expression.root for entry in front]:
        for node in nodes.walk(root):
            if getattr(node, "name", "") == "erf":
                assert not nodes.custom_operators(node.arguments[0])


@pytest.mark.kernel
def test_an_operator_that_the_kernel_lacks_gets_the_masked_launcher(monkeypatch):
    def lowered_for_cuda(operators, *arguments):
        jax.jit(partial(mosaic, operators)).trace(*arguments).lower(lowering_platforms=("cuda",))
        return masked(operators, *arguments)

    monkeypatch.setitem(LAUNCHERS, "mosaic", lowered_for_cuda)
    monkeypatch.setattr(selection, "kernel_works", selection.kernel_works.__wrapped__)
    gpu = SimpleNamespace(platform="gpu", device_kind="NVIDIA H100", memory_stats=dict)
    monkeypatch.setattr(selection, "default_device", lambda: gpu)
    assert jaxsr.Search(operators=["add", FERMI]).settings.engine.launcher == "mosaic"
    lacking = jaxsr.Operator("gammaln", jax.scipy.special.gammaln)
    with pytest.warns(UserWarning, match="lgamma.*portable launcher"):
        assert jaxsr.Search(operators=["add", lacking]).settings.engine.launcher == "masked"


@pytest.mark.parametrize("launcher", ["masked", pytest.param("mosaic", marks=pytest.mark.gpu)])
def test_the_whole_search_runs_on_other_launchers(launcher):
    search = jaxsr.Search(operators=["mul", FERMI], max_size=8, islands=2, launcher=launcher)
    state, _ = run(search, X, X[:, 0] / (1 + np.exp(X[:, 1])), length=2)
    assert str(search.front(state).best) == "x0*fermi(x1)"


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
    search = jaxsr.Search(operators=OPERATORS, max_size=16, optimizer=optax.lbfgs())
    with jax.enable_x64(True):
        state = jax.eval_shape(search.init, jax.random.key(0), X, X[:, 0])
        assert jax.eval_shape(search.step, state)[0] == state


def test_bad_tables_are_refused():
    search, key = jaxsr.Search(), jax.random.key(0)
    with pytest.raises(ValueError, match="200 rows but y has 10"):
        search.init(key, X, X[:10, 0])
    with pytest.raises(ValueError, match=r"y has a missing value \(NaN\) in row 3"):
        search.init(key, X, np.where(np.arange(200) == 3, np.nan, 1))
    with pytest.raises(ValueError, match="must not be negative"):
        search.init(key, X, X[:, 0], -X[:, 1])
    with pytest.raises(ValueError, match="2 columns, but there are 1 names"):
        search.init(key, X, X[:, 0], names=["a"])
    with pytest.raises(ValueError, match="required column 'z'"):
        jaxsr.Search(constraints=jaxsr.Constraints(required=["z"])).init(key, X, X[:, 0])


def test_a_traced_table_is_checked_by_front():
    state = jax.jit(SEARCH.init)(jax.random.key(0), X, np.where(np.arange(200) == 3, np.inf, 1))
    with pytest.raises(ValueError, match="y has an infinite value in row 3"):
        SEARCH.front(state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "adam"}, "must be an optax optimiser"),
        ({"optimizer": optax.adam}, "must be an optax optimiser"),
        ({"optimizer": optax.scale_by_adam()}, "downhill"),
        ({"optimizer": optax.sgd(np.nan)}, "downhill"),
        ({"optimizer": optax.lookahead(optax.sgd(0.1), 5, 0.5)}, "cannot fit a vector"),
        ({"devices": 2}, "list such as jax.devices"),
        ({"devices": jax.devices()[:1] * 2}, "must differ"),
        ({"constraints": {"max_depth": 3}}, "must be a jaxsr.Constraints"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jaxsr.Search(**options)


def test_a_search_can_run_inside_the_users_shard_map():
    def search(keys):
        return SEARCH.step(SEARCH.init(keys[0], X, X[:, 0]))[1].error[None]

    mesh, spec = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("seeds",)), jax.P("seeds")
    mapped = jax.shard_map(search, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    assert jax.eval_shape(mapped, jax.random.split(jax.random.key(0), 1)).shape == (1,)
