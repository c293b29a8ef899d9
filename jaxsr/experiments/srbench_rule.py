"""SRBench's rule: after rounding, the model is the truth plus a constant or times a constant.

The steps are those of `assess_symbolic_model.py` and `symbolic_utils.py` in cavalab/srbench
(La Cava et al., 2021), with a numerical screen and a time limit added.
"""

import ctypes
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import sympy
from jaxtyping import Float

from jaxsr.experiments.verdicts import RECOVERED, TIMED_OUT, Verdict
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.parsing import parse

# The rule rounds the difference and the ratio too, so they need only be constant to about 1e-3.
_SCREEN_TOLERANCE = 0.05
# An identity holds everywhere, but a close imitation seldom does. So the screen also tries points
# near one, where a term that rounding would drop is small whatever its powers.
_PROBE_RANGE, _PROBES, _ROUNDED_AWAY = (0.1, 2.0), 400, 0.005
_FEWEST_POINTS = 40


class _OutOfTime(BaseException):
    """Not an `Exception`, which SymPy would swallow in places."""


def judge_srbench(
    truth: Expression,
    model: Expression,
    X: Float[np.ndarray, "rows columns"],
    *,
    time_limit: float = 10.0,
) -> Verdict:
    """Judge `model` on the test rows `X`; columns are matched by position, not by name.

    Its R² must exceed 0.5. In both formulas pi becomes a decimal, and decimals are rounded to three
    places and kept to about three digits. Their difference, or a ratio other than zero, must then
    be constant. SymPy gets `time_limit` seconds of processor time.
    """
    with np.errstate(all="ignore"):
        y = truth(X)
        if not np.mean((model(X) - y) ** 2) < 0.5 * np.var(y):
            return Verdict(False, "R² is not above 0.5")
    try:
        with _processor_time_limit(time_limit):
            return _compare(_rounded_form(truth), _rounded_form(model), X)
    except _OutOfTime:
        return TIMED_OUT


def _compare(true_form: sympy.Expr, model_form: sympy.Expr, X: np.ndarray) -> Verdict:
    if _is_degenerate(true_form) or _is_degenerate(model_form):
        return Verdict(False, "rounding leaves no formula")
    try:
        if _may_match(true_form, model_form, X) and _matches(true_form, model_form):
            return RECOVERED
    except Exception as error:  # SRBench too counts any failure inside SymPy as a miss.
        return Verdict(False, f"SymPy raised {type(error).__name__}")
    return Verdict(False, "neither difference nor ratio is constant")


def _rounded_form(expression: Expression) -> sympy.Expr:
    # Replace pi in the text, so that sqrt(2*pi) becomes one decimal before SymPy can split it.
    text = re.sub(r"\bpi\b", "3.1415926535", str(expression))
    form = parse(text, names=expression.names).sympy()
    by_name = dict(zip(expression.names, _symbols(len(expression.names)), strict=True))
    return _round(form.xreplace({symbol: by_name[symbol.name] for symbol in form.free_symbols}))


def _symbols(columns: int) -> list[sympy.Symbol]:
    """Symbols without assumptions, as in SRBench: it does not know that sqrt(x**2) is x."""
    return [sympy.Symbol(f"x{column}") for column in range(columns)]


def _round(form: sympy.Expr) -> sympy.Expr:
    return form.xreplace(
        {
            number: sympy.S.Zero if abs(number) < 1e-4 else sympy.Float(round(number, 3), 3)
            for number in form.atoms(sympy.Float)
        }
    )


def _is_degenerate(form: sympy.Expr) -> bool:
    return bool(form.is_zero) or form.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo)


def _matches(true_form: sympy.Expr, model_form: sympy.Expr) -> bool:
    simplified = sympy.simplify(model_form, ratio=1)
    if _is_degenerate(simplified):
        return False
    ratio, difference = _round(simplified / true_form), _round(true_form - simplified)
    return (
        _is_constant(difference)
        or (not ratio.is_zero and _is_constant(ratio))
        or _is_constant(_round(sympy.simplify(difference, ratio=1)))
    )


def _is_constant(form: sympy.Expr) -> bool:
    return not form.has(sympy.nan, sympy.zoo) and bool(form.is_constant())


def _may_match(true_form: sympy.Expr, model_form: sympy.Expr, X: np.ndarray) -> bool:
    """False only if both the difference and the ratio plainly vary from point to point."""
    both = sympy.lambdify(_symbols(X.shape[1]), [true_form, model_form], "numpy")
    low, high = np.log(_PROBE_RANGE)
    probes = np.exp(np.random.default_rng(0).uniform(low, high, (_PROBES, X.shape[1])))
    for points, slack in ((X, 0.0), (probes, _ROUNDED_AWAY)):
        with np.errstate(all="ignore"):
            values = np.array([np.broadcast_to(v, len(points)) for v in both(*points.T)])
            true, model = values[:, np.isfinite(values).all(axis=0)]
            ratio = np.abs(model / true)
            if (
                len(true) >= _FEWEST_POINTS
                and _spread(true - model) > _SCREEN_TOLERANCE * _spread(true) + slack
                and _spread(ratio) > _SCREEN_TOLERANCE * np.median(ratio)
            ):
                return False
    return True


def _spread(values: np.ndarray) -> float:
    return float(np.median(np.abs(values - np.median(values))))


@contextmanager
def _processor_time_limit(seconds: float) -> Iterator[None]:
    """Raises in the calling thread. A signal could not: Dask runs tasks off the main one."""
    thread = ctypes.c_ulong(threading.get_ident())
    raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
    deadline = time.process_time() + seconds
    is_inside, ended = True, threading.Event()

    def watch() -> None:
        # It repeats, in case a bare `except` swallows the first interruption.
        while not ended.wait(min(seconds, 0.5)) and is_inside:
            if time.process_time() >= deadline and is_inside:
                raise_in(thread, ctypes.py_object(_OutOfTime))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        is_inside = False
        ended.set()
