"""Problem suites, the rules that judge recovery, and sweeps with their reports."""

from jaxsr.experiments.form_rule import judge_form
from jaxsr.experiments.problems import Input, Problem, Sample
from jaxsr.experiments.random_formulas import random_problem
from jaxsr.experiments.srbench_rule import judge_srbench
from jaxsr.experiments.suites import SUITES, load_suite
from jaxsr.experiments.verdicts import Verdict

__all__ = [
    "SUITES",
    "Input",
    "Problem",
    "Sample",
    "Verdict",
    "judge_form",
    "judge_srbench",
    "load_suite",
    "random_problem",
]
