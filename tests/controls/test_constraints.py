"""Limits are checked here on the printed text, by Python's own parser."""

import ast

import jax
import numpy as np
import pytest

import jaxsr
from jaxsr.expressions.nodes import Number, Variable
from jaxsr.expressions.skeleton import join
from jaxsr.trees.operators import resolve_operators
from jaxsr.trees.rules import obeys
from jaxsr.trees.tensors import from_postfix

X = np.random.default_rng(0).uniform(0.5, 3, (300, 3))
Y = 1.7 * np.sin(2.3 * np.sin(X[:, 0]) + 0.4) * np.exp(-0.43 * X[:, 1])


def arguments(node):
    if isinstance(node, ast.UnaryOp):
        return [] if isinstance(node.operand, ast.Constant) else [node.operand]
    return [node.left, node.right] if isinstance(node, ast.BinOp) else getattr(node, "args", [])


def name(node):
    return node.func.id if isinstance(node, ast.Call) else ""


def stacked(node, counts):
    return counts(node) + max((stacked(a, counts) for a in arguments(node)), default=0)


def cost(node):
    return {"exp": 6}.get(name(node), 1) + sum(map(cost, arguments(node)))


def test_every_formula_obeys_all_constraints_at_once():
    constraints = jaxsr.Constraints(
        max_depth=6, max_constants=3, nesting={"sin": {"sin": 0}}, costs={"exp": 6}, required=["x1"]
    )
    model = jaxsr.SymbolicRegressor(
        constraints=constraints, max_size=20, max_evaluations=300_000, random_state=0
    ).fit(X, Y)
    assert len(model.front_) > 2
    assert model.score(X, Y) > 0.85
    for expression, _ in model.front_:
        tree = ast.parse(str(expression), mode="eval").body
        assert stacked(tree, lambda _: 1) <= 6
        assert stacked(tree, lambda node: name(node) == "sin") <= 1
        assert cost(tree) <= 20
        assert len(jax.tree.leaves(expression)) <= 3
        assert "x1" in expression.used_names


@pytest.mark.parametrize(
    "constraints",
    [
        jaxsr.Constraints(max_depth=4),
        jaxsr.Constraints(max_constants=1),
        jaxsr.Constraints(nesting={"sin": {"sin": 0, "mul": 1}, "add": {"exp": 1}}),
        jaxsr.Constraints(costs={"exp": 4, "constant": 2.5, "add": 0}),
    ],
)
def test_the_search_and_the_polish_judge_trees_alike(constraints):
    rng, operators = np.random.default_rng(0), resolve_operators(["add", "mul", "sin", "exp"])

    def tokens(depth):
        if depth == 0 or rng.random() < 0.2:
            return [1.5] if rng.random() < 0.4 else [0]
        operator = operators[rng.integers(4)]
        return [t for _ in range(operator.arity) for t in tokens(depth - 1)] + [operator.name]

    formulas = [tokens(4) for _ in range(200)]
    found = obeys(constraints.rules(), operators, 12, from_postfix(formulas, operators, 32))
    leaves = {0: Variable(0), 1.5: Number(1.5)}
    roots = [join([leaves.get(token, token) for token in formula], ()) for formula in formulas]
    expected = [
        not constraints.excess(root) and (not constraints.costs or constraints.cost(root) <= 12)
        for root in roots
    ]
    assert found.tolist() == expected
    assert 20 < sum(expected) < 180


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_depth": 0}, "max_depth must be a whole number"),
        ({"nesting": {"sin": 0}}, "nesting must be like"),
        ({"nesting": {"sine": {"sin": 0}}}, "Did you mean 'sin'"),
        ({"costs": {"sin": -1}}, "cost of sin"),
        ({"required": "x0"}, "list of column names"),
        ({"required": ["x7"]}, "Unknown required column 'x7'"),
        ({"required": ["x0", "x1", "x2"], "max_depth": 2}, "max_depth of 3"),
    ],
)
def test_bad_constraints_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jaxsr.SymbolicRegressor(constraints=jaxsr.Constraints(**options)).fit(X, Y)


def test_a_method_without_controls_says_so():
    with pytest.raises(ValueError, match="takes no constraints"):
        jaxsr.SymbolicRegressor(method="ffx", constraints=jaxsr.Constraints()).fit(X, Y)


def test_a_required_column_appears_though_it_explains_nothing():
    constraints = jaxsr.Constraints(required=["x2"])
    model = jaxsr.SymbolicRegressor(constraints=constraints, max_evaluations=50_000, random_state=0)
    assert model.fit(X, y := X[:, 0] * np.sin(X[:, 1])).score(X, y) > 0.9999
    assert all("x2" in entry.expression.used_names for entry in model.front_)
