"""Workers on a Dask cluster. They are sent their rows and send back records, so share no files."""

from concurrent.futures import CancelledError, Future
from typing import Any

from jaxsr.experiments.sweeps.plan import Task
from jaxsr.experiments.sweeps.pools import Work, WorkerDied


class DaskPool:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
            from distributed.comm import get_address_host_port
        except ImportError:
            raise ValueError("--scheduler needs Dask. Run: pip install distributed") from None
        self._address = address
        try:
            get_address_host_port(address, strict=False)
        except (ValueError, NotImplementedError):
            raise ValueError(
                f"--scheduler must be like tcp://HOST:8786, not {address!r}."
            ) from None
        try:
            self._client = Client(address, set_as_default=False)
        except OSError:
            raise OSError(f"No Dask scheduler answers at {address}.") from None
        self._executor = self._client.get_executor(pure=False)

    def describe(self) -> str:
        count = len(self._client.nthreads())
        return f"the Dask cluster at {self._address}, with {count} worker{'s' * (count != 1)} now"

    def capacity(self) -> int:
        """A backlog keeps workers busy, and tells an adaptive cluster to grow."""
        self._require_scheduler()
        return 2 * len(self._client.nthreads()) + 2

    def submit(self, work: Work, task: Task) -> Future[dict[str, Any]]:
        self._require_scheduler()
        return self._executor.submit(_call, work, _Opaque(task))

    def result(self, future: Future[dict[str, Any]]) -> dict[str, Any]:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker as error:
            raise WorkerDied(f"it was on {error.allowed_failures + 1} workers that died") from None
        except CancelledError:
            raise self._lost() from None
        except Exception as error:  # `work` raises nothing, so the worker could not even load it.
            raise OSError(
                f"A Dask worker cannot run jaxsr ({type(error).__name__}: {error}). "
                "Install the same jaxsr-gp on every machine."
            ) from None

    def close(self) -> None:
        self._client.close()

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise self._lost()

    def _lost(self) -> OSError:
        return OSError(f"The Dask scheduler at {self._address} was lost. Run again to resume.")


class _Opaque:
    """Keeps Dask from reading the tuples and texts in a task as parts of its graph."""

    def __init__(self, task: Task) -> None:
        self.task = task


def _call(work: Work, parcel: _Opaque) -> dict[str, Any]:
    return work(parcel.task)
