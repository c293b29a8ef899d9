"""How the tree search, the polish and FFX feed each other."""

import numpy as np
import pytest
import sympy

import jaxsr
from jaxsr.estimators.host import adviser
from jaxsr.estimators.host.terminals import Terminals
from jaxsr.expressions.nodes import Number, evaluate
from jaxsr.expressions.polish import Candidate, Polisher
from jaxsr.expressions.polish.limits import Limits
from jaxsr.search.pool import FEATURE_SLOTS, NO_COLUMN, make_pool, pooled_rows
from jaxsr.trees.operators import resolve_operators

NAMES = ["x0", "x1", "x2"]
X = np.random.default_rng(0).uniform(1, 2, (300, 3))


def node(text):
    return jaxsr.parse(text, NAMES).root


def test_many_terms_among_many_columns():
    wide = np.random.default_rng(1).uniform(0, 1, (2000, 25))
    law = jaxsr.parse("0.71*x3*x9*x17*x24 - 1.37*x1**2*x20 + 0.43*x5*x12 + 0.29")
    model = jaxsr.SymbolicRegressor(max_evaluations=60_000, random_state=0).fit(wide, law(wide))
    difference = sympy.Poly(sympy.expand(model.sympy() - law.sympy()), *law.sympy().free_symbols)
    assert max(map(abs, difference.coeffs())) < 1e-9


def test_a_look_alike_gives_up_the_quantity_inside_it():
    y = X[:, 2] / np.sqrt(1 - (X[:, 0] / (3 * X[:, 1])) ** 2)
    polisher = Polisher(X, y, None, NAMES, resolve_operators(None), Limits(40))
    polisher.add(Candidate(node("x2*cos(0.4*(x0/x1)**1.01)**-0.8"), "additive"))
    assert not polisher.exact
    assert "x0/x1" in [str(jaxsr.Expression(piece, NAMES)) for piece in polisher.pieces()]


def test_features_mean_what_the_search_sees():
    table = X * [1e24, 1e-9, 1] + [0, 0, 1.7e9]
    pooled = table[pooled_rows(300)]
    terminals = Terminals(*make_pool(table, X[:, 0]), pooled)
    earlier = terminals.pool
    terminals.recommend(map(node, ["x0/x1", "log(-x0)", "x2", "x2 + 1e9*x1"]))
    featured = [column for column in terminals.pool.featured if column != NO_COLUMN]
    assert len(featured) == 3 and featured[1] == 2
    for column in featured:
        meaning = evaluate(terminals[column], pooled.T, np)
        np.testing.assert_allclose(terminals.pool.X[column], meaning, rtol=1e-6)
    assert not earlier.X[-FEATURE_SLOTS:].any()

    for k in range(2 * FEATURE_SLOTS):
        terminals.recommend([node(f"x0 + {k}e24"), node("x0/x1")])
    assert terminals.pool.featured[0] == featured[0]


@pytest.mark.parametrize("method", ["hybrid", "gp"])
def test_evolved_pieces_are_offered_to_ffx(method, monkeypatch):
    offers, seeds, add = [], [], Polisher.add
    basis = node("x0*x1*x2")
    monkeypatch.setattr(
        adviser, "sparse_models", lambda *_, extra, **__: offers.append(extra) or [(basis,)]
    )
    monkeypatch.setattr(Polisher, "add", lambda p, c, **k: seeds.append(c) or add(p, c, **k))
    y = np.sin(3 * X[:, 0] / X[:, 1]) + 0.01 * np.random.default_rng(1).normal(size=300)
    jaxsr.SymbolicRegressor(method=method, max_evaluations=300_000, random_state=0).fit(X, y)
    assert any(node("x0/x1") in offer for offer in offers) == (method == "hybrid")
    assert (Candidate(Number(1.0), "additive", (basis,)) in seeds) == (method == "hybrid")
