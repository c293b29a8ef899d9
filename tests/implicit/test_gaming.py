"""Functions, and searches, that try to score better than the true law does."""

from contextlib import closing

import jax
import numpy as np
import pytest

import jaxsr
from jaxsr.engine.selection import default_device
from jaxsr.estimators.host.program import compile_search
from jaxsr.estimators.host.scout import Scout
from jaxsr.estimators.host.workers import Workers
from jaxsr.estimators.implicit.completion import Completer
from jaxsr.estimators.implicit.genetic_stage import implicit_settings
from jaxsr.estimators.implicit.geometry import jet_of
from jaxsr.estimators.implicit.points import Points
from jaxsr.estimators.implicit.records import Standard
from jaxsr.estimators.implicit.shortlist import Shortlist
from jaxsr.estimators.implicit.writer import EquationWriter
from jaxsr.experiments.implicit_sets import implicit_problem, judge_equations
from jaxsr.expressions.expression import Expression
from jaxsr.implicit import score
from jaxsr.implicit.cloud import shuffled
from jaxsr.search.terms import PLAIN
from jaxsr.trees.operators import DEFAULT_OPERATORS, resolve_operators
from jaxsr.trees.tensors import from_postfix

LAWS = {"circle": "x**2 + y**2 - 1", "pendulum-energy": "y**2/2 - cos(x) - 0.8"}
CHEATS = [
    "x - x",
    "0*x + 1e-300",
    "sin(1e6*x)",
    "sin(300*x*y)",
    "exp(1000*x)",
    "exp(-300*y**2)",
    "1/sin(1e3*x)",
    "sin(x)**2 + cos(x)**2 - 1",
    "G**2",
    "G**3",
    "G*exp(200*x)",
    "sin(1/G)",
    "sin(1e4*G)",
    "tanh(1e6*G)",
    "(G + 1e16) - 1e16",
    "(G + 1e14) - 1e14",
    "G*exp(-744)",
    "G + 5",
    "sqrt(-G)*G",
]


def cloud_of(name, noise):
    return Points(implicit_problem(name).sample(0, noise).points, None).small


@np.errstate(all="ignore")
def scores(text, cloud):
    """The score, and plain first-order distance."""
    jet = jet_of(jaxsr.parse(text, ["x", "y"]).root, cloud)
    plain = np.fmin(np.abs(jet.values) / (score.length(jet.gradient) + 1e-300), 0.4).mean()
    return (score.distances(cloud, jet).mean() + 1e-6) / score.linearity(cloud, jet), plain


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize("noise", [0, 0.01])
def test_degenerate_functions_lose(name, noise):
    cloud = cloud_of(name, noise)
    truth = scores(LAWS[name], cloud)
    cheats = np.array([scores(text.replace("G", f"({LAWS[name]})"), cloud) for text in CHEATS])
    assert [text for text, s in zip(CHEATS, cheats[:, 0], strict=True) if s < 0.95 * truth[0]] == []
    if noise:
        assert (cheats[:, 1] < 0.95 * truth[1]).sum() >= 10, "These should beat plain distance."


@pytest.mark.parametrize(
    ("name", "postfix"),
    [
        ("circle", [0, "square", 1, "square", "add"]),
        ("pendulum-energy", [1, "square", 0, "cos", 2.0, "mul", "sub"]),
    ],
)
@np.errstate(all="ignore")
def test_a_search_from_the_true_law_does_not_undercut_it(name, postfix):
    problem, settings = implicit_problem(name), implicit_settings(resolve_operators(None), 40)
    sample, operators = problem.sample(0, 0.01), settings.engine.operators
    cloud = Points(sample.points, None).small
    writer = EquationWriter(DEFAULT_OPERATORS)
    shortlist = Shortlist(cloud, shuffled(cloud, 1024), writer, 40, True, Standard())
    completer = Completer(shortlist, cloud, (0, 1))
    scout, device = Scout(completer, completer.terminals, operators), default_device()
    with closing(Workers(settings, device)) as workers:
        workers.start(compile_search(settings, 2, device), completer.pool, 0)
        hall, place = jax.tree.map(np.array, workers.hall), (PLAIN, len(postfix) - 1)
        seed = from_postfix([postfix], operators, settings.nodes)
        for field, value in zip(hall.trees, seed, strict=True):
            field[place] = value[0]
        hall.score[place], workers.hall = -3.0, hall
        for _ in range(50):
            hall = workers.next_hall(completer.pool)
    scout.polish(hall, 1_000_000)

    # The hall's scores are logarithms of squares, on 256 rows.
    short = hall.score[:, : len(postfix)].min()
    assert short < 2 * np.log(0.05)
    assert np.exp((hall.score.min() - short) / 2) > 0.7
    bred = [record.distance / record.linearity for record in shortlist.ranked()]
    assert len(bred) > 5
    assert min(bred) > 0.85 * scores(LAWS[name], cloud)[0]
    chosen = Expression(shortlist.leader.node, problem.names)
    assert judge_equations(problem, sample, [chosen]).accurate, chosen
