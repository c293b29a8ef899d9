"""Checkpoints: where each target's search stood when its latest leg began."""

import hashlib
import json
import math
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from jaxsr.estimators.documents import field, read_document, reading, write_document
from jaxsr.estimators.parameters import plain

# A resumed fit may have another budget.
_MAY_CHANGE = ("max_evaluations", "time_limit", "warm_start")


class Milestone(NamedTuple):
    leg: int
    steps: int
    improved_at: int
    score: float
    kept: list[list[str]]  # Formulas over x0, x1, ..., or the parts that fill a template.


class Checkpoint:
    """Reads the file at `path`, if there is one. That of another fit is refused, and left alone."""

    def __init__(
        self,
        path: Path,
        parameters: Mapping[str, Any],
        arrays: Iterable[np.ndarray | None],
        names: Iterable[str],
        seed: int,
    ) -> None:
        self.path, self.seed, self.seconds = path, seed, 0.0
        self.milestones: dict[int, Milestone] = {}
        self._parameters = {k: value for k, value in parameters.items() if k not in _MAY_CHANGE}
        digest = hashlib.sha256(json.dumps(list(names)).encode())
        for array in arrays:
            array = np.empty(()) if array is None else array
            digest.update(str(array.shape).encode())
            for start in range(0, len(array) if array.ndim else 0, 65_536):
                digest.update(array[start : start + 65_536].tobytes())
        self._data = digest.hexdigest()
        if path.exists():
            with reading(path):
                self._read(read_document(path))

    def record(self, target: int, milestone: Milestone, seconds: float) -> None:
        self.milestones[target] = milestone
        content = {
            "kind": "Checkpoint",
            "data": self._data,
            "parameters": self._parameters,
            "seed": self.seed,
            "seconds": seconds,
            "targets": {str(k): plain(stone._asdict()) for k, stone in self.milestones.items()},
        }
        try:
            write_document(self.path, content)
        except OSError as error:
            if milestone.leg == 0:
                raise
            # The last checkpoint is whole, and a full disk must not cost the search so far.
            warnings.warn(f"The checkpoint could not be updated: {error}", stacklevel=2)

    def _read(self, document: dict[str, Any]) -> None:
        if (kind := field(document, "kind", str)) != "Checkpoint":
            raise ValueError(f"it holds a {kind!r}, not a checkpoint")
        saved = field(document, "parameters", dict)
        changed = [key for key, value in self._parameters.items() if saved.get(key, value) != value]
        if changed or field(document, "data", str) != self._data:
            raise ValueError(
                f"it is the checkpoint of a fit with other {' and '.join(changed) or 'data'}. "
                "Remove it, or name another file"
            )
        self.seed, self.seconds = field(document, "seed", int), field(document, "seconds", float)
        if not (0 <= self.seed < 2**32 and 0 <= self.seconds < math.inf):
            raise ValueError("its seed or its time makes no sense")
        for target, record in field(document, "targets", dict).items():
            leg, steps, improved_at = (field(record, name, int) for name in Milestone._fields[:3])
            score, kept = field(record, "score", float, NoneType), field(record, "kept", list)
            score = math.inf if score is None else score
            is_text = all(
                type(ts) is list and ts and all(type(t) is str for t in ts) for ts in kept
            )
            if not (
                is_text and 0 <= min(leg, improved_at) and max(leg, improved_at) <= steps < 2**62
            ):
                raise ValueError(f"its record of target {target} makes no sense")
            self.milestones[int(target)] = Milestone(leg, steps, improved_at, score, kept)
