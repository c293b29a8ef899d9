"""Notes and errors on stderr, safe to show whatever a user's files contain."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import typer

from jaxsr.expressions.display import printable
from jaxsr.wording import about, count

__all__ = ["about", "count", "note", "plain_errors", "printable", "say"]


def say(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    line = printable(text).encode(encoding, "backslashreplace").decode(encoding)
    print(line, file=stream, flush=True)


def note(*lines: str) -> None:
    for line in lines:
        say(line, sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    note(f"Warning: {' '.join(str(message).splitlines())}")


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the command with one line, not a traceback, for a fault that the user can mend.

    Python's warnings become notes meanwhile.
    """
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    except BrokenPipeError:
        raise  # as after `| head`; Typer exits quietly
    except OSError as error:
        note(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        raise typer.Exit(1) from None
    except ValueError as error:
        note(f"Error: {' '.join(str(error).splitlines())}")
        raise typer.Exit(1) from None
    except MemoryError:
        note("Error: out of memory. Try fewer rows or columns.")
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        note("Interrupted.")
        raise typer.Exit(130) from None
