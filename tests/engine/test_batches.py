"""The default number of islands, on made-up devices."""

from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from jaxsr.engine import selection
from jaxsr.estimators.batches import bytes_needed
from jaxsr.estimators.options import make_settings
from jaxsr.search import steps
from jaxsr.search.pool import make_pool
from jaxsr.trees.rules import Rules

GIB = 2**30


@pytest.fixture
def settings_on(monkeypatch):
    def settings(memory, max_size=40, **table):
        # JAX takes three quarters of a card. With some allocators it gives no figures.
        stats = memory and {"bytes_limit": 0.75 * memory}
        card = SimpleNamespace(platform="gpu", device_kind="NVIDIA", memory_stats=lambda: stats)
        monkeypatch.setattr(selection, "default_device", lambda: card)
        return make_settings(["add", "mul"], max_size, launcher="mosaic", devices=(), **table)

    return settings


def test_an_ordinary_fit_gets_a_full_batch_on_any_card(settings_on):
    for memory in (4 * GIB, 80 * GIB, None):
        assert settings_on(memory, columns=10).islands == 96


@pytest.mark.parametrize(("columns", "targets"), [(10_000, 1), (10, 8), (1000, 8), (10, 300)])
def test_a_laptop_card_gets_fewer_islands_for_large_jobs(settings_on, columns, targets):
    small, large = (settings_on(n * GIB, 120, columns=columns, targets=targets) for n in (8, 80))
    fixed, per_island = bytes_needed(small, columns, targets)
    assert small.islands < large.islands
    assert 2 * GIB < fixed + small.islands * per_island < 6 * GIB


def test_the_bound_covers_what_xla_allocates():
    settings = make_settings(["add"], 120, islands=4, launcher="masked", devices=())
    settings = replace(settings, rules=Rules(max_depth=8))
    pool = make_pool(np.ones((2, 1000)), np.ones(2))[0]
    state = jax.eval_shape(lambda: steps.init(settings, jax.random.key(0), pool))
    needs = steps.step.lower(settings, state).compile().memory_analysis()
    used = needs.temp_size_in_bytes + needs.argument_size_in_bytes + needs.output_size_in_bytes
    # Without the allowance for the masked launcher's tapes, which only large batches use up.
    kernel = replace(settings, engine=replace(settings.engine, launcher="mosaic"))
    fixed, per_island = bytes_needed(kernel, 1000, targets=1)
    assert used < fixed + 4 * per_island < 5 * used
