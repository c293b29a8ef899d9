"""Long-lived worker processes on this machine, reached through pipes: no port is opened."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from jaxsr.experiments.sweeps import worker
from jaxsr.experiments.sweeps.placement import Place
from jaxsr.experiments.sweeps.plan import Task
from jaxsr.experiments.sweeps.pools import Work, WorkerDied

_ATTEMPTS = 2


class LocalPool:
    """A process for each place, started when first needed and again if it dies."""

    def __init__(self, places: list[Place]) -> None:
        self._places = places
        self._processes: list[subprocess.Popen[bytes] | None] = [None] * len(places)
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in range(len(places)):
            self._idle.put(number)
        self._threads = ThreadPoolExecutor(len(places), thread_name_prefix="jaxsr-sweep")
        self._starting, self._is_closed = threading.Lock(), False

    def describe(self) -> str:
        count, place = len(self._places), self._places[0]
        cores = f"{place.threads} core{'s' * (place.threads > 1)}"
        means = cores if place.gpu is None else f"a GPU and {cores}"
        return f"1 worker with {means}" if count == 1 else f"{count} workers, each with {means}"

    def capacity(self) -> int:
        return len(self._places)

    def submit(self, work: Work, task: Task) -> Future[dict[str, Any]]:
        return self._threads.submit(self._call, pickle.dumps((work, task)))

    def result(self, future: Future[dict[str, Any]]) -> dict[str, Any]:
        return future.result()

    def close(self) -> None:
        with self._starting:
            self._is_closed = True
        processes = [process for process in self._processes if process]
        for process in processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in processes:
            _reap(process)

    def _call(self, message: bytes) -> dict[str, Any]:
        number = self._idle.get()
        try:
            for _ in range(_ATTEMPTS):
                process = self._process(number)
                assert process.stdin and process.stdout
                try:
                    pickle.dump(message, process.stdin)
                    process.stdin.flush()
                    return pickle.load(process.stdout)
                except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                    status, self._processes[number] = _reap(process), None
            cause = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise WorkerDied(f"its worker died {_ATTEMPTS} times, the last with {cause}")
        finally:
            self._idle.put(number)

    def _process(self, number: int) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._is_closed:
                raise OSError("The sweep has ended.")
            if (process := self._processes[number]) is None:
                process = self._processes[number] = _start(self._places[number])
            return process


def _start(place: Place) -> subprocess.Popen[bytes]:
    # Run as a file, it imports nothing heavy, and so starts no threads, before it is pinned.
    process = subprocess.Popen(
        [sys.executable, "-P", worker.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | place.variables() | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,  # Ctrl-C is for the parent to act on.
    )
    if place.cores:
        os.sched_setaffinity(process.pid, place.cores)
    return process


def _reap(process: subprocess.Popen[bytes]) -> int:
    for pipe in (process.stdin, process.stdout):
        with suppress(BrokenPipeError):
            if pipe:
                pipe.close()
    return process.wait()
