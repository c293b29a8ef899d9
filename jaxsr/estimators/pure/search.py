"""`Search`: the pure search, for use inside JAX programs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt32
from sklearn.base import BaseEstimator

from jaxsr.estimators.controls import make_limits
from jaxsr.estimators.host.scout import Scout
from jaxsr.estimators.host.terminals import Terminals
from jaxsr.estimators.options import make_settings
from jaxsr.estimators.pure.ask_tell import AskTell, require_one_state
from jaxsr.estimators.validation import MAX_COLUMNS, NamedArray, training_data
from jaxsr.expressions.constraints import Constraints
from jaxsr.expressions.expression import checked_names, column_labels
from jaxsr.expressions.front import Front
from jaxsr.expressions.nodes import Number, Variable
from jaxsr.expressions.polish import Candidate, Polisher
from jaxsr.expressions.polish.limits import Limits
from jaxsr.search import steps
from jaxsr.search.pool import Scaling, make_pool
from jaxsr.search.settings import Settings
from jaxsr.trees.operators import Operator

_POLISH_WORK = 2_000_000


@jax.tree_util.register_static
class _Names(tuple[str, ...]):
    pass


class SearchState(NamedTuple):
    search: steps.State
    scaling: Scaling
    # The bits of X, y and the weights, so that float64 data reach `front` whole through float32.
    table: UInt32[Array, "rows columns words"]
    names: _Names


@dataclass(frozen=True, init=False)
class Search:
    """Static settings, with a pure `init` and `step` that run under `jit`, `scan` and `vmap`.

    Parameters
    ----------
    operators, max_size, constraints
        As for `SymbolicRegressor`.
    islands : int, optional
        How many populations a state holds on each device. The default suits the device.
    launcher : str
        "auto", "branching" (CPU), "mosaic" (NVIDIA GPU) or "masked" (any device).
    optimizer : optax.GradientTransformation, optional
        Fits constants during the search, in the place of Gauss-Newton steps.
    devices : list of jax.Device, optional
        Devices, of any hosts, that share the search.
    """

    settings: Settings
    constraints: Constraints | None = field(hash=False)

    def __init__(
        self,
        *,
        operators: Sequence[str | Operator] | None = None,
        max_size: int = 40,
        constraints: Constraints | None = None,
        islands: int | None = None,
        launcher: str = "auto",
        optimizer: Any = None,
        devices: Sequence[jax.Device] = (),
    ) -> None:
        settings = make_settings(
            operators, max_size, islands, launcher, optimizer=optimizer, devices=devices
        )
        if constraints is not None:
            if not isinstance(constraints, Constraints):
                raise ValueError(f"constraints must be a jaxsr.Constraints, not {constraints!r}.")
            constraints.check(settings.engine.operators, settings.max_size)
            settings = replace(settings, rules=constraints.rules())
        object.__setattr__(self, "settings", settings)
        object.__setattr__(self, "constraints", constraints)

    def init(
        self,
        key: Array,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        names: Sequence[str] | None = None,
    ) -> SearchState:
        """The state before the first step, for X of shape (rows, columns) and y of (rows,).

        Rows of weight 0 may hold anything, so tables of different lengths can be padded to one.
        `names` are the columns'. By default they are a DataFrame's own, or x0, x1, ...
        """
        leaves = jax.tree.leaves((X, y, sample_weight))
        xp: Any = jnp if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves) else np
        if xp is np:
            _checked(X, y, sample_weight)
        table = _table(xp, X, y, sample_weight)
        names = _names_of(X, table.shape[1] - 2, names)
        self._limits(names)
        pool, scaling = make_pool(*_rows_with_weight(xp, table))
        bits = table.reshape(-1).view(np.uint32).reshape(*table.shape, -1)
        search = steps.init(self.settings, key, pool)
        return SearchState(search, jax.device_put(scaling), jax.device_put(bits), _Names(names))

    def step(self, state: SearchState) -> tuple[SearchState, steps.Info]:
        """A few generations on every island."""
        search, info = steps.step(self.settings, state.search)
        return state._replace(search=search), info

    def front(self, state: SearchState) -> Front:
        """On the host: polish the best trees in float64 on all rows, and choose one."""
        X, y, weights, names = _data_of(state)
        pool, hall, scaling = jax.device_get((state.search.pool, state.search.hall, state.scaling))
        operators, limits = self.settings.engine.operators, self._limits(names)
        polisher = Polisher(X, y, weights, names, operators, limits)
        if required := tuple(map(Variable, sorted(limits.required))):
            polisher.add(Candidate(Number(1.0), "additive", required))
        Scout(polisher, Terminals(pool, scaling), operators).polish(hall, _POLISH_WORK)
        return polisher.front()

    def ask_tell(self, names: Sequence[str]) -> AskTell:
        """This search, for formulas of the named inputs and a fitness that the caller computes."""
        if not 1 <= len(names := checked_names(names)) <= MAX_COLUMNS:
            raise ValueError(f"names must name from 1 to {MAX_COLUMNS:,} inputs, not {len(names)}.")
        return AskTell(self.settings, names, self._limits(names))

    def _limits(self, names: Sequence[str]) -> Limits:
        return make_limits(self.settings.max_size, self.constraints, None, names)


def _checked(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any, tuple[str, ...]]:
    return training_data(BaseEstimator(), X, y, weights)


def _names_of(X: Any, columns: int, names: Sequence[str] | None) -> tuple[str, ...]:
    if names is None:
        labels = [label for label in column_labels(X) if isinstance(label, str)]
        names = labels or [f"x{column}" for column in range(columns)]
    if len(names := checked_names(names)) != columns:
        raise ValueError(f"X has {columns} columns, but there are {len(names)} names.")
    return names


def _table(xp: Any, X: Any, y: Any, weights: Any) -> Any:
    X, y = xp.asarray(X, float), xp.asarray(y, float)
    if X.ndim != 2 or y.shape != X.shape[:1] or len(y) < 2 or X.shape[1] < 1:
        raise ValueError(
            "X must have shape (rows, columns) and y (rows,), with at least two rows; "
            f"they have {X.shape} and {y.shape}."
        )
    weights = xp.asarray(1 if weights is None else weights, float)
    if weights.shape not in ((), y.shape):
        raise ValueError(f"sample_weight must have shape {y.shape}, not {weights.shape}.")
    return xp.column_stack([X, y, xp.broadcast_to(weights, y.shape)])


def _rows_with_weight(xp: Any, table: Any) -> tuple[Any, Any, Any]:
    """X, y and weights. Rows of weight 0 give way to copies of others, which share their weight."""
    is_kept = table[:, -1] > 0
    count = xp.maximum(is_kept.sum(), 1)
    turn = xp.arange(len(table)) % count
    copies = len(table) // count + (turn < len(table) % count)
    rows = table[xp.argsort(~is_kept, stable=True)[turn]]
    return rows[:, :-2], rows[:, -2], rows[:, -1] / copies


def _data_of(state: SearchState) -> tuple[Any, Any, Any, tuple[str, ...]]:
    """What `init` was given, now checked even if it was traced then."""
    require_one_state(state.table.ndim - 3)
    words = np.ascontiguousarray(jax.device_get(state.table))
    table = words.view(f"f{4 * words.shape[-1]}")[..., 0]
    X, y, weights = table[:, :-2], table[:, -2], table[:, -1]
    return _checked(NamedArray(X, state.names), y, None if (weights == 1).all() else weights)
