"""Operators that users define as one JAX function."""

import inspect
import keyword
from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp

from jaxsr.trees import operators
from jaxsr.trees.elementwise import Elementwise

_TAKEN = frozenset({*operators.VOCABULARY, "neg", "group", "template", "pi", "inf", "nan"})


class Operator(operators.Operator):
    """A function of one or two numbers, for `operators=[...]`, beside names such as "add".

    Parameters
    ----------
    name : str
        How formulas spell it.
    function : callable
        Written with JAX, which gives its derivatives. Outside its domain it should give NaN.
    sympy : callable, optional
        The same function of SymPy expressions, such as ``sympy.erfc``, for exports.
    arity : int, optional
        The number of arguments, if the function's signature does not tell.
    """

    function: Callable[..., Any]

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        sympy: Callable[..., Any] | None = None,
        *,
        arity: int | None = None,
    ) -> None:
        is_word = isinstance(name, str) and name.isascii() and name.isidentifier()
        if not is_word or keyword.iskeyword(name):
            raise ValueError(f"An operator's name must be a word such as 'erfc', not {name!r}.")
        if name in _TAKEN:
            raise ValueError(f"The name {name!r} is built in. Give your operator another.")
        if not callable(function) or not (sympy is None or callable(sympy)):
            raise ValueError(f"The operator {name!r} needs a function, and one or None for sympy.")
        arity = _required_arguments(function) if arity is None else arity
        if arity not in (1, 2):
            raise ValueError(
                f"The operator {name!r} must take one or two arguments. "
                "If its signature does not show which, pass arity=1 or arity=2."
            )
        value = Elementwise(function, arity, f"The operator {name!r}")
        slopes = tuple(partial(_slope, value.derivative(k)) for k in range(arity))
        super().__init__(operators.CustomName(name, self), value, slopes, "root", sympy)
        object.__setattr__(self, "function", function)

    def _arguments(self) -> tuple[Any, ...]:
        return str(self.name), self.function, self.sympy, self.arity

    # Equal definitions share compiled code.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Operator) and self._arguments() == other._arguments()

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        from joblib import wrap_non_picklable_objects  # Lets a lambda be pickled.

        name, *functions, arity = self._arguments()
        wrapped = (f and wrap_non_picklable_objects(f, keep_wrapper=False) for f in functions)
        return partial(Operator, arity=arity), (name, *wrapped)

    def __copy__(self) -> "Operator":
        return self

    def __deepcopy__(self, memo: object) -> "Operator":
        return self

    def __repr__(self) -> str:
        return f"Operator({str(self.name)!r}, {getattr(self.function, '__name__', '...')})"


def _required_arguments(function: Callable[..., Any]) -> int:
    if isinstance(function, jnp.ufunc):
        return function.nin
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def _slope(derivative: Elementwise, xp: Any, value: Any, *arguments: Any) -> Any:
    return derivative(xp, *arguments)
