"""Stand-alone source code for a formula."""

import re

from jaxsr.expressions import source_c, source_python
from jaxsr.expressions.expression import Expression
from jaxsr.hints import refuse_unknown

LANGUAGES = (*source_python.LIBRARIES, "c")


def to_source(expression: Expression, language: str, name: str) -> str:
    refuse_unknown([language], LANGUAGES, "language", {"python": "numpy"})
    reserved = source_c.RESERVED if language == "c" else source_python.RESERVED
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise ValueError(f"The function's name must be a word such as 'formula', not {name!r}.")
    if name in reserved:
        raise ValueError(f"The name {name!r} is taken in {language} source. Choose another.")
    if language == "c":
        return source_c.c_source(expression, name)
    return source_python.python_source(expression, name, language)
