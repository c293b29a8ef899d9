"""Every operator on every launcher, against NumPy's values and JAX's own derivatives."""

import contextlib
import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsr.engine import engine as engine_module
from jaxsr.engine import selection
from jaxsr.engine.engine import Engine
from jaxsr.engine.maths import CpuMaths, KernelMaths
from jaxsr.trees.operators import OPERATORS, resolve_operators
from jaxsr.trees.tensors import from_postfix, to_postfix

ALL = resolve_operators(OPERATORS)
NAMES_IN_NUMPY = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "pow": "power",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "min": "minimum",
    "max": "maximum",
}
LAUNCHERS = [
    "branching",
    "masked",
    pytest.param("simulated", marks=pytest.mark.kernel),
    pytest.param("mosaic", marks=pytest.mark.gpu),
]
X = np.random.default_rng(0).uniform(-1.5, 1.5, (2, 100)).astype(np.float32)


def reference(formula, constants, X, xp):
    stack, constants = [], iter(constants)
    for token in formula:
        if isinstance(token, str):
            arguments = [stack.pop() for _ in range(OPERATORS[token].arity)][::-1]
            stack.append(getattr(xp, NAMES_IN_NUMPY.get(token, token))(*arguments))
        else:
            stack.append(X[token] if isinstance(token, int) else next(constants) + 0 * X[0])
    return stack.pop()


def constants_of(formula):
    return np.array([token for token in formula if isinstance(token, float)], np.float32)


def random_formula(rng, size):
    if size == 1:
        return [float(rng.uniform(0.5, 2))] if rng.random() < 0.3 else [int(rng.integers(2))]
    if size == 2 or rng.random() < 0.3:
        return [*random_formula(rng, size - 1), str(rng.choice(["sin", "tanh", "square"]))]
    first = int(rng.integers(1, size - 1))
    arguments = random_formula(rng, first) + random_formula(rng, size - 1 - first)
    return [*arguments, str(rng.choice(["add", "sub", "mul"]))]


def applied_to_lines(name):
    lines = [[0.9, 0, "mul"], [1, 0.3, "add"]]
    return [token for line in lines[: OPERATORS[name].arity] for token in line] + [name]


FORMULAS = {name: applied_to_lines(name) for name in OPERATORS} | {
    "variable": [1],
    "constant": [2.5],
    "odd power": [0, 3.0, "pow"],
    **{f"random {n}": random_formula(np.random.default_rng(n), n) for n in (7, 12, 15, 16)},
}


@contextlib.contextmanager
def engine_for(launcher, operators=ALL):
    if launcher != "simulated":
        yield Engine(operators, launcher)
        return
    from jax._src.pallas.mosaic_gpu.interpret import params as simulator

    with simulator.force_gpu_interpret_mode():
        yield Engine(operators, "mosaic")


def everything(engine, trees, X):
    by_constants = engine.slopes(trees, engine.route_to_constants(trees, 8), X)
    return engine.values(trees, X), *by_constants, engine.input_slopes(trees, X)[1]


@functools.cache
def launched(launcher):
    with engine_for(launcher) as engine:
        trees = from_postfix(list(FORMULAS.values()), ALL, 16)
        return jax.device_get(jax.jit(everything, static_argnums=0)(engine, trees, X))


@functools.cache
def expected(name):
    formula = FORMULAS[name]
    constants = constants_of(formula)
    with np.errstate(all="ignore"):
        values = reference(formula, constants.astype(float), X.astype(float), np)

    def on_row(constants, row):
        return reference(formula, constants, row, jnp)

    return values, *jax.jit(jax.vmap(jax.jacfwd(on_row, (0, 1)), (None, 1), 1))(constants, X)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_values_and_derivatives(launcher):
    for t, name in enumerate(FORMULAS):
        alone, values, by_constants, by_inputs = (rows[t] for rows in launched(launcher))
        true_values, true_by_constants, true_by_inputs = expected(name)
        close = functools.partial(np.testing.assert_allclose, rtol=5e-4, atol=1e-5, err_msg=name)
        close(alone, true_values)
        close(values, true_values)
        defined = np.isfinite(true_by_constants).all(0) & np.isfinite(true_values)
        assert defined.sum() > 20
        count = len(true_by_constants)
        close(by_constants[:count, defined], true_by_constants[:, defined])
        close(by_constants[count:], 0)
        close(by_inputs[:, defined], true_by_inputs[:, defined])


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_vmap_over_tables_equals_a_loop(launcher):
    formula = FORMULAS["random 7"]
    tables = np.stack([X, 0.5 * X])
    with engine_for(launcher) as engine:
        trees = from_postfix([formula, [1]], ALL, 8)
        found = jax.jit(jax.vmap(lambda X: engine.values(trees, X)))(tables)
        for table, rows in zip(tables, found, strict=True):
            truth = [reference(formula, constants_of(formula), table, np), table[1]]
            np.testing.assert_allclose(rows, truth, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("launcher", ["branching", "masked"])
def test_vmap_over_trees_inside_vmap_over_tables(launcher):
    """The inner map shares its table, and must not copy it."""
    formulas = [[[0, 1, "sub"], [1]], [[2.0, 0, "mul"], [0, "square"]]]
    trees = jax.tree.map(lambda *a: jnp.stack(a), *(from_postfix(f, ALL, 8) for f in formulas))
    tables = np.stack([np.resize(X, (5000, 100)), np.resize(2 * X, (5000, 100))])
    inner = jax.vmap(Engine(ALL, launcher).values, (0, None))
    code = jax.jit(jax.vmap(inner, (None, 0))).lower(trees, tables).compile()
    truth = [[[a - b, b], [2 * a, a * a]] for a, b in tables[:, :2]]
    np.testing.assert_allclose(code(trees, tables), truth, rtol=1e-6)
    assert code.memory_analysis().temp_size_in_bytes < tables.nbytes


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_deepest_stack_and_more_constants_than_are_wanted(launcher):
    operators = resolve_operators(["sub", "mul", "square"])
    trees = from_postfix([[1.5, 2.0, 3.0, 5.0, "mul", "sub", "mul", "square"]], operators, 8)
    with engine_for(launcher, operators) as engine:
        route = jax.jit(engine.route_to_constants, static_argnums=1)(trees, 2)
        values, slopes = (
            jax.jit(engine.values)(trees, X),
            jax.jit(engine.slopes)(trees, route, X)[1],
        )
    np.testing.assert_allclose(values, np.full((1, 100), (1.5 * 13) ** 2))
    np.testing.assert_allclose(slopes[0, :, 0], [2 * 1.5 * 13**2, -2 * 1.5**2 * 13])


@pytest.mark.parametrize("launcher", ["branching", pytest.param("mosaic", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("count", "rows"), [(70_001, 8), (2, 300_000)])
def test_launches_too_large_for_one_thread_or_one_axis_of_a_grid(launcher, count, rows):
    operators, x = resolve_operators(["mul", "sin"]), np.linspace(0, 1, rows, dtype=np.float32)
    c = np.linspace(1, 2, count, dtype=np.float32)[:, None]
    trees = from_postfix([[1.0, 0, "mul", "sin"]], operators, 8).take(np.zeros(count, int))
    engine, trees = Engine(operators, launcher), trees._replace(value=trees.value * c)
    run = jax.jit(lambda t, X: engine.slopes(t, engine.route_to_constants(t, 1), X))
    values, slopes = run(trees, x[None])
    np.testing.assert_allclose(values, np.sin(c * x), atol=1e-6)
    np.testing.assert_allclose(slopes[:, 0], x * np.cos(c * x), atol=1e-6)


@pytest.mark.parametrize("rows", [0, 1])
def test_one_constant_tree_whose_derivatives_go_unused(rows):
    engine = Engine(resolve_operators(["add"]), "branching")
    trees, table = from_postfix([[2.5]], engine.operators, 8), X[:1, :rows]
    run = jax.jit(lambda: engine.slopes(trees, engine.route_to_constants(trees, 1), table)[0])
    assert run().tolist() == [[2.5] * rows]


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="reads a CPU's code")
def test_the_cpu_launcher_is_one_native_function():
    trees = from_postfix([[0]], ALL, 8).take(np.zeros(2048, int))
    text = jax.jit(Engine(ALL, "branching").values).lower(trees, X).compile().as_text()
    called, entry = text.split("\nENTRY")
    assert "xla_cpu_small_call" in entry and " while(" not in entry
    assert "outer_dimension_partitions" not in called  # XLA would then not do as it is asked.


@pytest.mark.parametrize("launcher", ["branching", "masked", "mosaic"])
def test_input_slopes_are_differentiable_by_constants(launcher):
    formula = [0.7, 0, "mul", "sin", 1, 1.3, "mul", "exp", "mul"]
    engine, trees = Engine(ALL, launcher), from_postfix([formula], ALL, 16)

    def by_engine(constants):
        value = trees.value.at[0, np.array([0, 5])].set(constants)
        return (engine.input_slopes(trees._replace(value=value), X)[1] ** 2).sum()

    def by_autodiff(constants):
        return (jax.grad(lambda X: reference(formula, constants, X, jnp).sum())(X) ** 2).sum()

    constants = constants_of(formula)
    found = jax.jit(jax.grad(by_engine))(constants)
    np.testing.assert_allclose(found, jax.grad(by_autodiff)(constants), rtol=1e-4)


@pytest.mark.parametrize("name", ["tan", "arctan", "arcsin", "arccos"])
def test_composed_functions_hold_over_their_whole_range(name):
    sizes = np.r_[0, np.geomspace(1e-8, 1e8, 400), 1, 1 - np.geomspace(1e-7, 0.5, 50)]
    points = np.r_[sizes, -sizes].astype(np.float32)
    with np.errstate(invalid="ignore"):
        truth = getattr(np, name)(points.astype(float))
    np.testing.assert_allclose(getattr(KernelMaths(), name)(points), truth, rtol=2e-6)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_the_cpu_sine_is_as_good_as_float32_allows(name):
    sizes = np.r_[0, np.geomspace(1e-30, 1e38, 4000), np.arange(1, 2000) * np.pi / 2]
    points = np.r_[sizes, -sizes, np.inf, np.nan].astype(np.float32)
    found = np.asarray(jax.jit(getattr(CpuMaths(), name))(points))
    assert np.isnan(found[-2:]).all() and (np.abs(found[:-2]) <= 1).all()
    with np.errstate(invalid="ignore"):
        truth = getattr(np, name)(points.astype(float))
    near, far = np.abs(points) < 1e4, np.isfinite(points) & (np.abs(points) >= 1e4)
    np.testing.assert_allclose(found[near], truth[near], rtol=4e-7, atol=1e-9)
    assert (np.abs(found - truth)[far] <= np.spacing(np.abs(points[far]))).all()


def test_power_follows_numpy_at_zero_and_below():
    base, exponent = np.meshgrid(np.float32([-2, 0, 0.5, np.nan]), np.float32([-3, 0.5, 2, 3]))
    with np.errstate(all="ignore"):
        truth = base**exponent
    np.testing.assert_allclose(KernelMaths().power(base, exponent), truth, rtol=1e-6)


@pytest.mark.parametrize(
    ("launcher", "platform"),
    [pytest.param("mosaic", "cuda", marks=pytest.mark.kernel), ("masked", "tpu")],
)
def test_accelerator_code_lowers(launcher, platform):
    trees = from_postfix(list(FORMULAS.values()), ALL, 16)
    traced = jax.jit(everything, static_argnums=0).trace(Engine(ALL, launcher), trees, X)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert ("mosaic_gpu" in text) == (launcher == "mosaic")


@pytest.mark.kernel
@pytest.mark.parametrize("is_64_bit", [False, True])
def test_the_longest_trees_fit_the_shared_memory_of_a_consumer_card(monkeypatch, is_64_bit):
    """Mosaic refuses, as it lowers, a kernel that needs more than the first device has."""
    operators = resolve_operators(["mul", "pow", "asin"])
    trees, table = from_postfix([[0]], operators, 120), np.ones((1, 256), np.float32)

    def lower(shared_memory):
        card = SimpleNamespace(shared_memory_per_block_optin=shared_memory)
        monkeypatch.setattr(jax, "local_devices", lambda: [card])
        run = jax.jit(lambda *arguments: everything(Engine(operators, "mosaic"), *arguments))
        with jax.enable_x64(is_64_bit):
            run.trace(trees, table).lower(lowering_platforms=("cuda",))

    lower(99 * 1024)
    with pytest.raises(ValueError, match="shared memory"):
        lower(48 * 1024)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the kernel has to fail")
def test_a_kernel_that_cannot_run_is_reported():
    with pytest.warns(UserWarning, match="portable launcher"):
        assert not selection.kernel_works.__wrapped__(resolve_operators(["add"]))


@pytest.mark.kernel
def test_a_working_kernel_passes_its_check():
    with engine_for("simulated"):
        assert selection.kernel_works.__wrapped__(resolve_operators(["mul", "sin"]))


def test_the_launcher_can_be_chosen_inside_jit(monkeypatch):
    def choose():
        assert selection.default_device() == jax.devices()[0]
        assert selection.kernel_works.__wrapped__(resolve_operators(["add"]))

    monkeypatch.setitem(engine_module.LAUNCHERS, "mosaic", engine_module.masked)
    jax.jit(choose)()


@pytest.mark.gpu
def test_a_gpu_gets_the_kernel():
    assert selection.choose_engine(ALL).launcher == "mosaic"


def test_postfix_lists_survive_the_tensors():
    formulas = [[0.5, 1, "mul", "sin"], [3]]
    trees = from_postfix(formulas, ALL, 8)
    assert [to_postfix(trees.take(t), ALL) for t in range(2)] == formulas
