"""A formula as a C99 function that needs only <math.h>."""

from jaxsr.expressions.display import printable
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.nodes import used_columns
from jaxsr.expressions.statements import Dialect, Statements

_FUNCTIONS = {
    name: name
    for name in "pow sqrt exp log sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh "
    "atanh floor ceil erf erfc".split()
} | {"abs": "fabs", "gamma": "tgamma", "loggamma": "lgamma"}
# Unlike fmin and fmax, these pass a NaN on.
_HELPERS = {
    "min": "a < b || isnan(a) ? a : b",
    "max": "a > b || isnan(a) ? a : b",
    "pdiv": "b == 0 ? 0 : a/b",
}
RESERVED = frozenset(
    "auto bool break case char const continue default do double else enum extern false float for "
    "goto if inline int long main register restrict return short signed sizeof static struct "
    "switch true typedef union unsigned void volatile while isnan INFINITY NAN".split()
) | set(_FUNCTIONS.values())


def c_source(expression: Expression, name: str) -> str:
    """Columns' names appear only in comments: any word may be a macro in the user's program."""
    root = expression.root
    columns = used_columns(root)
    functions = _FUNCTIONS | {helper: f"{name}_{helper}" for helper in _HELPERS}
    dialect = Dialect(functions, "INFINITY", "NAN", "({} ? {} : {})", external=name + "_{}")
    code = Statements(root, {column: f"x[{column}]" for column in columns}, dialect)
    lines = ["#include <math.h>", ""]
    for external, operator in code.externals.items():
        lines += [
            f"// The operator {operator.name} has no form in C. Define it as this function.",
            f"extern double {external}({', '.join(['double'] * operator.arity)});",
            "",
        ]
    for helper in sorted(code.called & set(_HELPERS)):
        body = f"{{ return {_HELPERS[helper]}; }}"
        lines += [f"static double {functions[helper]}(double a, double b) {body}", ""]
    # No comment can end in a backslash, which would swallow the next line: names are quoted.
    lines += [
        f"// {printable(str(expression))}",
        f"// x is one row, of length {len(expression.names)}.",
        *(f"//   x[{column}] is {expression.names[column]!r}" for column in columns),
        f"double {name}(const double *x)",
        "{",
        *["    (void)x;"] * code.is_constant,
        *(f"    const double {variable} = {value};" for variable, value in code.steps),
        f"    return {code.result};",
        "}",
    ]
    return "\n".join(lines) + "\n"
