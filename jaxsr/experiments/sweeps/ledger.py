"""Writes a sweep's folder, so that neither a kill nor a full disk costs a finished run."""

import errno
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from filelock import FileLock, Timeout

from jaxsr.estimators.documents import write_atomically, write_document
from jaxsr.experiments.sweeps import folder as layout
from jaxsr.experiments.sweeps.folder import Index, Notify, Row
from jaxsr.experiments.sweeps.plan import Plan, Run, present_id
from jaxsr.tables import csv_text

_RESERVE_BYTES = 2**19
_DRAFT = re.compile(r"\.[0-9a-f]{32}\.tmp")
_ROWS_WITHOUT_REST, _REST_PER_ROW = 1000, 1e-3  # Seconds between writes of results.csv.
_RETRY_SECONDS = 1.0


class Finished(NamedTuple):
    id: str  # Of its file.
    results: Row


def finished_runs(folder: Path, notify: Notify) -> dict[str, Finished]:
    """Every run in the folder that ended well, by the id that it would get today."""
    if (folder / layout.INDEX).exists():
        layout.read_index(folder)  # A folder of a newer release must be left alone.
    finished = {}
    for id, run in layout.read_runs(folder, layout.recorded_ids(folder), notify):
        if run["results"]["status"] == "finished":
            finished[present_id(run) or id] = Finished(id, run["results"])
    return finished


class Ledger:
    """`full` is set once the disk has run out: runs under way still fit, but no more."""

    def __init__(self, folder: Path, plan: Plan, notify: Notify, reserve: IO[bytes]) -> None:
        self.finished = finished_runs(folder, notify)
        self.index = Index.of(plan, {id: run.id for id, run in self.finished.items()})
        self.results = dict(self.finished.values())
        self.full = False
        self._folder, self._notify, self._reserve = folder, notify, reserve
        self._is_stale, self._due = True, 0.0

    def add(self, run: Run, document: dict[str, Any]) -> None:
        record = {"problem": run.case.name, **run.identity, **document["run"]}
        path = layout.run_path(self._folder, run.id)
        save = partial(write_document, path, document | {"run": record})
        if not self._fits(save):  # Something else has taken the reserve too.
            with suppress(OSError):
                self._notify(
                    "The disk is full. Waiting for room to save a run; Ctrl-C twice quits."
                )
            while not self._fits(save):
                time.sleep(_RETRY_SECONDS)
        self.results[run.id], self._is_stale = record["results"], True

    def publish(self, *, now: bool = False) -> None:
        """Bring results.csv up to date, unless it is so long that this would slow the sweep."""
        if self._is_stale and (now or (time.monotonic() >= self._due and not self.full)):
            rows = self.index.rows(self.results)
            text = csv_text(rows, self.index.columns(rows))
            save = partial(write_atomically, self._folder / layout.RESULTS, text)
            self._is_stale = not self._fits(save)
            self._due = time.monotonic() + _REST_PER_ROW * (len(rows) - _ROWS_WITHOUT_REST)

    def _fits(self, save: Callable[[], None]) -> bool:
        for _ in range(2):
            try:
                save()
                return True
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                self._reserve.close()
                self.full = True
        return False


@contextmanager
def open_ledger(folder: Path, plan: Plan, notify: Notify) -> Iterator[Ledger]:
    """Take the folder, after any other sweep that has it."""
    _refuse_others_files(folder)
    with ExitStack() as stack:
        try:
            (folder / layout.RUNS).mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / ".lock")
            try:
                stack.enter_context(lock.acquire(blocking=False))
            except Timeout:
                notify(f"Another sweep is using {folder}. Waiting for it to end.")
                stack.enter_context(lock.acquire(poll_interval=0.5))
            for path in (*folder.glob(".*.tmp"), *(folder / layout.RUNS).glob(".*.tmp")):
                if _DRAFT.fullmatch(path.name):  # Left by a kill.
                    path.unlink(missing_ok=True)
            # It has no name, so it goes with the process. Zeros might take no room.
            reserve = stack.enter_context(tempfile.TemporaryFile(dir=folder))
            reserve.write(os.urandom(_RESERVE_BYTES))
            reserve.flush()
            ledger = Ledger(folder, plan, notify, reserve)
            layout.write_index(folder, ledger.index)
        except OSError as error:
            raise OSError(f"Cannot write in {folder}: {error.strerror or error}.") from None
        ledger.publish()
        try:
            yield ledger
        finally:
            ledger.publish(now=True)
        if ledger.full:
            raise OSError(
                f"The disk is full, or nearly. Finished runs are kept in {folder}: make room, and "
                "run the sweep again."
            )


def _refuse_others_files(folder: Path) -> None:
    if not ((folder / layout.INDEX).exists() or layout.recorded_ids(folder)):
        for name in (layout.RESULTS, *layout.REPORT_FILES):
            if (folder / name).exists():
                raise ValueError(
                    f"{folder / name} was not written by a sweep, and would be replaced. "
                    "Choose another folder for --out."
                )
