"""The method of Ruijter (2017) for implicit equations."""

from jaxsr.estimators.thesis.options import ThesisOptions

__all__ = ["ThesisOptions"]
