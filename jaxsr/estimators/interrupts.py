"""Turns Ctrl-C into a request, so that it never lands in the middle of an update of the front."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar, cast

T = TypeVar("T")


class _Request(threading.Event):
    """The handler of the first Ctrl-C."""

    def __call__(self, *_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.set()


_current: ContextVar[_Request | None] = ContextVar("interrupt", default=None)


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """An event that the first Ctrl-C sets. A second raises `KeyboardInterrupt` as usual.

    Nested uses share the event. A handler that the program installed itself is left in charge.
    """
    requested = _current.get() or _Request()
    in_main_thread = threading.current_thread() is threading.main_thread()
    is_unhandled = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if _current.get() or not (in_main_thread and is_unhandled):
        yield requested
        return
    token = _current.set(requested)
    try:
        signal.signal(signal.SIGINT, requested)
        yield requested
    finally:
        _current.reset(token)
        signal.signal(signal.SIGINT, signal.default_int_handler)


def unless_interrupted(
    work: Callable[[], T], interrupt: threading.Event, beside: Callable[[], object] | None = None
) -> T | None:
    """The result of `work`, which runs on another thread, or None as soon as `interrupt` is set.

    `beside` runs at the same time, and is waited for too.
    """
    executor = ThreadPoolExecutor(2, thread_name_prefix="jaxsr")
    jobs = [executor.submit(task) for task in (work, beside) if task]
    executor.shutdown(wait=False)
    while wait(jobs, timeout=0.1).not_done:
        if interrupt.is_set():
            return None
    results = [job.result() for job in jobs]
    return cast(T, results[0])
