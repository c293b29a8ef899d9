"""From a path to its bytes, unpacked, and from bytes to text."""

import bz2
import gzip
import io
import lzma
import math
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import pyarrow as pa

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 1 << 20
_UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (
    EOFError,
    zlib.error,
    OSError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    NotImplementedError,
    pa.ArrowException,
)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """A stream that can seek, even if the path is a pipe or `-`, which is standard input."""
    with ExitStack() as stack:
        is_stdin = str(path) == "-"
        stream: IO[bytes] = sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb"))
        if is_stdin or not stream.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            stream = copy
        try:
            start = peek(stream, 8)
            for signature, unpack in _UNPACKERS.items():
                if start.startswith(signature):
                    stream = stack.enter_context(unpack(stream))
            yield stream
        except _DAMAGE as error:
            raise ValueError(f"This file is damaged or cannot be read ({error}).") from None


def peek(stream: IO[bytes], size: int) -> bytes:
    """The first bytes, leaving the stream at its start."""
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def decoded(stream: IO[bytes], encoding: str | None = None) -> io.TextIOWrapper:
    """The stream as text, in the encoding of its start, with its line ends as they are."""
    sample = peek(stream, _SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES and b"\0" not in sample[:100]:
        sample = sample[: sample.rfind(b"\n") + 1] or sample  # not in the midst of a character
    # Tables look like noise to the library's test for prose, so any encoding that decodes will do.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    found = [match.encoding for match in matches]
    encoding = encoding or min(found, key=_ENCODINGS.index, default=None)
    if encoding is None:
        raise ValueError("This is not text in UTF-8, UTF-16 or Windows-1252. Pass --encoding.")
    return io.TextIOWrapper(stream, encoding, errors="backslashreplace", newline="")


def read_text(path: Path) -> str:
    with open_bytes(path) as stream, decoded(stream) as text:
        return text.read().removeprefix("\N{BYTE ORDER MARK}")
