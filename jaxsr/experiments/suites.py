"""The problem suites, by name."""

from collections.abc import Callable
from pathlib import Path

from jaxsr.experiments.feynman_si import load_feynman_si
from jaxsr.experiments.laws import load_laws
from jaxsr.experiments.polynomials import CELLS, POLYNOMIALS_PER_CELL, polynomial
from jaxsr.experiments.problems import Problem
from jaxsr.experiments.random_formulas import random_problem
from jaxsr.experiments.srbench import load_feynman, load_srbench, load_strogatz

_BUNDLED: dict[str, Callable[[], list[Problem]]] = {
    "laws-tune": lambda: load_laws("tune"),
    "laws-held-out": lambda: load_laws("held-out"),
    "laws": lambda: load_laws("tune") + load_laws("held-out"),
    "random-tune": lambda: [random_problem(seed) for seed in range(0, 60, 2)],
    "random-held-out": lambda: [random_problem(seed) for seed in range(1, 60, 2)],
    "random": lambda: [random_problem(seed) for seed in range(60)],
    "polynomials": lambda: [polynomial(c, n) for n in range(POLYNOMIALS_PER_CELL) for c in CELLS],
}
_SRBENCH: dict[str, Callable[[Path], list[Problem]]] = {
    "srbench": load_srbench,
    "srbench-even": lambda folder: load_srbench(folder)[::2],
    "srbench-odd": lambda folder: load_srbench(folder)[1::2],
    "feynman": load_feynman,
    "strogatz": load_strogatz,
    "feynman-extra": lambda folder: load_feynman(folder, in_srbench=False),
}
_FROM_FOLDER = _SRBENCH | {
    "feynman-si": load_feynman_si,
    "feynman-si-tune": lambda folder: [p for p in load_feynman_si(folder) if not p.held_out],
    "feynman-si-held-out": lambda folder: [p for p in load_feynman_si(folder) if p.held_out],
}
SRBENCH_SUITES = tuple(_SRBENCH)
SUITES = (*_FROM_FOLDER, *_BUNDLED)


def load_suite(name: str, data: str | Path | None = None) -> list[Problem]:
    """The problems of one of `SUITES`. `data` is the folder that Feynman's are read from."""
    if name in _BUNDLED:
        return _BUNDLED[name]()
    if name not in _FROM_FOLDER:
        raise ValueError(f"Unknown suite {name!r}. The suites are: {', '.join(SUITES)}.")
    if data is None:
        raise ValueError(
            f"The suite {name!r} is not bundled. Give the data folder that holds feynman.csv, "
            "with --data or as data_folder."
        )
    return _FROM_FOLDER[name](Path(data))
