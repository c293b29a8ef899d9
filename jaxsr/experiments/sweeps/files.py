"""Users' data files, as cases of a sweep."""

import dataclasses
import glob
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from jaxsr.checks import require_integer
from jaxsr.estimators.validation import MIN_ROWS
from jaxsr.experiments.implicit_sets import IMPLICIT_SUITES
from jaxsr.experiments.suites import SUITES
from jaxsr.experiments.sweeps import values
from jaxsr.experiments.sweeps.cases import Case, Rows, Split, digest
from jaxsr.experiments.sweeps.explicit_trials import TableTrial
from jaxsr.experiments.sweeps.folder import INDEX, REPORT_FILES, RESULTS
from jaxsr.experiments.sweeps.implicit_trials import PointsTrial
from jaxsr.hints import did_you_mean, refuse_unknown
from jaxsr.tables import Dataset, ReadOptions, read_table

_READING = tuple(field.name for field in dataclasses.fields(ReadOptions))
_EXPLICIT_ROLES, _IMPLICIT_ROLES = ("target", "weights", "sigma"), ("group",)
_ROLES, _LISTS = (*_EXPLICIT_ROLES, *_IMPLICIT_ROLES), ("columns", "exclude")
FILE_KEYS = (*_ROLES, *_LISTS, *Split._fields, *_READING)


def file_cases(document: Mapping[str, Any], folder: Path, *, is_implicit: bool) -> list[Case]:
    shared = {key: document[key] for key in FILE_KEYS if key in document}
    if not document.get("data"):
        if shared:
            raise ValueError(f"{next(iter(shared))} applies to data files, and there are none.")
        return []
    entries = list(_entries(values.as_list("data", document["data"]), shared, folder))
    names = _names(entries, folder)
    return [_case(name, *entry, is_implicit) for name, entry in zip(names, entries, strict=True)]


def _entries(
    data: list[Any], shared: dict[str, Any], folder: Path
) -> Iterator[tuple[Path, dict[str, Any]]]:
    for entry in data:
        options = dict(entry) if isinstance(entry, dict) else {"file": entry}
        refuse_unknown(options, ("file", "name", *FILE_KEYS), "key in data", {"path": "file"})
        for path in _paths(values.text("Each file in data", options.pop("file", None)), folder):
            yield path, shared | options


def _paths(pattern: str, folder: Path) -> list[Path]:
    def is_output(path: Path) -> bool:
        return path.name in (RESULTS, *REPORT_FILES) and path.with_name(INDEX).exists()

    relative = Path(pattern.replace("\\", "/")).expanduser()
    if (path := folder / relative).is_file():
        return [path]
    matches = (
        folder / match for match in glob.glob(str(relative), root_dir=folder, recursive=True)
    )
    if found := sorted(match for match in matches if match.is_file() and not is_output(match)):
        return found
    if pattern in (*SUITES, *IMPLICIT_SUITES):
        hint = f' For the built-in suite, write suites = ["{pattern}"].'
    elif path.is_dir():
        hint = f" For the files in that folder, write {relative / '*.csv'}."
    else:
        near = did_you_mean(path.name, [other.name for other in path.parent.glob("*")])
        hint = f"{near} Paths are relative to the sweep file."
    raise ValueError(f"No file matches {pattern!r} in data.{hint}")


def _names(entries: list[tuple[Path, dict[str, Any]]], folder: Path) -> list[str]:
    """A file's name without its endings or, where that is not enough, its path."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path, _ in entries]
    counts, names = Counter(stems), []
    for stem, (path, options) in zip(stems, entries, strict=True):
        full = path.relative_to(folder) if path.is_relative_to(folder) else path
        default = stem if counts[stem] == 1 else full.as_posix()
        names.append(values.text("name", options.get("name", default)))
    return names


def _case(name: str, path: Path, options: dict[str, Any], is_implicit: bool) -> Case:
    most = options.get("max_train_rows")
    split = Split(
        values.share("test_fraction", options.get("test_fraction", 0.25), below=1),
        None if most is None else require_integer("max_train_rows", most, MIN_ROWS),
    )
    data = _read(path, options, is_implicit)
    rows = Rows(data.X, data.y, data.weights, data.sigma, data.groups)
    if rows.weights is not None:
        rows = rows.take(rows.weights > 0)
    if len(rows.X) - split.test_rows(len(rows.X)) < MIN_ROWS:
        raise ValueError(
            f"{path} has {len(rows.X)} rows, too few to hold out a test_fraction of "
            f"{split.test_fraction:g}. With test_fraction = 0, all are used for training."
        )
    return Case(
        name=name,
        suite="data",
        names=tuple(data.names),
        data={"hash": digest(data.names, *rows), **split._asdict()},
        draw=partial(PointsTrial if is_implicit else TableTrial, rows, data.names, split),
        arguments=tuple(rows.arguments),
        remark=" ".join(data.notes),
    )


def _read(path: Path, options: dict[str, Any], is_implicit: bool) -> Dataset:
    for key in _EXPLICIT_ROLES if is_implicit else _IMPLICIT_ROLES:
        if key in options:
            raise ValueError(f"{key} is only for {'ex' if is_implicit else 'im'}plicit sweeps.")
    chosen: dict[str, Any] = {"target": not is_implicit}
    chosen |= {key: values.text(key, options[key]) for key in _ROLES if key in options}
    chosen |= {key: values.texts(key, options[key]) for key in _LISTS if key in options}
    reading = ReadOptions(**{key: options[key] for key in _READING if key in options})
    try:
        return read_table(path.absolute() if str(path) == "-" else path, reading, **chosen)
    except ValueError as error:
        if " --" not in str(error):
            raise
        raise ValueError(f"{error} In a sweep file, such an option is a key, without --.") from None
