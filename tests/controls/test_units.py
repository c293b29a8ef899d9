"""Consistency is checked here by evaluating formulas on pint's quantities."""

import numpy as np
import pint
import pytest

import jaxsr
from jaxsr.expressions import nodes
from jaxsr.expressions.groups import reduction

REGISTRY = pint.get_application_registry()
rng = np.random.default_rng(0)
X = rng.uniform(1, 3, (400, 3))
A, B, C = X.T


def with_pint(units, expression):
    formula, constants = units.constants(expression)
    columns = [REGISTRY.Quantity(x, unit) for x, unit in zip(X.T, units.X, strict=True)]

    def value(node):
        if isinstance(node, nodes.Variable):
            return [*columns, *constants.values()][node.column]
        if isinstance(node, nodes.Number):
            return REGISTRY.Quantity(node.value)
        first, *others = arguments = [value(argument) for argument in node.arguments]
        if node.name == "pow" and np.ndim(others[0].m) == 0:
            return first ** others[0].m_as("")
        if node.name not in ("add", "sub", "mul", "div", "neg", "sqrt", "square", "abs"):
            return REGISTRY.Quantity(nodes.apply(node, [pure(a) for a in arguments], np))
        if node.name in ("add", "sub"):
            arguments[1] = pure(arguments[1] / first.u) * first.u
        return nodes.apply(node, arguments, np)

    return pure(value(formula.root) / REGISTRY.Unit(units.y))


def pure(quantity):
    """Fitted exponents leave units such as m**1e-9."""
    quantity = quantity.to_base_units()
    assert all(abs(power) < 1e-6 for power in quantity.dimensionality.values()), quantity.u
    return quantity.m


def fit(y, units):
    return jaxsr.SymbolicRegressor(units=units, max_evaluations=120_000, random_state=0).fit(X, y)


def test_a_constant_gets_its_units(tmp_path):
    model = fit(6.674e-11 * A * B / C**2, jaxsr.Units(["kg", "kg", "m"], "N"))
    jaxsr.save(model, tmp_path / "model.json")
    formula, constants = jaxsr.load(tmp_path / "model.json").constants_with_units()
    assert str(formula) == "c0*x0*x1/x2**2"
    assert constants["c0"].m_as("m**3/kg/s**2") == pytest.approx(6.674e-11)


@pytest.mark.parametrize("is_strict", [False, True])
def test_every_formula_is_consistent(is_strict):
    law = A * np.sqrt(1 + (B / C) ** 2)
    units = jaxsr.Units(["kg", "m/s", "m/s"], "kg", dimensionless_constants=is_strict)
    model = fit(law * (1 + 0.03 * rng.normal(size=400)), units)
    assert model.score(X, law) > 0.998
    assert len(model.front_) > 1
    for expression, _ in model.front_:
        np.testing.assert_allclose(with_pint(units, expression), expression(X), rtol=1e-6)
        if is_strict:
            assert all(c.dimensionless for c in units.constants(expression)[1].values())


@pytest.mark.parametrize(
    "text",
    ["x0 + sin(x1)", "2*x0/x1", "x0*x2/(1 + x1)", "1.5*x0**1.37 - exp(-x1/2)", "x2**x1", "3"],
)
def test_any_formula_can_be_mended_with_constants(text):
    units, expression = jaxsr.Units(["km", "s", "m/s"], "m"), jaxsr.parse(text, ["x0", "x1", "x2"])
    np.testing.assert_allclose(with_pint(units, expression), expression(X), rtol=1e-6)


def test_groups_have_no_units_and_scales_have_the_targets():
    given = ["kg/m**3", "m/s", "m", "Pa*s", "m"]
    found = reduction(jaxsr.Units(given, "N").dimensions("abcde"))
    columns = [REGISTRY.Quantity(2.0, unit) for unit in given]
    assert len(found.groups) >= 2
    assert all(nodes.evaluate(group, columns, np).dimensionless for group in found.groups)
    assert found.scales
    assert all(nodes.evaluate(scale, columns, np).check("[force]") for scale in found.scales)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["kg", "kg", "furlongs per"], "N"), "Cannot read the unit"),
        ((["kg", "kg", "9**9**9**9"], "N"), "is not a unit"),
        ((["kg", "kg", "m**9**9**9"], "N"), "is not a unit"),
        ((["kg", "kg"], "N"), "2 units for 3 columns"),
        (({"x0": "kg", "x1": "m"}, "N"), r"lacks the columns \['x2'\]"),
        ((["kg", "kg", "m"], "N", True), "No product of the columns"),
        ((["kg", "kg", "m"],), "needs y"),
    ],
)
def test_bad_units_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(A, jaxsr.Units(*arguments))


@pytest.mark.parametrize("law", ["x0/sqrt(1 - (x1/x2)**2)", "x0*exp(-x2/x1)", "x0*x1/(x1 + x2)"])
def test_with_one_group_a_short_law_is_found_under_heavy_noise(law):
    rng = np.random.default_rng(0)
    X, truth = rng.uniform([1, 1, 2.5], [5, 2, 5], (8000, 3)), jaxsr.parse(law)
    y = truth(X) + 0.05 * truth(X).mean() * rng.normal(size=8000)
    model = jaxsr.SymbolicRegressor(units=jaxsr.Units(["J", "m", "m"], "J"), max_evaluations=1)
    np.testing.assert_allclose(model.set_params(random_state=0).fit(X, y).predict(X), truth(X))
