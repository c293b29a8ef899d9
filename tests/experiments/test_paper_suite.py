import numpy as np
import pytest
import sympy

import jaxsr
from jaxsr.experiments.monomials import similarity
from jaxsr.experiments.paper_protocol import PaperProtocol
from jaxsr.experiments.paper_tables import Trial, paper_tables, rank_sums
from jaxsr.experiments.polynomials import CELLS, PUBLISHED, Cell, polynomial
from jaxsr.experiments.sweeps.explicit_trials import PolynomialTrial

X = np.random.default_rng(0).uniform(0, 1, (100, 3))
NAMES = ["x0", "x1", "x2"]


def test_polynomials_have_one_basis_of_each_highest_order():
    assert len(CELLS) == 33 and all(len(counts) == 32 for counts in PUBLISHED.values())
    for cell in CELLS:
        problem = polynomial(cell, 7)
        degrees = sorted(map(sum, sympy.Poly(problem.truth.sympy()).monoms()))
        assert degrees == [0, *range(cell.order + 1 - cell.bases, cell.order + 1)]
    sample = problem.sample()
    assert (sample.X.shape, sample.X_test.shape) == ((3750, 25), (1250, 25))
    assert 0 <= sample.X.min() < sample.X.max() <= 1
    assert len({polynomial(CELLS[0], number).formula for number in range(30)}) == 30


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("3.0*x0*(1 + x1 + x1) - 2", 1),
        ("pdiv(x0*x0*x2 + x0*x0*x1*x2, x2*x0) + pdiv(x2, x1 - x1)", 1),
        ("pdiv(x1, pdiv(x1, x0 + x0*x1))", 1),
        ("(x0 + 0.1*x1)**2.0 - x0**2 - 0.01*x1**2 + sqrt(2)*x0", 1),
        ("x0 + x0*x1 + 1e-20*x2", 2 / 3),
        ("x0 + x0*x1 + sin(x2)", 2 / 3),
        ("x0 + x0*x1/(1 + x2)", 1 / 3),
        ("x0", 1 / 2),
        ("x0**1.0001", 0),
        ("0.5", 0),
        ("((x0 + x1 + x2 + 1)**16)**16", 0),
    ],
)
def test_similarity_compares_terms_and_not_coefficients(model, expected):
    truth = jaxsr.parse("0.7*x0 - 0.2*x0*x1 + 0.3", NAMES)
    assert similarity(truth, jaxsr.parse(model, NAMES), X) == expected


def test_rank_sums_are_one_sided():
    better = [Trial(False, 0.7 + k / 10, 0.1 + k / 10) for k in range(3)]
    worse = [Trial(False, 0.1 + k / 10, 1.0 + k) for k in range(3)]
    assert rank_sums(better, worse) == pytest.approx((1 / 20, 1 / 20))  # One order of C(6, 3).
    assert rank_sums(worse, better) == (1, 1)
    assert rank_sums([Trial(True, 1, 1e-17)] * 9, [Trial(True, 1, 1e-16)] * 9) == (1, 1)


def test_ffx_is_judged_on_its_front_and_the_default_on_its_choice(monkeypatch):
    problem = polynomial(Cell(3, 2, 2), 0)
    longer = jaxsr.parse(f"{problem.truth} + 1e-9*x2**3", NAMES)

    def fit(self, X, y):
        self.front_ = jaxsr.Front([(problem.truth, 1e-3), (longer, 1e-4)], chosen=1)
        self.report_ = None
        return self

    monkeypatch.setattr(jaxsr.SymbolicRegressor, "fit", fit)
    trial = PolynomialTrial(problem, False, seed=0, noise=0.0)
    models = PaperProtocol(method="paper-ffx"), jaxsr.SymbolicRegressor()
    ffx, default = (trial.judge(model.fit(*trial.sample[:2])) for model in models)
    assert (ffx["recovered"], default["recovered"]) == (True, False)
    assert ffx["similarity"] == default["similarity"] == 2 / 3


def test_the_hybrid_builds_a_quartic_from_pairs():
    trial = PolynomialTrial(polynomial(Cell(2, 4, 1), 0), False, seed=0, noise=0.0)
    trial.fit(model := PaperProtocol(runs=3, max_evaluations=10_000), None)
    found = trial.judge(model)
    assert found["recovered"] and found["test_rmse"] < 1e-12


def test_the_tables_set_our_counts_beside_the_papers():
    def row(method, number):
        labels = {"suite": "polynomials", "problem": f"v10-o2-b2-{number}", "setting": method}
        right = method == "paper-hybrid"
        found = {"recovered": right, "similarity": right / 2 + 0.5, "test_rmse": 0.1, "seconds": 1}
        return labels | ({"status": "finished"} | found if number else {"status": "failed"})

    printed = paper_tables([row(method, n) for method in PUBLISHED for n in range(30)])
    assert "| 10 | 2 | 2 | 0 (14) | 0 (10) | 29 (22) |" in printed and "(0.0198)" in printed
