"""Point clouds with known implicit equations, and the rules that judge what is found in them."""

from jaxsr.experiments.implicit_sets.harder import HARDER
from jaxsr.experiments.implicit_sets.judging import ImplicitJudgement, judge_equations
from jaxsr.experiments.implicit_sets.problems import Cloud, ImplicitProblem
from jaxsr.experiments.implicit_sets.thesis import THESIS

__all__ = [
    "IMPLICIT_SUITES",
    "Cloud",
    "ImplicitJudgement",
    "ImplicitProblem",
    "implicit_problem",
    "judge_equations",
    "load_implicit_suite",
]

_SUITES = {"implicit-thesis": THESIS, "implicit-harder": HARDER, "implicit": THESIS + HARDER}
IMPLICIT_SUITES = tuple(_SUITES)


def load_implicit_suite(name: str) -> list[ImplicitProblem]:
    if name not in _SUITES:
        raise ValueError(f"Unknown suite {name!r}. The implicit suites are: {', '.join(_SUITES)}.")
    return list(_SUITES[name])


def implicit_problem(name: str) -> ImplicitProblem:
    problems = {problem.name: problem for problem in _SUITES["implicit"]}
    if name not in problems:
        raise ValueError(f"Unknown set {name!r}. The sets are: {'; '.join(problems)}.")
    return problems[name]
