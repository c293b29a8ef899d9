import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import pytest
import scipy.special
import sympy

from jaxsr import Operator, parse

ERFC = Operator("erfc", jax.scipy.special.erfc, sympy.erfc)
BLEND = Operator("soft_blend", lambda a, b: jnp.logaddexp(a, b))
FORMULA = parse("2.5*erfc(a) + soft_blend(a, b)", operators=["add", ERFC, BLEND])


def test_they_are_parsed_by_name():
    assert FORMULA.names == ("a", "b")
    expected = 2.5 * scipy.special.erfc(0.3) + np.logaddexp(0.3, 2.0)
    assert FORMULA([[0.3, 2.0]])[0] == pytest.approx(expected, rel=1e-14)
    assert parse(str(FORMULA), operators=[ERFC, BLEND]) == FORMULA
    with pytest.raises(ValueError, match="unknown function 'soft_blend'"):
        parse(str(FORMULA), operators=[ERFC])


def test_one_without_a_sympy_form_still_prints():
    a, b = sympy.symbols("a b")
    assert FORMULA.sympy() == 2.5 * sympy.erfc(a) + sympy.Function("soft_blend")(a, b)
    assert r"\operatorname{soft\_blend}\left(a, b\right)" in FORMULA.latex()
    assert parse("soft_blend(1, 2)*a", operators=[BLEND]).sympy().has(sympy.Function("soft_blend"))
