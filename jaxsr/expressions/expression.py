"""`Expression`: a formula that can be called, trained, printed and exported."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.latex import suits_notebooks, to_latex
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.precision import Ranges, float32_hazard
from jaxsr.expressions.printing import to_text
from jaxsr.expressions.skeleton import Skeleton, Slot, join, split

if TYPE_CHECKING:
    import sympy

DISPLAY_DIGITS = 6


class _Structure(NamedTuple):
    skeleton: Skeleton
    names: tuple[str, ...]
    ranges: Ranges | None
    # Judged from the original constants, because under `jit` their values cannot be seen.
    float32_hazard: str | None


@jax.tree_util.register_pytree_node_class
class Expression:
    """An immutable formula over named columns, and a pytree whose leaves are its constants.

    Exact exponents, such as those of `x**2` and `x**(3/2)`, are structure rather than leaves.
    Two expressions are equal if they have the same columns and the same text.

    `names` lists all the input columns. `ranges` holds the (lowest, highest) value that each had
    in the fit, and lets the expression refuse float32 where that would give wrong values.
    """

    def __init__(
        self, root: Node, names: Iterable[str], ranges: Iterable[Iterable[float]] | None = None
    ) -> None:
        names = checked_names(names)
        skeleton, constants = split(root)
        if any(not 0 <= column < len(names) for column in nodes.used_columns(root)):
            raise ValueError(f"The formula uses a column beyond the {len(names)} named.")
        bounds = None if ranges is None else _checked_ranges(ranges, len(names))
        self._constants: tuple[Any, ...] = constants
        self._structure = _Structure(skeleton, names, bounds, float32_hazard(root, names, bounds))

    @property
    def root(self) -> Node:
        return join(self._structure.skeleton, map(float, self._constants))

    @property
    def names(self) -> tuple[str, ...]:
        return self._structure.names

    @property
    def ranges(self) -> Ranges | None:
        return self._structure.ranges

    @property
    def float32_hazard(self) -> str | None:
        """Why float32 would give wrong values, or None."""
        return self._structure.float32_hazard

    @property
    def used_names(self) -> tuple[str, ...]:
        """The columns that appear in the formula."""
        return tuple(self.names[column] for column in nodes.used_columns(self._shape))

    @property
    def size(self) -> int:
        """The number of names, numbers, operators and functions in the printed formula."""
        return nodes.size(self._shape)

    @property
    def _shape(self) -> Node:
        return join(self._structure.skeleton, [None] * len(self._constants))

    def __call__(self, X: Any) -> Any:
        """One value for each row of `X`, or a scalar for a single row, as under `vmap`.

        JAX arrays are evaluated by JAX, in their own precision. Anything else is evaluated by
        NumPy in float64, and a DataFrame's columns are found by name. Where the formula is
        undefined, the value is NaN.
        """
        X = self.inputs(X)
        if isinstance(X, jax.Array) or any(isinstance(c, jax.core.Tracer) for c in self._constants):
            return self._evaluate_in_jax(X)
        with np.errstate(all="ignore"):
            values = nodes.evaluate(self.root, list(np.moveaxis(X, -1, 0)), np)
        return np.array(np.broadcast_to(values, X.shape[:-1]))

    def inputs(self, X: Any) -> Any:
        """`X` as an array with its columns in the order of `names`."""
        if hasattr(X, "columns"):
            X = self._from_frame(X)
        elif not isinstance(X, jax.Array):
            X = _as_float64(X)
        self._check_shape(X.shape)
        return X

    def _evaluate_in_jax(self, X: Any) -> jax.Array:
        if jnp.iscomplexobj(X):
            raise ValueError("X is complex, but a formula takes real numbers.")
        is_narrow = jnp.issubdtype(X.dtype, jnp.floating) and X.dtype.itemsize < 8
        dtype = jnp.float32 if is_narrow else jax.dtypes.canonicalize_dtype(jnp.float64)
        if dtype == jnp.float32 and (hazard := self.float32_hazard):
            raise ValueError(
                f"This formula is not safe in float32: {hazard}. Pass a NumPy array outside `jit`, "
                "or make X a float64 array and call the formula inside "
                "`with jax.enable_x64(True):`."
            )
        X = jnp.asarray(X, dtype)
        root = join(self._structure.skeleton, [jnp.asarray(c, dtype) for c in self._constants])
        columns: Any = {column: X[..., column] for column in nodes.used_columns(root)}
        return jnp.broadcast_to(nodes.evaluate(root, columns, jnp), X.shape[:-1])

    def _from_frame(self, frame: Any) -> np.ndarray:
        labels = column_labels(frame)
        is_unnamed = not any(isinstance(label, str) for label in labels)
        if is_unnamed or (self.is_numbered and not set(labels) & set(self.names)):
            return _as_float64(frame)
        counts = Counter(labels)
        if missing := [name for name in self.used_names if not counts[name]]:
            raise ValueError(f"The formula needs columns that X lacks: {missing}.")
        X = np.zeros((len(frame), len(self.names)), order="F")
        for column in nodes.used_columns(self._shape):
            if counts[name := self.names[column]] > 1:
                raise ValueError(f"X has more than one column named {name!r}.")
            X[:, column] = _as_float64(frame[name])
        return X

    @property
    def is_numbered(self) -> bool:
        """Whether the columns are x0, x1, ..., as those of a plain array are."""
        return all(name == f"x{column}" for column, name in enumerate(self.names))

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        width = len(self.names)
        if shape and shape[-1] == width:
            return
        # A typed formula such as "x0*x2" does not say how many columns come after its last.
        if len(shape) > 1 and shape[-1] > width and self.ranges is None and self.is_numbered:
            return
        hint = " For a single column, pass X.reshape(-1, 1)." if len(shape) == width == 1 else ""
        raise ValueError(f"X must have shape (rows, {width}), not {shape}.{hint}")

    def rounded(self, digits: int, noise: float = 0.0) -> "Expression":
        """A copy for display, with fitted constants of `digits` significant digits.

        A constant keeps more where they matter over the fitted ranges, as with a timestamp, or
        against `noise`, the size of the formula's errors.
        """
        from jaxsr.expressions.digits import roundings

        if not isinstance(digits, int | np.integer) or digits < 1:
            raise ValueError(f"digits must be a whole number of at least 1, not {digits!r}.")
        near = roundings(self.root, self.ranges, int(digits), noise)
        slots = (item for item in self._structure.skeleton if isinstance(item, Slot))
        constants = [
            c if c == slot.snapped else math.copysign(near.get(abs(c), c), c)
            for c, slot in zip(map(float, self._constants), slots, strict=True)
        ]
        return self.tree_unflatten(self._structure, constants)

    def text(self, digits: int | None = None) -> str:
        """The formula in Python syntax; `digits` is as in `rounded`."""
        return to_text((self if digits is None else self.rounded(digits)).root, self.names)

    def latex(self, digits: int | None = None) -> str:
        """The formula for LaTeX's math mode; `digits` is as in `rounded`."""
        return to_latex((self if digits is None else self.rounded(digits)).root, self.names)

    def source(self, language: str, name: str = "formula") -> str:
        """Stand-alone code for a function called `name`, in "numpy", "jax", "torch" or "c"."""
        from jaxsr.expressions.source import to_source

        return to_source(self, language, name)

    def sympy(self) -> "sympy.Expr":
        """The formula over plain SymPy symbols that carry the columns' exact names."""
        from jaxsr.expressions.symbolic import to_sympy

        return to_sympy(self.root, self.names)

    def __str__(self) -> str:
        return self.text() if self._has_numbers else repr(self)

    def __repr__(self) -> str:
        if self._has_numbers:
            return f"Expression({self.text()!r})"
        return f"Expression(size={self.size}, constants={self._constants!r})"

    def _repr_latex_(self) -> str | None:
        if not self._has_numbers or not all(map(suits_notebooks, self.used_names)):
            return None
        return rf"$\displaystyle {self.latex(None if self.ranges is None else DISPLAY_DIGITS)}$"

    @property
    def _has_numbers(self) -> bool:
        """False where a transformation has put tracers, batches or other objects in the leaves."""
        return all(
            isinstance(constant, int | float | np.number | np.ndarray | jax.Array)
            and not isinstance(constant, jax.core.Tracer)
            and np.ndim(constant) == 0
            for constant in self._constants
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Expression):
            return NotImplemented
        return self.names == other.names and str(self) == str(other)

    def __hash__(self) -> int:
        return hash((self.names, str(self)))

    def tree_flatten(self) -> tuple[tuple[Any, ...], _Structure]:
        return self._constants, self._structure

    @classmethod
    def tree_unflatten(cls, structure: _Structure, constants: Sequence[Any]) -> "Expression":
        expression = object.__new__(cls)
        expression._structure, expression._constants = structure, tuple(constants)
        return expression


def checked_names(names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise ValueError(f"names must be a list of column names, not the string {names!r}.")
    names = tuple(names)
    if not all(isinstance(name, str) for name in names):
        raise ValueError("Column names must be strings.")
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"Column names must differ, but these are repeated: {repeated}.")
    return tuple(map(str, names))


def column_labels(X: Any) -> list[Any]:
    """Those of a data frame, if `X` is one. An Arrow table's `columns` are its data."""
    return list(X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ()))


def column_ranges(X: np.ndarray) -> Ranges:
    """The `ranges` of an expression that was fitted on `X`."""
    return tuple(zip(X.min(axis=0).tolist(), X.max(axis=0).tolist(), strict=True))


def _checked_ranges(ranges: Iterable[Iterable[float]], columns: int) -> Ranges:
    bounds = tuple((float(low), float(high)) for low, high in ranges)
    if len(bounds) != columns or not all(-np.inf < low <= high < np.inf for low, high in bounds):
        raise ValueError("ranges must hold one finite (lowest, highest) pair for each column.")
    return bounds


def _as_float64(X: Any) -> np.ndarray:
    if np.iscomplexobj(X := np.asarray(X)):
        raise ValueError("X is complex, but a formula takes real numbers.")
    if X.dtype.kind in "mM":
        raise ValueError("X holds dates or durations. Convert them to numbers, such as seconds.")
    try:
        return X.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must be a dense table of numbers: {error}") from None
