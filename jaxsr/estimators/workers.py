"""Runs several searches side by side, and hands their results back in a fixed order."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import jax
import numpy as np
from joblib import cpu_count

from jaxsr.estimators.program import Program
from jaxsr.search import steps
from jaxsr.search.hall import Hall, merge
from jaxsr.search.pool import Pool
from jaxsr.search.settings import Settings

# The host polishes on one thread, and cannot keep up with more.
_MOST_THREADS = 16


class Workers:
    """On a CPU, a thread for each core; on an accelerator, one that keeps the device busy.

    There are more searches than threads, so that none waits while the host polishes. They share
    one hall. Which step sees which hall depends on the order alone, never on timing.
    """

    hall: Hall

    def __init__(self, settings: Settings, device: jax.Device) -> None:
        threads = min(cpu_count(), _MOST_THREADS) if device.platform == "cpu" else 1
        self.count = max(4, 2 * threads)
        self._islands = settings.islands
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix="jaxsr")
        self._running: deque[Future[tuple[steps.State, Hall]]] = deque()

    def start(self, program: Program, pool: Pool, seed: int) -> None:
        self._step = program.step
        for worker in range(self.count):
            state = program.init(np.uint32(seed), pool, np.int32(worker * self._islands))
            self._submit(state)
        self.hall = jax.device_get(state.hall)

    def next_hall(self, pool: Pool) -> Hall:
        """Wait for the oldest step, merge what it found, and start its successor on `pool`."""
        state, hall = self._running.popleft().result()
        self.hall = merge(self.hall, hall, np)
        self._submit(state._replace(hall=self.hall, pool=pool))
        return self.hall

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _submit(self, state: steps.State) -> None:
        def run() -> tuple[steps.State, Hall]:
            stepped = self._step(state)[0]
            return stepped, jax.device_get(stepped.hall)

        self._running.append(self._executor.submit(run))
