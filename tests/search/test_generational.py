import jax
import numpy as np
import pytest

from jaxsr.engine.engine import Engine
from jaxsr.search import generational
from jaxsr.search.generational import Evolution, Terminals, as_trees, ranks
from jaxsr.trees.operators import VOCABULARY
from jaxsr.trees.tensors import from_postfix, to_postfix

OPERATORS = tuple(VOCABULARY[name] for name in ("add", "sub", "mul", "pdiv", "square"))
SETTINGS = Evolution(Engine(OPERATORS, "branching"), max_size=30, population=60, max_depth=5)
X = np.random.default_rng(0).uniform(0.5, 2, (4, 32)).astype(np.float32)
Y = np.sin(3 * X[0]) * X[1] + X[2]
SIZES = np.array([1, 1, 3, 1], np.int32)
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "pdiv": np.divide}


@pytest.fixture(scope="module")
def history():
    terminals = Terminals(X, SIZES, np.int32(3))
    states = [generational.init(SETTINGS, jax.random.key(0), terminals, Y, np.ones(32, "f4"))]
    for _ in range(15):
        states.append(generational.step(SETTINGS, states[-1], 1))
    return states


def formulas(genomes):
    trees = as_trees(jax.device_get(genomes))
    return [to_postfix(trees.take(k), OPERATORS) for k in range(len(trees.length))]


def read(formula):
    """The values, the level of each node, and the printed size."""
    stack = []
    for token in formula:
        if token == "square":
            values, levels, size = stack.pop()
            stack.append((values**2, [*(k + 1 for k in levels), 1], size + 2))
        elif token in BINARY:
            (b, right, m), (a, left, n) = stack.pop(), stack.pop()
            with np.errstate(all="ignore"):
                values = np.where((token == "pdiv") & (b == 0), 0, BINARY[token](a, b))
            stack.append((values, [*(k + 1 for k in left + right), 1], m + n + 1))
        else:
            assert token in (0, 1, 2)
            stack.append((X[token].astype(float), [1], SIZES[token]))
    (result,) = stack
    return result


def test_every_tree_is_well_formed_and_within_the_limits(history):
    for state in history:
        trees = formulas(state.genomes)
        assert len(trees) == 60
        assert (from_postfix(trees, OPERATORS, SETTINGS.nodes).code == state.genomes.code).all()
        for tree, stored in zip(trees, np.asarray(state.genomes.level), strict=True):
            _, levels, size = read(tree)
            assert stored[: len(tree)].tolist() == levels
            assert max(levels) <= 5 and size <= 30
    assert {max(read(tree)[1]) for tree in formulas(history[0].genomes)} == {1, 2, 3, 4, 5}


def test_the_elite_survives_and_the_population_improves(history):
    best = np.array([state.loss.min() for state in history])
    assert np.all(best[1:] <= best[:-1] * (1 + 1e-4))
    assert best[-1] < 0.9 * best[0]


def test_records_hold_the_lowest_loss_of_a_fitted_line_at_each_printed_size(history):
    records = history[-1].records
    assert records.loss.min() == min(state.loss.min() for state in history)
    for size, (tree, loss) in enumerate(zip(formulas(records.trees), records.loss, strict=True)):
        if loss < 0.9:
            values, _, printed = read(tree)
            assert printed == size
            assert loss == pytest.approx(1 - np.corrcoef(values, Y)[0, 1] ** 2, rel=1e-3)


def test_many_generations_in_one_call_equal_as_many_calls(history):
    state = generational.step(SETTINGS, history[0], 15)
    assert (state.genomes.code == history[-1].genomes.code).all()


def test_length_only_breaks_ties():
    loss = np.array([0.5, 0.5, 0.499, np.inf, 0.5000001], np.float32)
    assert np.argsort(ranks(loss, np.array([9, 5, 120, 1, 3], np.int32))).tolist() == [
        2,
        4,
        1,
        0,
        3,
    ]
