"""The folder that `--out` names."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

from jaxsr.cli.messages import note
from jaxsr.estimators.documents import write_atomically
from jaxsr.estimators.storage import save
from jaxsr.tables.writing import csv_text


def prepare_folder(folder: Path) -> None:
    """Fail now, rather than after the search, if the results could not be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(
            f"Cannot write results in the folder {folder}: {error.strerror}."
        ) from None


def write_results(model: Any, folder: Path) -> None:
    model_file, front_file = folder / "model.json", folder / "front.csv"
    _set_aside([path for path in (model_file, front_file) if path.exists()])
    save(model, model_file)
    write_atomically(front_file, csv_text(model.front_.to_records()))
    note(f"Saved {model_file} and {front_file}.")


def _set_aside(paths: list[Path]) -> None:
    """Rename earlier results with the first free number, as in model.1.json."""
    for number in itertools.count(1):
        moves = {path: path.with_stem(f"{path.stem}.{number}") for path in paths}
        if not any(destination.exists() for destination in moves.values()):
            break
    for path, destination in moves.items():
        path.rename(destination)
        note(f"Kept the earlier {path.name} as {destination}.")
