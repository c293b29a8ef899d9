import signal

import numpy as np
import pandas as pd
import pytest

from jaxsr import ImplicitRegressor, ThesisOptions, parse
from jaxsr.estimators.thesis.tidying import tidied
from jaxsr.estimators.thesis.validation import validation
from jaxsr.experiments.implicit_sets import implicit_problem
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.polish.writing import Writer

CIRCLE = implicit_problem("circle").sample().points
NAMES = ("x", "y")


def run(points=CIRCLE, operators=None, max_size=None, evaluations=None, callback=None, **options):
    model = ImplicitRegressor(
        method="thesis",
        thesis=ThesisOptions(**options),
        operators=operators,
        max_size=max_size,
        max_evaluations=evaluations,
        random_state=0,
    )
    names = NAMES if points.shape[1] == 2 else None
    model.fit(pd.DataFrame(points, columns=names), callback=callback)
    return model.front_, model.report_


def test_a_circle_is_found_and_reads_as_one():
    front, report = run()
    assert str(front.best) == "x**2 + y**2 - 1"
    assert (report.rows, report.stopped) == (500, "budget")
    assert report.evaluations > 5000
    assert [entry.loss for entry in front] == [validation(e.expression.root, CIRCLE) for e in front]


def test_the_reported_fitness_calls_replay_a_run():
    front, report = run(iterations=700, polish=False)
    again, second = run(evaluations=report.evaluations, polish=False, callback=lambda *_: None)
    assert again == front
    assert second.evaluations == report.evaluations
    assert abs(front.best(CIRCLE).mean()) < 1e-12


def test_a_perfect_fit_ends_the_search():
    x = np.linspace(0, 1, 50)
    front, report = run(
        np.column_stack([x, x + 3]), mutation="constant", tolerance=0, iterations=10**6
    )
    assert (str(front.best), report.stopped) == ("x - y + 3", "exact")


@pytest.mark.parametrize(
    "change",
    [
        {"sample_size": 8},
        {"neighbors": 20},
        {"population": 10},
        {"mutation": "inverse"},
        {"mutation_rate": 0.5},
        {"double_check": True},
        {"force_mutation": False},
        {"crossover": "arithmetic"},
        {"crossover": "geometric"},
        {"crossover": "mixed", "crossover_rate": 0.5},
        {"reject_duplicates": False},
        {"tolerance": 0.001},
        {"optimizer_steps": 1},
    ],
    ids=str,
)
def test_each_option_changes_the_search(change):
    usual = run(iterations=600, polish=False)[1]
    report = run(iterations=600, polish=False, **change)[1]
    assert report.evaluations != usual.evaluations


def test_one_child_at_a_time_tries_each_small_structure_once_and_stops():
    settings = {"batch": 1, "optimizer": "pattern-search", "optimizer_steps": 0, "fitness": "sad"}
    front, report = run(max_size=5, **settings)
    assert report.stopped == "stalled"
    assert report.evaluations == 3 + 2 * 3 * 3  # Leaves, and the sums and products of two.
    assert max(entry.size for entry in front) <= 5
    report = run(max_size=5, iterations=100, reject_duplicates=False, **settings)[1]
    assert (report.evaluations, report.stopped) == (100, "budget")


def test_other_operators_with_gradient_descent():
    x = np.linspace(-3, 3, 400)
    front, _ = run(
        np.column_stack([x, np.sin(x)]),
        ["sub", "sin"],
        optimizer="gradient-descent",
        iterations=500,
    )
    assert str(front.best) in ("y - sin(x)", "sin(x) - y")


def test_ctrl_c_returns_the_best_so_far():
    def interrupt(front, report):
        if report.evaluations:
            signal.raise_signal(signal.SIGINT)

    front, report = run(iterations=10**9, callback=interrupt)
    assert report.stopped == "interrupted"
    assert np.isfinite(front[front.chosen].loss)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_extreme_scales_and_repeated_rows(scale):
    x = scale * np.repeat(np.linspace(1, 2, 30), 20)
    assert str(run(np.column_stack([x, -x]))[0].best) == "x + y"


@pytest.mark.parametrize(
    ("bred", "expected"),
    [
        ("(0.31*x + 0.0001)*x + (y*y + 5)*0.31002", "x**2 + y**2 - 1"),
        ("y*y*(x*x + y*y - 1)", "x**2 + y**2 - 1"),
        ("(x + y)*(x + y) + -2.0*x*y + 1e-9*x*x*x", "x**2 + y**2 - 1"),
    ],
)
def test_tidying_drops_what_validation_does_not_need(bred, expected):
    root = tidied(parse(bred, names=NAMES).root, CIRCLE, Writer(["add", "sub", "mul"]))
    assert str(Expression(root, NAMES)) == expected


def test_tidying_keeps_factors_that_matter():
    points = CIRCLE * (np.arange(500)[:, None] % 2 == [0, 1])
    root = tidied(parse("3*x*y", names=NAMES).root, points, Writer(["add", "sub", "mul"]))
    assert str(Expression(root, NAMES)) == "x*y"


def test_tidying_keeps_digits_that_matter():
    points = CIRCLE * [1, 1.2345**-0.5]
    root = tidied(
        parse("x*x + 1.2345*y*y", names=NAMES).root, points, Writer(["add", "sub", "mul"])
    )
    assert str(Expression(root, NAMES)) == "x**2 + 1.2345*y**2 - 1"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fitness": "inner_product"}, "Did you mean 'inner-product'"),
        ({"optimizer": None}, "Unknown optimizer"),
        ({"population": 0}, "population must be a whole number"),
        ({"mutation_rate": 0}, "mutation_rate must be a number"),
        ({"tolerance": float("nan")}, "tolerance must be a number"),
        ({"polish": "no"}, "polish must be True or False"),
        ({"crossover": "geometric", "operators": ["add"]}, "needs the operators"),
        ({"max_size": 2}, "max_size"),
        ({"points": np.ones((50, 2))}, "Too few points"),
        ({"points": np.random.default_rng(0).random((50, 21))}, "2 to 20 columns"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        run(**arguments)
