from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser

from jaxsr import Expression, Front, parse
from jaxsr.expressions.front import Entry

SECONDS = (1.7e9, 1.7e9 + 100)


def fitted(text, *ranges):
    parsed = parse(text)
    return Expression(parsed.root, parsed.names, ranges)


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        ("2.51234567891234*t - 4270987654.151978", SECONDS),
        ("3.14159*exp(-0.0512345678*(t - 1700000012.3456))", SECONDS),
        ("sin(0.31234567891234*t + 0.2345678)", SECONDS),
        ("1.23456789*max(0, t - 1700000090.123)", SECONDS),
        ("4000.3712345 + 0.51234567*t", (0, 1)),
        ("1.23456789e-9*t**2 + 4.56789123e-10", (0, 1)),
        ("1.23456789e20*t - 4.56789123e25", (0, 1)),
    ],
)
@pytest.mark.parametrize("digits", [2, 6])
def test_the_rounded_text_still_predicts(text, bounds, digits):
    expression, rows = fitted(text, bounds), np.linspace(*bounds, 500)[:, None]
    values = expression(rows)
    error = np.abs(parse(expression.text(digits))(rows) - values).max()
    assert error < {2: 0.03, 6: 1e-4}[digits] * np.ptp(values)
    assert digits == 6 or len(expression.text(digits)) < len(text)


def test_ordinary_constants_get_just_the_digits_asked_for():
    expression = fitted("1.23456789e-9*t**(3/2)*exp(-0.4321987*t) + pi*1.987654e-10", (0, 20))
    assert expression.text(3) == "1.23e-09*t**(3/2)*exp(-0.432*t) + pi*1.99e-10"


@pytest.mark.parametrize(
    ("text", "loss", "shown"),
    [
        ("4000.0312345", 1.0, "4000.03"),
        ("1700000000.512345", 1.0, "1700000000.51"),
        ("1.23456789e-09", 1e-20, "1.23457e-09"),
        ("1.2345678912*t", 1e-10, "1.2345679*t"),
    ],
)
def test_the_front_shows_enough_digits_for_its_losses(text, loss, shown):
    expression = Expression(parse(text, ["t"]).root, ["t"], [(0, 1)])
    assert repr(Front([Entry(expression, loss)], 0)).split()[-1] == shown


ODD = parse("`<b>`*`a\nb\x1b` + `$x$ & 5%`")
FRONT = Front([Entry(parse("1.5e-9*`<b>`", ODD.names), 2.5e-7), Entry(ODD, 0.0)], chosen=1)


def test_odd_names_stay_text_in_terminals_and_html():
    shown = r"`<b>`*`a\nb\x1b` + `$x$ & 5%`"
    assert repr(FRONT).splitlines()[2].endswith(shown)
    table = ElementTree.fromstring(FRONT._repr_html_())
    assert [cell.text or "" for cell in table[2].iter("code")] == ["*", "5", "0", shown]
    assert not list(table.iter("b"))


def test_the_front_as_a_latex_table():
    assert FRONT.latex().splitlines()[4:6] == [
        r" & 3 & $2.5 \cdot 10^{-7}$ & $1.5 \cdot 10^{-9} \, \text{\textless{}b\textgreater{}}$ \\",
        r"$\star$ & 5 & $0.0$ & $\text{\textless{}b\textgreater{}} \, \text{a b } + "
        r"\text{\$x\$ \& 5\%}$ \\",
    ]


def test_notebooks_get_latex_unless_a_name_would_break_it():
    shown = fitted("1.23456789*sqrt(`speed (m/s)`)/theta_0", (1, 2), (1, 2))._repr_latex_()
    assert shown == r"$\displaystyle \frac{1.23457 \, \sqrt{\text{speed (m/s)}}}{\theta_{0}}$"
    assert MathTextParser("path").parse(shown.replace(r"\displaystyle", "")).width > 0
    assert ODD._repr_latex_() is None
