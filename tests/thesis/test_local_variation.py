from collections import Counter
from functools import partial

import jax
import numpy as np
import pytest

from jaxsr.search.steady_state import SteadyState, _admitted, init
from jaxsr.search.structures import empty_memory, remembered
from jaxsr.trees.local_variation import WAYS, Mutation, combined, mutated
from jaxsr.trees.operators import resolve_operators
from jaxsr.trees.tensors import FIRST_OPERATOR, from_postfix, to_postfix

pytestmark = pytest.mark.usefixtures("float64")

OPERATORS = resolve_operators(["add", "mul", "sin"])
COUNT = 4000
mutate = jax.jit(partial(mutated, OPERATORS, 1))

# (a + b) * sin(7.0), where a and b are columns that no mutation draws.
PARENT = ("mul", ("add", 5, 6), ("sin", 7.0))


def postfix(tree):
    if not isinstance(tree, tuple):
        return [tree]
    return [token for part in tree[1:] for token in postfix(part)] + [tree[0]]


def children(way, rate, double_check=False):
    """Each child's tokens, with "c" for a new constant, and whether it mutated."""
    parents = from_postfix([postfix(PARENT)], OPERATORS, 16).take(np.zeros(COUNT, int))
    mutation = Mutation(WAYS.index(way), rate, double_check)
    trees, changed = jax.device_get(mutate(mutation, jax.random.key(0), parents))
    formulas = [to_postfix(trees.take(t), OPERATORS) for t in range(COUNT)]
    np.testing.assert_array_equal(from_postfix(formulas, OPERATORS, 16).code, trees.code)
    named = [tuple("c" if type(t) is float and t != 7 else t for t in f) for f in formulas]
    return Counter(named), changed


def local_changes(tree):
    """What the four mutations make of the root, with their chances."""
    if not isinstance(tree, tuple):
        grown = [((name, tree, new), 1 / 12) for name in ("add", "mul") for new in (0, "c")]
        return [(0, 1 / 4), ("c", 1 / 4), (("sin", tree), 1 / 6), *grown]
    name, *parts = tree
    swapped = ({"add": "mul", "mul": "add", "sin": "sin"}[name], *parts)
    return [(swapped, 1 / 2), *((part, 1 / 2 / len(parts)) for part in parts)]


def every_drawn_node(tree, rate):
    """The chance of each outcome, with the arguments mutated before their operator."""
    options = [(tree, 1.0)]
    if isinstance(tree, tuple):
        options = [((tree[0],), 1.0)]
        for part in tree[1:]:
            inner = every_drawn_node(part, rate)
            options = [((*head, new), p * q) for head, p in options for new, q in inner]
    kept = [(option, p * (1 - rate)) for option, p in options]
    return kept + [(new, p * rate * q) for old, p in options for new, q in local_changes(old)]


def one_node(tree, pre_order):
    """For each node in turn, the outcomes of mutating it alone."""
    inner = [
        [((*tree[:k], new, *tree[k + 1 :]), p) for new, p in outcomes]
        for k in range(1, len(tree) if isinstance(tree, tuple) else 0)
        for outcomes in one_node(tree[k], pre_order)
    ]
    return [local_changes(tree), *inner] if pre_order else [*inner, local_changes(tree)]


@pytest.mark.parametrize("way", WAYS)
def test_mutations_have_the_chances_of_a_recursive_version(way):
    rate = 0.3
    if way == "constant":
        outcomes = every_drawn_node(PARENT, rate)
    else:
        turns = enumerate(one_node(PARENT, pre_order=way == "inverse"))
        outcomes = [(new, p * rate * (1 - rate) ** k) for k, node in turns for new, p in node]
        outcomes.append((PARENT, (1 - rate) ** 6))
    expected = Counter()
    for tree, chance in outcomes:
        expected[tuple(postfix(tree))] += chance * COUNT

    found, changed = children(way, rate)
    assert found.keys() <= expected.keys()
    assert all(abs(found[tree] - mean) < 4 * mean**0.5 + 3 for tree, mean in expected.items())
    assert np.mean(~changed) == pytest.approx((1 - rate) ** 6, abs=0.02)


def test_a_double_check_makes_deletions_as_rare_as_two_draws():
    for double_check, chance in ((False, 0.3 / 4), (True, 0.3 * 0.3 / 4)):
        found = children("inverse", 0.3, double_check)[0][5, 6, "add"]
        assert found / COUNT == pytest.approx(chance, rel=0.25)


def test_crossover_adds_or_multiplies_whole_parents():
    formulas = [[0, 2.5, "mul"], [1]]
    first, second = (from_postfix(f, OPERATORS, 8) for f in (formulas, formulas[::-1]))
    found = jax.jit(combined)(first, second, FIRST_OPERATOR + np.arange(2, dtype=np.int32))
    expected = from_postfix([[0, 2.5, "mul", 1, "add"], [1, 0, 2.5, "mul", "mul"]], OPERATORS, 8)
    jax.tree.map(np.testing.assert_array_equal, found, expected)


def test_the_memory_knows_structures_whatever_their_constants():
    rng, memory, seen = np.random.default_rng(0), empty_memory(), set()
    remember = jax.jit(remembered)
    for _ in range(10):
        leaves = rng.integers(-1, 9, (200, 3)).tolist()
        a, b, c = ([rng.random() if k < 0 else k for k in row] for row in zip(*leaves, strict=True))
        formulas = [[x, y, "add", z, "mul"] for x, y, z in zip(a, b, c, strict=True)]
        wanted = rng.random(200) < 0.8
        memory, is_new = remember(memory, from_postfix(formulas, OPERATORS, 8), wanted)
        for row, is_wanted, found in zip(map(tuple, leaves), wanted, is_new.tolist(), strict=True):
            assert found == (is_wanted and row not in seen)
            seen |= {row} if is_wanted else set()


def test_the_population_is_the_fittest_of_all_children_so_far():
    rng, bred = np.random.default_rng(0), []
    state, admit = (
        init(SteadyState(None, "newton", 8, 16, 8), jax.random.key(0)),
        jax.jit(_admitted),
    )
    for _ in range(12):
        fitness, valid = rng.random(8, np.float32).astype(float), rng.random(8) < 0.7
        trees = from_postfix([[own] for own in fitness.tolist()], OPERATORS, 8)
        state = admit(5, state, trees, fitness, valid)
        bred += fitness[valid].tolist()
        living = min(len(bred), 5)
        assert state.children == len(bred)
        assert sorted(state.fitness[:living].tolist()) == sorted(bred)[:living]
        np.testing.assert_array_equal(state.trees.value[:living, 0], state.fitness[:living])
