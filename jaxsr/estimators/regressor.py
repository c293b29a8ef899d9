"""`SymbolicRegressor`, the scikit-learn front end."""

import os
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from joblib import wrap_non_picklable_objects

from jaxsr.checks import require_integer
from jaxsr.estimators.controls import GuessReader, check_controls, make_limits
from jaxsr.estimators.documents import field
from jaxsr.estimators.host.checkpoints import Checkpoint
from jaxsr.estimators.interrupts import deferred_interrupt
from jaxsr.estimators.job import Budget, Callback, Controls, Job, Result, Task
from jaxsr.estimators.many_targets import ManyTargets, for_each_target
from jaxsr.estimators.merging import merged
from jaxsr.estimators.methods import CONTROLLED, METHODS
from jaxsr.estimators.options import LARGEST_SIZE, check_budget, draw_seed
from jaxsr.estimators.parameters import to_table
from jaxsr.estimators.storage import read_formula, write_formula
from jaxsr.estimators.validation import TrainingTable, note_columns, training_table
from jaxsr.expressions.blueprint import Blueprint
from jaxsr.expressions.constraints import Constraints
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.losses import Loss, LossLike, bind_loss
from jaxsr.expressions.units import Units
from jaxsr.hints import refuse_unknown
from jaxsr.trees.operators import Operator, resolve_operators

if TYPE_CHECKING:
    import pint

_FEW_ROWS = 8
_CONTROLS = ("loss", "constraints", "units", "guesses", "template", "optimizer", "warm_start")


class SymbolicRegressor(ManyTargets):
    """Finds a short formula for y in terms of the columns of X.

    Parameters
    ----------
    operators : list of str or Operator, optional
        What formulas may use, such as ``["add", "mul", "sin"]``. For "paper-gp" and
        "paper-hybrid" the default is add, sub, mul and div, and div is protected: it is printed
        as ``pdiv(a, b)``, which is 0 where b is 0.
    max_size : int
        The most symbols in a printed formula, whichever the method.
    max_evaluations : int, optional
        How many candidates to try. The same seed then gives the same answer on the same device.
        FFX alone tries no candidates, and warns if this is set.
    time_limit : float, optional
        Seconds for the whole fit, compilation excluded. With neither limit, the fit does about
        15 seconds' work on two cores, or less if nothing improves. An exact law ends it early.
    method : str
        "gp" is genetic programming with fitted constants, "ffx" a deterministic sparse sum of
        simple terms, and "hybrid" the two feeding each other. "paper-gp", "paper-ffx" and
        "paper-hybrid" are the set-ups of Icke and Bongard (2013).
    random_state : int, RandomState or None
    loss : str, Loss or callable, optional
        "squared", "absolute", "huber", "relative", "logistic", "poisson", or a JAX function of
        ``(y, prediction)``. The default is the squared error, with constants fitted for absolute
        or for relative noise, whichever is likelier.
    constraints : Constraints, optional
        Limits on depth, nesting and constants, costs of operators, and required columns.
    units : Units, optional
        The physical units of the columns and of y.
    guesses : list of str, optional
        Formulas to start from, such as ``"a*exp(-b*x0)"``.
    template : str, optional
        A form that every formula must have, such as ``"f(x0)*exp(-g(x1)) + c"``.
    optimizer : optax.GradientTransformation, optional
        Tunes constants during the search, in place of Gauss-Newton steps.
    warm_start : bool
        Whether `fit` goes on from the formulas of the last fit, on the same rows or on new ones.

    Attributes
    ----------
    front_ : Front
        The best formula found at each size, with its mean loss on the training rows.
    best_ : Expression
        The chosen formula.
    report_ : Report
        The work done, the time taken, the seed, and why the search stopped.
    parts_ : dict of Expression
        With a template, what fills each of its unknowns.
    estimators_ : list of SymbolicRegressor
        If y has several columns, the model of each. The attributes above are then lists too.
    """

    _option_classes: ClassVar = {"loss": Loss, "constraints": Constraints, "units": Units}

    def __init__(
        self,
        *,
        operators: Sequence[str | Operator] | None = None,
        max_size: int = 40,
        max_evaluations: int | None = None,
        time_limit: float | None = None,
        method: str = "hybrid",
        random_state: int | np.random.RandomState | None = None,
        loss: LossLike = None,
        constraints: Constraints | None = None,
        units: Units | None = None,
        guesses: Sequence[str | Expression | Mapping[str, Any]] | None = None,
        template: str | None = None,
        optimizer: Any = None,
        warm_start: bool = False,
    ) -> None:
        self.operators = operators
        self.max_size = max_size
        self.max_evaluations = max_evaluations
        self.time_limit = time_limit
        self.method = method
        self.random_state = random_state
        self.loss = loss
        self.constraints = constraints
        self.units = units
        self.guesses = guesses
        self.template = template
        self.optimizer = optimizer
        self.warm_start = warm_start

    def check_options(self) -> None:
        """Raise `ValueError` for a bad parameter, without compiling anything."""
        require_integer("max_size", self.max_size, 1, LARGEST_SIZE)
        check_budget(self.max_evaluations, self.time_limit, self.random_state)
        refuse_unknown([self.method], METHODS, "method")
        check_controls(self)
        self._refuse_uncontrolled(
            [name for name in _CONTROLS if getattr(self, name) not in (None, False, "squared")]
        )

    def _refuse_uncontrolled(self, given: Sequence[str]) -> None:
        if given and self.method not in CONTROLLED:
            raise ValueError(
                f"The method {self.method!r} is plain least squares, and takes no {given[0]}. "
                f"Use {' or '.join(map(repr, CONTROLLED))}."
            )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sigma: Any = None,
        callback: Callback | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Search for the formula. Ctrl-C stops the search and keeps the best found so far.

        `sigma` holds the standard deviation of each y. `callback(front, report)` is called a few
        times a second while the search runs. The file `checkpoint` is written every few seconds,
        and if it exists, the fit goes on from it.
        """
        self.check_options()
        extras = {"sigma": sigma, "checkpoint": checkpoint}
        self._refuse_uncontrolled([name for name, value in extras.items() if value is not None])
        began, seed = time.perf_counter(), draw_seed(self.random_state)
        table = training_table(self, X, y, sample_weight, sigma)
        rows = merged(table) if self.method in CONTROLLED else table
        resumed = None
        if checkpoint is not None:
            resumed = Checkpoint(Path(checkpoint), self._identity(), rows[:4], rows.names, seed)
        job = Job(
            rows.X,
            rows.Y,
            rows.weights,
            rows.names,
            operators=None if self.operators is None else tuple(self.operators),
            max_size=int(self.max_size),
            budget=Budget(self.max_evaluations, self.time_limit),
            seed=resumed.seed if resumed else seed,
            began=began,
            callback=callback,
        )
        tasks = self._tasks(job, rows, resumed)
        with deferred_interrupt():  # Until the results are safe.
            results = METHODS[self.method](tasks)
            self._keep(results, X, table)
        _warn_of_few_rows(len(rows.X), is_exact=all(r.report.stopped == "exact" for r in results))
        return self

    def _keep(self, results: Sequence[Result], X: Any, table: TrainingTable) -> None:
        models = [self] if len(results) == 1 else list(map(self._for_target, range(len(results))))
        for k, (model, (front, report, parts)) in enumerate(zip(models, results, strict=True)):
            report, model.parts_ = report._replace(rows=len(table.X)), parts
            errors: Any = {"sigma": table.sigma_of(k), "loss": self.loss}
            model._set_result(front, report, table.X, table.Y[:, k], table.weights, **errors)
        for model in {self, *models}:
            note_columns(model, X, table)
        self._gather(models)

    def _tasks(self, job: Job, table: TrainingTable, checkpoint: Checkpoint | None) -> list[Task]:
        operators, names, count = resolve_operators(self.operators), table.names, table.Y.shape[1]
        template = None if self.template is None else Blueprint(self.template, names, operators)
        reader = GuessReader(names, operators, job.max_size, template)
        guesses, tasks = reader.read(self.guesses or ()), []
        if self.units and isinstance(self.units.y, list | tuple) and len(self.units.y) != count:
            raise ValueError(f"units has {len(self.units.y)} units for {count} targets.")
        earlier = self._earlier_models(names, count)
        for target, y in enumerate(np.ascontiguousarray(table.Y.T)):
            controls = Controls(
                bind_loss(self.loss, y, table.sigma_of(target)),
                make_limits(job.max_size, self.constraints, self._units_of(target), names),
                template,
                guesses + (reader.carried_over(earlier[target]) if earlier else ()),
                self.optimizer,
                checkpoint,
            )
            tasks.append((job._replace(y=y), controls))
        return tasks

    def _earlier_models(self, names: Sequence[str], targets: int) -> Sequence[Self]:
        if not (self.warm_start and hasattr(self, "front_")):
            return ()
        models = self._models
        if len(models) != targets or set(models[0].best_.names) != set(names):
            raise ValueError(
                f"warm_start needs the columns and the number of targets of the last fit: "
                f"{list(models[0].best_.names)} and {len(models)}."
            )
        return models

    def _units_of(self, target: int) -> Units | None:
        if self.units is None or not isinstance(self.units.y, list | tuple):
            return self.units
        return replace(self.units, y=self.units.y[target])

    def _for_target(self, target: int) -> Self:
        return type(self)(**self.get_params(deep=False) | {"units": self._units_of(target)})

    @for_each_target
    def constants_with_units(self) -> tuple[Expression, dict[str, "pint.Quantity"]]:
        """The chosen formula with a name for each decimal constant, and those with their units."""
        if (units := self._units_of(0)) is None:
            raise ValueError("The model was given no units.")
        return units.constants(self.best_)

    def _identity(self) -> dict[str, Any]:
        """The parameters that a checkpoint must have been written with."""
        is_drawn = isinstance(self.random_state, np.random.RandomState)
        return to_table(self) | ({"random_state": None} if is_drawn else {})

    def __getstate__(self) -> dict[str, Any]:
        """Optax's optimisers are closures, and losses often lambdas, which `pickle` refuses."""
        state = dict(super().__getstate__())
        for name in ("loss", "optimizer"):
            if not isinstance(state[name], str | Loss | None):
                state[name] = wrap_non_picklable_objects(state[name], keep_wrapper=False)
        return state

    def _fitted_fields(self) -> dict[str, Any]:
        parts = {
            name: {**write_formula(part), "names": list(part.names), "ranges": None}
            for name, part in self.parts_.items()
        }
        return super()._fitted_fields() | ({"parts": parts} if parts else {})

    def _restore(self, document: dict[str, Any]) -> None:
        super()._restore(document)
        parts = field(document, "parts", dict) if "parts" in document else {}
        self.parts_ = {name: read_formula(part, document | part) for name, part in parts.items()}


def _warn_of_few_rows(rows: int, is_exact: bool) -> None:
    if rows <= 3 or (rows < _FEW_ROWS and not is_exact):
        warnings.warn(
            f"There are only {rows} distinct rows, which many formulas fit equally well. "
            "The chosen one is simple, but take it as a guess until more rows confirm it.",
            stacklevel=3,
        )
