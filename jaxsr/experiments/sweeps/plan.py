"""The runs of a sweep, and what makes two runs the same."""

import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from jaxsr.estimators.parameters import to_table
from jaxsr.experiments.sweeps.cases import Case, Trial, digest
from jaxsr.experiments.sweeps.grid import Setting
from jaxsr.experiments.sweeps.models import build
from jaxsr.experiments.sweeps.pairing import check_pairing

MAX_RUNS = 200_000
_SETTINGS_AT_ONCE = 4  # A worker keeps only so much compiled code.


class Task(NamedTuple):
    """What a worker is sent."""

    estimator: str
    table: dict[str, Any]
    draw: Callable[[int, float], Trial]
    seed: int
    noise: float


class Run(NamedTuple):
    place: tuple[int, int]  # Of its case and its setting in the plan.
    case: Case
    task: Task
    identity: dict[str, Any]
    id: str


class Plan:
    def __init__(
        self,
        title: str,
        cases: Sequence[Case],
        settings: Sequence[Setting],
        noise: Sequence[float],
        seeds: Sequence[int],
    ) -> None:
        if (count := len(cases) * len(settings) * len(noise) * len(seeds)) > MAX_RUNS:
            raise ValueError(f"This sweep has {count:,} runs; the limit is {MAX_RUNS:,}.")
        name, uses = Counter(case.name for case in cases).most_common(1)[0]
        if uses > 1:
            raise ValueError(
                f"Two problems are called {name!r}. Drop one, or name it in data, as in "
                '{file = "FILE", name = "NAME"}.'
            )
        if any(s.known_units for s in settings) and not any(case.units for case in cases):
            raise ValueError("known_units is true, but only the Feynman problems come with units.")
        self.title, self.cases, self.settings = title, cases, settings
        self.noise, self.seeds = noise, seeds
        self.runs = list(self._runs())

    def _runs(self) -> Iterator[Run]:
        for (c, case), (s, setting) in itertools.product(
            enumerate(self.cases), enumerate(self.settings)
        ):
            table = setting.table
            if setting.known_units and case.units:
                table = table | {"units": dict(case.units)}
            try:
                check_pairing(model := build(setting.estimator, table), case)
            except ValueError as error:
                raise ValueError(f"On {case.name}, with {setting.label}: {error}") from None
            settings = _resolved(model)
            shared = {"estimator": setting.estimator, "settings": settings, "data": case.data}
            for noise, seed in itertools.product(self.noise, self.seeds):
                identity = shared | {"noise": noise, "seed": seed}
                task = Task(setting.estimator, table, case.draw, seed, noise)
                yield Run((c, s), case, task, identity, digest(identity))

    def to_do(self, finished: Mapping[str, Any]) -> list[Run]:
        """The runs that are left, each once. Settings take turns, so a part is a fair sample."""
        left = {run.id: run for run in reversed(self.runs) if run.id not in finished}
        return sorted(
            left.values(),
            key=lambda run: (run.place[1] // _SETTINGS_AT_ONCE, run.task.seed, run.place),
        )


def present_id(run: Mapping[str, Any]) -> str | None:
    """The id that a recorded run would get today, when options may have been added.

    None if today's estimator cannot take its settings.
    """
    settings = _with_new_defaults(run["estimator"], json.dumps(run["settings"]))
    identity = {key: run[key] for key in ("estimator", "data", "noise", "seed")}
    return None if settings is None else digest(identity | {"settings": settings})


@lru_cache(maxsize=1024)
def _with_new_defaults(estimator: str, settings: str) -> dict[str, Any] | None:
    try:
        return _resolved(build(estimator, json.loads(settings)))
    except (ValueError, TypeError):
        return None


def _resolved(model: Any) -> dict[str, Any]:
    settings = to_table(model)
    settings.pop("random_state", None)
    return settings
