"""Hands runs to a pool of workers, and records each as it ends."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from jaxsr.estimators.interrupts import deferred_interrupt
from jaxsr.experiments.sweeps.execution import execute, failure
from jaxsr.experiments.sweeps.ledger import Ledger
from jaxsr.experiments.sweeps.plan import Run
from jaxsr.experiments.sweeps.pools import Pool, Work, WorkerDied

_POLL_SECONDS = 0.25

Watcher = Callable[[Run, dict[str, Any]], None]


def run_all(
    runs: Sequence[Run], pool: Pool, ledger: Ledger, watch: Watcher, work: Work = execute
) -> None:
    """`watch` is given each run and its record once that is safely on disk."""
    waiting = deque(runs)
    running: dict[Future[dict[str, Any]], Run] = {}

    def hand_out() -> None:
        if waiting and not (ledger.full or interrupt.is_set()):
            for _ in range(min(pool.capacity() - len(running), len(waiting))):
                run = waiting.popleft()
                running[pool.submit(work, run.task)] = run

    with deferred_interrupt() as interrupt:
        hand_out()
        while running:
            is_last = interrupt.is_set()
            done = wait(running, 0 if is_last else _POLL_SECONDS, FIRST_COMPLETED).done
            saved = []
            # Those that raise come last, so that they cannot cost the others.
            for future in sorted(done, key=lambda f: f.cancelled() or f.exception() is not None):
                try:
                    document = pool.result(future)
                except WorkerDied as error:
                    document = failure(f"The run was given up: {error}. Was memory short?")
                ledger.add(run := running.pop(future), document)
                saved.append((run, document["run"]))
            hand_out()
            ledger.publish()
            for run, record in saved:
                watch(run, record)
            if is_last:
                break
    if interrupt.is_set():
        raise KeyboardInterrupt
