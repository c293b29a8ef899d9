from collections import Counter

import numpy as np
import pytest
import sympy

from jaxsr.experiments import Input, Problem, load_suite, random_problem

LAWS = load_suite("laws")


def values_and_slopes(problem, X):
    """SymPy's values, and its derivatives by the logarithm of each decimal."""
    form = problem.truth.sympy()
    symbols = [sympy.Symbol(name) for name in problem.names]
    decimals = {number: sympy.Dummy() for number in form.atoms(sympy.Float)}
    general = form.xreplace(decimals)
    outputs = [general, *(d * general.diff(d) for d in decimals.values())]
    function = sympy.lambdify([*symbols, *decimals.values()], outputs, dummify=True)
    y, *slopes = np.broadcast_arrays(*function(*X.T, *map(float, decimals)))
    return y, np.transpose(slopes)


def test_a_sample_follows_its_ranges_and_formula():
    problem = Problem("p", "2.5*a/b", (Input("b", 1, 2), Input("a", 1e-9, 1e-3, log=True)))
    X, y, X_test, y_test = problem.sample()
    assert X.shape == X_test.shape == (1000, 2)
    assert np.all((X >= [1, 1e-9]) & (X <= [2, 1e-3]))
    assert np.median(np.log10(X[:, 1])) == pytest.approx(-6, abs=0.3)
    np.testing.assert_allclose(y, 2.5 * X[:, 1] / X[:, 0])
    np.testing.assert_allclose(y_test, 2.5 * X_test[:, 1] / X_test[:, 0])
    assert not set(y) & set(y_test)


def test_noise_is_seeded_scaled_by_rms_and_spares_the_test_rows():
    problem = Problem("p", "100 + x", (Input("x", 0, 1),))
    clean, noisy = problem.sample(3), problem.sample(3, noise=0.1)
    assert np.std(noisy.y - clean.y) == pytest.approx(10.05, rel=0.1)
    np.testing.assert_array_equal(noisy.X, clean.X)
    np.testing.assert_array_equal(noisy.y_test, clean.y_test)
    np.testing.assert_array_equal(noisy.y, problem.sample(3, noise=0.1).y)
    assert not np.array_equal(clean.X, problem.sample(4).X)
    with pytest.raises(ValueError, match="noise"):
        problem.sample(noise=-0.1)


def test_the_laws_are_dealt_alternately_by_name():
    assert Counter(law.discipline for law in LAWS) == dict.fromkeys(
        ["chemistry", "biology", "engineering"], 24
    )
    assert len({law.name for law in LAWS}) == 72
    ordered = [law.name for law in sorted(LAWS, key=lambda law: (law.discipline, law.name))]
    assert {law.name for law in load_suite("laws-tune")} == set(ordered[::2])
    assert {law.name for law in load_suite("laws-held-out")} == set(ordered[1::2])


@pytest.mark.parametrize("law", LAWS, ids=lambda law: law.name)
def test_a_law_is_finite_and_its_constants_can_be_told_apart(law):
    assert law.unit and all(variable.unit for variable in law.inputs)
    assert set(law.truth.used_names) == set(law.names)
    assert len(law.names) <= 6 and law.truth.size <= 30
    X, y, *_ = law.sample()
    expected, slopes = values_and_slopes(law, X)
    assert np.isfinite(y).all()
    np.testing.assert_allclose(y, expected, rtol=1e-7)
    if slopes.size:
        assert np.linalg.svd(slopes / np.sqrt(len(y)), compute_uv=False)[-1] > 1e-3 * y.std()


@pytest.mark.parametrize("seed", range(100, 112))
def test_a_random_formula_is_repeatable_and_needs_all_its_parts(seed):
    problem = random_problem(seed)
    assert problem == random_problem(seed)
    assert 7 <= problem.truth.size <= 24
    X, y, *_ = problem.sample(seed=5)
    assert np.isfinite(y).all()
    for column in range(X.shape[1]):
        shuffled = X.copy()
        shuffled[:, column] = X[::-1, column]
        assert np.std(problem.truth(shuffled) - y) > 0.01 * y.std()
    _, slopes = values_and_slopes(problem, X)
    assert np.linalg.matrix_rank(slopes, rtol=1e-7) == slopes.shape[1] > 0


def test_the_random_halves_share_no_formula():
    halves = load_suite("random-tune") + load_suite("random-held-out")
    assert len({problem.formula for problem in halves}) == 60


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "feynman.csv").write_text(
        "name,formula,variables,lows,highs,in_srbench\n"
        "kept,gamma*I/(2*pi),I gamma,1 10,2 20,1\n"
        "left_out,asin(n),n,0,1,0\n"
    )
    (tmp_path / "strogatz.csv").write_text("name,formula,variables\nflow,x/cot(y),x y\n")
    (tmp_path / "strogatz").mkdir()
    x, y = np.random.default_rng(0).uniform(0.2, 1.2, (2, 400))
    table = np.column_stack([x, y, x * np.tan(y)])
    np.savetxt(
        tmp_path / "strogatz/flow.csv", table, "%.17g", ",", header="x,y,target", comments=""
    )
    return tmp_path


def test_srbench_is_read_from_a_folder(folder):
    feynman, strogatz = load_suite("srbench", folder)
    X, y, X_test, _ = feynman.sample()
    assert (len(X), len(X_test)) == (7500, 2500)
    assert np.all((X >= [1, 10]) & (X <= [2, 20]))
    np.testing.assert_allclose(y, X[:, 0] * X[:, 1] / (2 * np.pi))

    X, y, X_test, y_test = strogatz.sample()
    assert (len(X), len(X_test), len({*y, *y_test})) == (300, 100, 400)
    np.testing.assert_allclose(strogatz.truth(X), y)

    assert [problem.name for problem in load_suite("feynman-extra", folder)] == ["left_out"]
    assert load_suite("srbench-even", folder) == [feynman]
    assert load_suite("srbench-odd", folder) == [strogatz]


def test_a_wrong_suite_or_folder_is_explained(tmp_path):
    with pytest.raises(ValueError, match="laws-tune"):
        load_suite("lows")
    with pytest.raises(ValueError, match="data folder"):
        load_suite("srbench")
    with pytest.raises(FileNotFoundError, match=r"feynman\.csv is missing"):
        load_suite("srbench", tmp_path)
