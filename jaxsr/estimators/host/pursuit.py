"""The search for one target, in legs.

Between legs all is forgotten but a few counts and the text of the best formulas. So memory levels
off, each leg may see fresh rows, and that text is a checkpoint from which the rest follows exactly.
"""

import zlib
from collections.abc import Callable
from functools import partial

import numpy as np

from jaxsr.estimators.host.adviser import Adviser
from jaxsr.estimators.host.checkpoints import Milestone
from jaxsr.estimators.host.planting import plant
from jaxsr.estimators.host.program import Program
from jaxsr.estimators.host.scout import Scout
from jaxsr.estimators.host.stopping import Progress
from jaxsr.estimators.host.terminals import Terminals
from jaxsr.estimators.host.views import TableViews, TemplateViews
from jaxsr.estimators.host.workers import Workers
from jaxsr.estimators.job import Controls, Job
from jaxsr.expressions.parsing import parse
from jaxsr.expressions.printing import to_text
from jaxsr.search.settings import Settings

_POLISH_AT_END_OF_LEG = 40_000
_ROUNDS_OF_AN_EASY_LAW = 6  # Till then, few searches that each move fast find it soonest.
_SOLVED_ROUNDS = 3  # A leg on one hole of a template may end after these, if that hole is exact.


class Pursuit:
    """`stopped` is "running" until it ends. `on_leg` is told of each leg as it starts."""

    def __init__(
        self,
        job: Job,
        controls: Controls,
        settings: Settings,
        workers: Workers,
        with_ffx: bool,
        resumed: Milestone | None,
        on_leg: Callable[[Milestone], None],
    ) -> None:
        self._job, self._settings, self._workers = job, settings, workers
        self._with_ffx, self._on_leg = with_ffx, on_leg
        template, self._has_guesses = controls.template, bool(controls.guesses)
        self._views = (TemplateViews if template else TableViews)(
            job, controls, settings.engine.operators
        )
        self.polisher = self._views.polisher
        self.progress = Progress(job.budget, settings.evaluations_per_step, workers.count)
        self._names = [f"x{k}" for k in range(template.width if template else len(job.names))]
        if resumed is None:
            with np.errstate(all="ignore"):
                self._views.begin(list(controls.guesses))
        self._take_up(resumed or self._milestone(0))
        self.stopped = "exact" if self._leg == 0 and self.polisher.exact else "running"

    def _milestone(self, leg: int) -> Milestone:
        kept = [[to_text(part, self._names) for part in parts] for parts in self._views.kept()]
        return Milestone(leg, *self.progress.counts, kept)

    def _take_up(self, milestone: Milestone) -> None:
        read = partial(parse, names=self._names, operators=self._settings.engine.operators)
        self._views.restart([tuple(read(text).root for text in texts) for texts in milestone.kept])
        self.progress.start_leg(milestone.steps, milestone.improved_at, milestone.score)
        self._leg = milestone.leg
        # A warm start with the old seed must not repeat the old search.
        is_fresh = not (milestone.leg or self._has_guesses)
        self._seed = (
            self._job.seed if is_fresh else zlib.crc32(repr(milestone).encode(), self._job.seed)
        )
        self._on_leg(milestone)

    def start(self, program: Program) -> None:
        """Start the current leg."""
        self._program, settings, self._explored = program, self._settings, 0
        with np.errstate(all="ignore"):
            self._view = view = self._views.view(self._leg)
            self._terminals = Terminals.of(view, len(self._job.names))
            self._scout = Scout(view.polisher, self._terminals, settings.engine.operators)
            self._adviser = Adviser(view, self._terminals, settings, self._with_ffx, self._leg == 0)
            known = [formula for (formula,) in view.polisher.kept()] if view.scale is None else []
            planting = partial(plant, known, self._terminals, settings)
            self._workers.start(program, self._terminals.pool, self._seed, planting)

    def advance(self, cut_short: Callable[[], str | None]) -> None:
        """Take in one step. `cut_short` says why to stop at once, if there is a reason."""
        view, progress = self._view, self.progress
        is_ending = progress.rounds + 1 >= view.rounds
        self._workers.next_hall(None if is_ending else self._terminals.pool)
        self._polish(*(self._explored + work for work in progress.polish_allowances))
        if progress.rounds == _ROUNDS_OF_AN_EASY_LAW < view.rounds / 2:
            self._workers.deepen(self._terminals.pool)
        if work := progress.exploring_allowance:
            self._explore(work)
        progress.record(self.polisher)
        self.stopped = progress.verdict(cut_short())
        is_solved = view.polisher is not self.polisher and view.polisher.exact
        if self.stopped != "running":
            return
        if progress.rounds >= view.rounds or (is_solved and progress.rounds >= _SOLVED_ROUNDS):
            self._polish(view.polisher.work + _POLISH_AT_END_OF_LEG)
            self._take_up(self._milestone(self._leg + 1))
            self.start(self._program)
        elif not self._adviser.advise(progress.rounds, lambda: bool(cut_short())):
            self.stopped = cut_short() or "time"

    @property
    def closing_seconds(self) -> float:
        """How long finishing would take, allowing for a slow machine."""
        return 2e-6 * self.progress.closing_work + self.polisher.closing_seconds

    def finish(self, is_interrupted: bool) -> None:
        """Fill in the front."""
        self._workers.stop()
        self._polish(
            self._view.polisher.work + self.progress.closing_work / (1 + 3 * is_interrupted)
        )
        if self.polisher.exact and not is_interrupted:
            self.stopped = "exact"

    def _explore(self, work: float) -> None:
        polisher = self._view.polisher
        before = polisher.work
        polisher.explore(work)
        self._explored += polisher.work - before

    def _polish(self, until: float, exact_until: float = 0) -> None:
        self._scout.polish(self._workers.hall, until, exact_until)
        self._views.gather(is_last=not exact_until)
