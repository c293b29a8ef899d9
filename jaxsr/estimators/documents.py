"""Versioned JSON files that are written whole or not at all, and checked when read."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FORMAT = "jaxsr"
VERSION = 1
MAX_BYTES = 64 * 2**20


def write_atomically(path: Path, content: str | bytes) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_document(path: Path, content: dict[str, Any]) -> None:
    document = {"format": FORMAT, "version": VERSION, **content}
    document["checksum"] = checksum(document)
    write_atomically(path, json.dumps(document, indent=2, allow_nan=False) + "\n")


def read_document(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is truncated, or is not JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it was not written by jaxsr.save or `jaxsr fit --out`")
    if (version := field(document, "version", int)) > VERSION:
        raise ValueError(
            f"it has format version {version}, and this jaxsr reads up to version {VERSION}. "
            "Upgrade jaxsr-gp"
        )
    if document.get("checksum") != checksum(document):
        raise ValueError(
            "it was edited or damaged after it was saved (its checksum does not match). "
            "To change a formula, use jaxsr.parse and save the result"
        )
    return document


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a bad file causes into one `ValueError` that names it."""
    try:
        yield
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise ValueError(f"Cannot load {path}: {str(error).rstrip('.')}.") from None


def checksum(document: dict[str, Any]) -> str:
    """A digest of the other fields that does not depend on their order or on white space."""
    content = {key: value for key, value in document.items() if key != "checksum"}
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def field(record: Any, name: str, *types: type) -> Any:
    if not isinstance(record, dict) or name not in record or type(record[name]) not in types:
        raise ValueError(f"its field {name!r} is missing or of the wrong type")
    return record[name]
