"""What the runner asks of its workers, be they local processes or a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from jaxsr.experiments.sweeps.plan import Task

Work = Callable[[Task], dict[str, Any]]


class WorkerDied(Exception):
    """The run took its worker down each time that it was tried."""


class Pool(Protocol):
    def describe(self) -> str: ...

    def capacity(self) -> int:
        """How many runs should be under way now."""

    def submit(self, work: Work, task: Task) -> Future[dict[str, Any]]: ...

    def result(self, future: Future[dict[str, Any]]) -> dict[str, Any]:
        """Raises `WorkerDied` for a run that is to blame, and `OSError` if the pool is gone."""

    def close(self) -> None:
        """Drop whatever is still running."""
