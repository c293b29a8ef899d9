"""`ImplicitRegressor`, the scikit-learn front end for equations g(x) = 0."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from jaxsr.checks import require_integer
from jaxsr.estimators.effort import effort_on
from jaxsr.estimators.implicit import fields
from jaxsr.estimators.implicit.geometry import group_levels, surface_through
from jaxsr.estimators.implicit.points import Points, numbered_groups
from jaxsr.estimators.implicit.solver import Solver
from jaxsr.estimators.job import ANY_SIZE, Budget, Callback, Job, Report
from jaxsr.estimators.options import LARGEST_SIZE, check_budget, draw_seed
from jaxsr.estimators.thesis import ThesisOptions, check_thesis, run_thesis
from jaxsr.estimators.validation import prediction_data, training_data
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Front
from jaxsr.hints import refuse_unknown
from jaxsr.implicit.score import FARTHEST
from jaxsr.trees.operators import Operator, resolve_operators

if TYPE_CHECKING:
    import sympy
    from matplotlib.axes import Axes

METHODS = ("auto", "thesis")

_DEFAULT_SIZE = 80  # A tilted ellipsoid alone takes 53.


class ImplicitRegressor(BaseEstimator):
    """Finds the equations g(x) = 0 that hold on unordered points, or what trajectories conserve.

    Parameters
    ----------
    operators : list of str, optional
        What equations may use, such as ``["add", "sub", "mul", "sin"]``.
    max_size : int, optional
        The most symbols in a printed equation: 80 by default, and the thesis's own for "thesis".
    max_evaluations : int, optional
        How many candidates the genetic search may try, if it is needed at all. The same seed then
        gives the same answer on the same device.
    time_limit : float, optional
        Seconds for the whole fit, compilation excluded. With neither limit, the genetic search
        does at most about 8 seconds' work on two cores.
    method : str
        "auto" is a deterministic sparse fit, then genetic search if that is refused or doubtful.
        "thesis" is the method of Ruijter (2017), which always returns one equation.
    thesis : ThesisOptions, optional
        The settings of that method.
    random_state : int, RandomState or None

    Attributes
    ----------
    equations_ : list of Expression
        Independent formulas that vanish on the points, or that are constant within each group.
        Empty if there is no relation.
    fronts_ : list of Front
        For each equation, the best of each size, with its mean distance from the points.
    front_ : Front
        That of the first equation or, with no relation, the best of the refused candidates.
    scales_ : ndarray
        The unit of distance along each column: its standard deviation, within groups.
    groups_, levels_ : ndarray or None
        After a fit with groups: their labels, and each one's value of each conserved quantity.
    report_ : Report
        The work done, the time taken, the seed, and why the search stopped.
    """

    _option_classes: ClassVar[dict[str, type]] = {"thesis": ThesisOptions}
    front_: Front
    fronts_: list[Front]
    report_: Report
    scales_: np.ndarray
    groups_: np.ndarray | None
    levels_: np.ndarray | None

    def __init__(
        self,
        *,
        operators: Sequence[str | Operator] | None = None,
        max_size: int | None = None,
        max_evaluations: int | None = None,
        time_limit: float | None = None,
        method: str = "auto",
        thesis: ThesisOptions | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.operators = operators
        self.max_size = max_size
        self.max_evaluations = max_evaluations
        self.time_limit = time_limit
        self.method = method
        self.thesis = thesis
        self.random_state = random_state

    def check_options(self) -> None:
        """Raise `ValueError` for a bad parameter, without compiling anything."""
        refuse_unknown([str(self.method)], METHODS, "method")
        resolve_operators(self.operators)
        if self.max_size is not None:
            require_integer("max_size", self.max_size, 3, LARGEST_SIZE)
        check_budget(self.max_evaluations, self.time_limit, self.random_state)
        if self.method == "thesis":
            check_thesis(self.thesis or ThesisOptions(), self.operators, self.max_size)
        elif self.thesis is not None:
            raise ValueError("thesis holds the options of method='thesis'; set that too.")

    def fit(
        self, X: Any, y: Any = None, *, groups: Any = None, callback: Callback | None = None
    ) -> Self:
        """Search for the equations; `y` is ignored. Ctrl-C keeps the best found so far.

        With `groups`, a label for each row, it finds what is constant within each group.
        `callback(front, report)` is called a few times a second while the search runs.
        """
        self.check_options()
        began = time.perf_counter()
        if groups is not None and self.method == "thesis":
            raise ValueError("The thesis method finds no conserved quantities; use method='auto'.")
        table = training_data(self, X, np.zeros(np.shape(X)[:1]))
        X, is_thesis = table[0], self.method == "thesis"
        labels, numbers = numbered_groups(groups, len(X))
        operators = None if self.operators is None else tuple(self.operators)
        max_size = int(self.max_size or (ANY_SIZE if is_thesis else _DEFAULT_SIZE))
        budget, seed = Budget(self.max_evaluations, self.time_limit), draw_seed(self.random_state)
        job = Job(*table, operators, max_size, budget, seed, began, callback)
        with np.errstate(all="ignore"):
            points = Points(X, numbers)
            if is_thesis:
                self.front_, self.report_ = run_thesis(job, self.thesis or ThesisOptions())
                self.fronts_ = [self.front_]
            else:
                self._solve(points, job)
        self.scales_, self.groups_, self.levels_ = points.scales, labels, None
        if labels is not None:
            levels = [group_levels(equation(X), numbers) for equation in self.equations_]
            self.levels_ = np.reshape(levels, (-1, len(labels))).T
        return self

    def _solve(self, points: Points, job: Job) -> None:
        with effort_on(job) as effort:
            solver = Solver(points, effort)
            solver.solve()
        self.fronts_, self.front_ = solver.fronts, [*solver.fronts, solver.refused][0]
        self.report_ = effort.report(solver.stopped)

    @property
    def equations_(self) -> list[Expression]:
        check_is_fitted(self, "fronts_")
        return [front.best for front in self.fronts_]

    def distance(self, X: Any, *, groups: Any = None, scaled: bool = True) -> np.ndarray:
        """How far each row is from where all the equations hold; infinite if no way there is found.

        The unit is `scales_` or, unless `scaled`, that of the columns. A conserved quantity is
        held at its median over each of the `groups`; without them, X is one trajectory.
        """
        roots = [equation.root for equation in self.equations_]
        X = prediction_data(self, X)
        if groups is not None and self.groups_ is None:
            raise ValueError("groups was given, but the model was fitted without.")
        if self.groups_ is not None:
            groups = numbered_groups(np.zeros(len(X)) if groups is None else groups, len(X))[1]
        scales = self.scales_ if scaled else np.ones(X.shape[1])
        with np.errstate(all="ignore"):
            return surface_through(roots, X.T, scales, groups).distances(X.T)

    def predict(self, X: Any) -> np.ndarray:
        """The same as `distance`, for pipelines."""
        return self.distance(X)

    def score(self, X: Any, y: Any = None, *, groups: Any = None) -> float:
        """Minus the mean distance, with none counted as over 0.4, which no relation also scores."""
        distances = np.minimum(self.distance(X, groups=groups), FARTHEST)
        return -float(distances.mean()) if self.fronts_ else -FARTHEST

    def text(self, digits: int | None = None) -> str:
        """A line for each equation, such as `x**2 + y**2 - 1 = 0`, or else "no relation"."""
        equations = self.equations_
        side = " = 0" if self.groups_ is None else " = const"
        return "\n".join(equation.text(digits) + side for equation in equations) or "no relation"

    def sympy(self) -> list["sympy.Expr"]:
        return [equation.sympy() for equation in self.equations_]

    def latex(self) -> list[str]:
        """Each equation for LaTeX's math mode, with its right-hand side."""
        equations = self.equations_
        side = " = 0" if self.groups_ is None else r" = \text{const}"
        return [equation.latex() + side for equation in equations]

    def plot(self, X: Any, *, groups: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the zero set over the points, in the two or three columns that the equations use."""
        from jaxsr.estimators.implicit.plot import plot_zero_set

        equations = self.equations_
        X, levels = prediction_data(self, X), self.levels_
        numbers = numbered_groups(groups, len(X))[1]
        if levels is not None and numbers is not None:
            levels = np.transpose([group_levels(equation(X), numbers) for equation in equations])
        ax = plot_zero_set(equations, levels, X, self.front_.best.names, numbers, ax)
        ax.set_title(self.text(4), parse_math=False, fontsize="medium", wrap=True)
        return ax

    def _fitted_fields(self) -> dict[str, Any]:
        return fields.written(self)

    def _restore(self, document: dict[str, Any]) -> None:
        self.fronts_, self.scales_, self.groups_, self.levels_ = fields.read(document)
