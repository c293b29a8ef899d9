"""The method of Ruijter (2017) for implicit equations."""

from jaxsr.estimators.thesis.options import ThesisOptions
from jaxsr.estimators.thesis.run import check_thesis, run_thesis

__all__ = ["ThesisOptions", "check_thesis", "run_thesis"]
