"""Runs several searches side by side, and hands their results back in a fixed order."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock

import jax
import numpy as np
from joblib import cpu_count

from jaxsr.estimators.host.program import Program
from jaxsr.search import steps
from jaxsr.search.hall import Hall, merge
from jaxsr.search.pool import Pool
from jaxsr.search.settings import Settings

# The host polishes on one thread, and cannot keep up with more.
_MOST_THREADS = 16

Stepped = Future[tuple[steps.State, Hall]]


class Threads:
    """On a CPU, a thread for each core; on an accelerator, one that keeps the device busy.

    Each launch takes as many of the waiting states as the program steps at once.
    """

    def __init__(self, device: jax.Device) -> None:
        self.count = min(cpu_count(), _MOST_THREADS) if device.platform == "cpu" else 1
        self._executor = ThreadPoolExecutor(self.count, thread_name_prefix="jaxsr")
        self._waiting: deque[tuple[steps.State, Stepped]] = deque()
        self._lock = Lock()

    def submit(self, program: Program, state: steps.State) -> Stepped:
        future: Stepped = Future()
        self._waiting.append((state, future))
        self._executor.submit(self._launch, program)
        return future

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _launch(self, program: Program) -> None:
        states, futures = list[steps.State](), list[Stepped]()
        with self._lock:
            while self._waiting and len(states) < program.batch:
                state, future = self._waiting.popleft()
                if future.set_running_or_notify_cancel():
                    states.append(state)
                    futures.append(future)
        try:
            stepped = program.step_many(tuple(states)) if states else ()
            results = [(state, jax.device_get(state.hall)) for state in stepped]
        except Exception as error:  # It is raised again where the result is awaited.
            for future in futures:
                future.set_exception(error)
            return
        for future, result in zip(futures, results, strict=True):
            future.set_result(result)


class Workers:
    """More searches than there are threads, so that none waits while the host polishes.

    They share one hall. Which step sees which hall depends on the order alone, never on timing.
    """

    hall: Hall

    def __init__(
        self, settings: Settings, device: jax.Device, shared: Threads | None = None
    ) -> None:
        self._threads, self._owns_threads = shared or Threads(device), shared is None
        self.count = max(4, 2 * self._threads.count)
        self._islands, self._is_on_cpu = settings.islands, device.platform == "cpu"
        self._running: deque[tuple[Stepped, Pool]] = deque()

    def start(
        self, program: Program, pool: Pool, seed: int, plant: Callable[[Hall], Hall] | None = None
    ) -> None:
        """Begin afresh. `plant` puts the first trees in the empty hall."""
        self.stop()
        self._program, self._seed = program, np.uint32(seed)
        states = [self._fresh(pool, worker) for worker in range(self.count)]
        self.hall = jax.device_get(states[0].hall)
        self.hall = plant(self.hall) if plant else self.hall
        for state in states:
            self._submit(state, pool)

    def deepen(self, pool: Pool) -> None:
        """On a CPU, double the searches, so that the threads have work through a long polish."""
        for worker in range(self.count, 2 * self.count) if self._is_on_cpu else ():
            self._submit(self._fresh(pool, worker), pool)

    def _fresh(self, pool: Pool, worker: int) -> steps.State:
        return self._program.init(self._seed, pool, np.int32(worker * self._islands))

    def next_hall(self, pool: Pool | None) -> Hall:
        """Wait for the oldest step, merge what it found, and start its successor on any `pool`."""
        stepped, own_pool = self._running.popleft()
        state, hall = stepped.result()
        self.hall = merge(self.hall, hall, np)
        if pool is not None:
            # The state's copy is on the device already.
            self._submit(state if pool is own_pool else state._replace(pool=pool), pool)
        return self.hall

    def _submit(self, state: steps.State, pool: Pool) -> None:
        self._running.append(
            (self._threads.submit(self._program, state._replace(hall=self.hall)), pool)
        )

    def stop(self) -> None:
        while self._running:
            self._running.pop()[0].cancel()

    def close(self) -> None:
        self.stop()
        if self._owns_threads:
            self._threads.close()
