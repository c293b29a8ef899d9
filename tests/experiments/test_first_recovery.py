import numpy as np
import pytest

from jaxsr import parse
from jaxsr.estimators.job import Report
from jaxsr.experiments import Input, Problem, first_recovery
from jaxsr.experiments.first_recovery import Course
from jaxsr.experiments.sweeps.explicit_trials import LawTrial
from jaxsr.expressions.front import Entry, Front

TRIAL = LawTrial(Problem("p", "2.5*x0", (Input("x0", 1, 2),)), True, seed=0, noise=0.01)
BOTH = {"recovered": True, "srbench": True, "test_error": 1e-3}


def course(stopped, is_peer):
    def report(seconds):
        return Report(1000, 0, seconds, 0.0, 0, "cpu", stopped)

    def front(*texts):
        return Front([Entry(parse(text), np.nan) for text in texts], chosen=len(texts) - 1)

    fronts = [
        front("x0"),
        front("2.501*x0", "2.5*x0 + 0.004*sin(x0)"),
        front("x0", "2.5*x0 + 0.001"),  # SRBench's rule allows an offset.
        front("2.502*x0"),
    ]
    return Course([(report(at), f) for at, f in enumerate(fronts, 1)], report(10), is_peer)


@pytest.mark.parametrize(
    ("stopped", "is_peer", "form", "srbench"),
    [("time", False, 4, 3), ("time", True, 2, 2), ("exact", False, 10, 10)],
)
def test_jaxsr_must_choose_the_law_and_the_peer_only_hold_it(stopped, is_peer, form, srbench):
    times = TRIAL.times(BOTH, course(stopped, is_peer))
    assert times == {"recovered_seconds": form, "srbench_seconds": srbench}


def test_a_run_that_ends_without_the_law_has_no_time():
    assert TRIAL.times({"recovered": False, "test_error": 0.1}, course("time", True)) == {}


@pytest.mark.parametrize(("is_peer", "seconds"), [(True, 1), (False, 10)])
def test_what_cannot_be_judged_in_time_favours_the_peer(monkeypatch, is_peer, seconds):
    monkeypatch.setattr(first_recovery, "JUDGING_SECONDS", 0)
    assert TRIAL.times(BOTH, course("time", is_peer))["recovered_seconds"] == seconds
