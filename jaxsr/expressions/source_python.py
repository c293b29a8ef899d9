"""A formula as a Python function that needs only NumPy, JAX or PyTorch."""

import keyword
import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxsr.expressions.display import printable
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.nodes import Node, Variable, custom_operators, used_columns
from jaxsr.expressions.statements import Dialect, Statements


class _Library(NamedTuple):
    imports: str
    prefix: str
    special: str  # The module with the special functions, and how to import it.
    special_import: str
    conversion: str
    constant: str
    scalar_argument: str = "{}"
    float32_remedy: str = ""


LIBRARIES = {
    "numpy": _Library(
        "import numpy as np",
        "np",
        "scipy.special",
        "import scipy.special",
        "X = np.asarray(X, dtype=np.float64)",
        "np.full(X.shape[:-1], {})",
    ),
    "jax": _Library(
        "import jax.numpy as jnp",
        "jnp",
        "jax.scipy.special",
        "import jax.scipy.special",
        "X = jnp.asarray(X, dtype=float)",
        "jnp.full(X.shape[:-1], {}, X.dtype)",
        float32_remedy="Call it inside `with jax.enable_x64(True):`.",
    ),
    "torch": _Library(
        "import torch",
        "torch",
        "torch.special",
        "",
        "if not (torch.is_tensor(X) and X.is_floating_point()):\n"
        "        X = torch.asarray(X, dtype=torch.float64, copy=True)",
        "X.new_full(X.shape[:-1], {})",
        scalar_argument="X.new_tensor({})",
        float32_remedy="Pass a float64 tensor.",
    ),
}
RESERVED = frozenset(
    "X np jnp jax torch scipy columns pdiv float getattr hasattr set ValueError".split()
) | set(keyword.kwlist)

_FUNCTIONS = (
    {name: name for name in "sqrt exp log sin cos tan sinh cosh tanh abs floor ceil sign".split()}
    | {f"a{name}": f"arc{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()}
    | {"min": "minimum", "max": "maximum"}
)
_SPECIAL = {"erf": "erf", "erfc": "erfc", "loggamma": "gammaln", "gamma": "gamma"}
_PDIV = "def pdiv(a, b):\n    return {0}.where(b == 0, 0.0, a/{0}.where(b == 0, 1.0, b))"


def python_source(expression: Expression, name: str, language: str) -> str:
    library, root = LIBRARIES[language], expression.root
    variables = _variables(root, expression.names)
    code = Statements(root, variables, _dialect(language, root))
    imports = [library.imports]
    if code.called & set(_SPECIAL) and library.special_import:
        imports.append(library.special_import)
    result = library.constant.format(code.result) if code.is_constant else code.result
    body = [
        '"""One value for each row of X."""',
        *(f"# {f} has no form in this library: pass it as a function." for f in code.externals),
        *_input_checks(expression, library),
        *(f"{v} = X[..., {k}]{_remark(v, expression.names[k])}" for k, v in variables.items()),
        *(f"{variable} = {value}" for variable, value in code.steps),
        f"return {'1.0*' * isinstance(root, Variable)}{result}",  # Never a view of X.
    ]
    signature = ", ".join(["X", *["*"] * bool(code.externals), *code.externals])
    # No name may stand in the first two lines, where a comment can set the file's encoding.
    function = [f"# {printable(str(expression))}", f"def {name}({signature}):"]
    function += [f"    {line}" for line in body]
    helpers = [_PDIV.format(library.prefix)] * ("pdiv" in code.called)
    return "\n\n\n".join(["\n".join(imports), *helpers, "\n".join(function)]) + "\n"


def _dialect(language: str, root: Node) -> Dialect:
    library = LIBRARIES[language]
    functions = {name: f"{library.prefix}.{word}" for name, word in _FUNCTIONS.items()}
    functions |= {name: f"{library.special}.{word}" for name, word in _SPECIAL.items()}
    if language == "torch":
        del functions["gamma"]
    clashes = any(_is_taken(operator.name) for operator in custom_operators(root))
    return Dialect(
        functions | {"pdiv": "pdiv"},
        infinity=f"{library.prefix}.inf",
        nan=f"{library.prefix}.nan",
        choice=library.prefix + ".where({}, {}, {})",
        external="{}_" if clashes else "{}",
        scalar_argument=library.scalar_argument,
    )


def _is_taken(word: str) -> bool:
    return word in RESERVED or re.fullmatch(r"[tx][0-9]+", word) is not None


def _variables(root: Node, names: Sequence[str]) -> dict[int, str]:
    """A column keeps its name if that is a harmless identifier, and is otherwise x0, x1, ..."""
    operators = {f"{o.name}{end}" for o in custom_operators(root) for end in ("", "_")}

    def variable(column: int) -> str:
        name = names[column]
        is_plain = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
        return name if is_plain and not _is_taken(name) and name not in operators else f"x{column}"

    return {column: variable(column) for column in used_columns(root)}


def _remark(variable: str, name: str) -> str:
    return "" if variable == name else f"  # {name!r}"


def _input_checks(expression: Expression, library: _Library) -> list[str]:
    width = len(expression.names)
    is_frame = 'hasattr(X, "columns")'
    if expression.is_numbered:
        is_frame = 'set(columns) & set(getattr(X, "columns", ()))'
    is_open = expression.is_numbered and expression.ranges is None
    lines = [
        f"columns = {list(expression.names)!r}",
        f"if {is_frame}:",
        "    X = X[columns].to_numpy(dtype=float)",
        library.conversion,
        f"if X.shape[-1] {'<' if is_open else '!='} {width}:",
        f'    raise ValueError("X must have shape (rows, {width}).")',
    ]
    if expression.float32_hazard and library.float32_remedy:
        message = f"Not safe in float32: {expression.float32_hazard}. {library.float32_remedy}"
        lines += [f"if X.dtype != {library.prefix}.float64:", f"    raise ValueError({message!r})"]
    return lines
