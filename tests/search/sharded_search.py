"""Run by test_devices.py, as JAX fixes its devices when it starts. Prints what it finds as JSON."""

import json
import sys
from functools import partial

import jax
import numpy as np

import jaxsr

OPTIONS = {"operators": ["add", "sub", "mul", "div", "sin"], "max_size": 16}
X = np.random.default_rng(0).uniform(1, 4, (200, 2))
Y = X[:, 0] * np.sin(1.3 * X[:, 1]) + X[:, 1]


def outcome(search):
    state = search.init(jax.random.key(0), X, Y)
    for _ in range(6):
        state, info = search.step(state)
    shards = state.search.islands.number.addressable_shards
    return {
        "islands": [shard.data.tolist() for shard in shards],
        "scores": jax.device_get(state.search.hall.score).tolist(),
        "restarts": int(info.restarts),
        "best": str(search.front(state).best),
    }


def on_one_host():
    from jaxsr.engine import selection
    from jaxsr.estimators.host.program import compile_search
    from jaxsr.estimators.options import make_settings

    jax.config.update("jax_num_cpu_devices", 4)
    found = outcome(jaxsr.Search(**OPTIONS, devices=jax.devices()))

    selection.accelerators = lambda: tuple(jax.devices())
    model = jaxsr.SymbolicRegressor(**OPTIONS, method="gp", random_state=0).fit(X, Y)
    program = compile_search(make_settings(**OPTIONS), 2, jax.devices()[0])
    pool = jaxsr.search.pool.make_pool(X, Y)[0]
    numbers = program.step(program.init(np.uint32(0), pool, np.int32(0)))[0].islands.number
    return found | {"estimator": str(model.best_), "its devices": len(numbers.devices())}


def on_two_hosts(address, process):
    # Gloo would listen on the machine's own address, and JAX has no option for that.
    from jaxlib import _jax

    _jax.make_gloo_tcp_collectives = partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    jax.config.update("jax_num_cpu_devices", 2)
    jax.distributed.initialize(
        address,
        2,
        int(process),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    return outcome(jaxsr.Search(**OPTIONS, devices=jax.devices()))


if __name__ == "__main__":
    print("\n" + json.dumps(on_two_hosts(*sys.argv[1:]) if sys.argv[1:] else on_one_host()))
