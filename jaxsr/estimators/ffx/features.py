"""`FFXFeatures`: the bases that FFX finds useful, as columns for another model."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from jaxsr.checks import require_integer
from jaxsr.estimators.ffx.search import checked_parameters, sparse_models
from jaxsr.estimators.validation import prediction_data, training_data
from jaxsr.expressions.expression import Expression, column_ranges
from jaxsr.expressions.nodes import Variable
from jaxsr.ffx.options import FFXOptions


class FFXFeatures(TransformerMixin, BaseEstimator):
    """Replaces the columns by the bases of the models on FFX's front.

    Parameters
    ----------
    max_features : int, optional
        The most bases to keep. Those of smaller models come first.
    operators, options
        As for `FFXRegressor`.

    Attributes
    ----------
    bases_ : tuple of Expression
        One for each output column. If no basis beats the mean, they are the input columns.
    """

    def __init__(
        self,
        *,
        max_features: int | None = None,
        operators: Sequence[str] | None = None,
        options: FFXOptions | None = None,
    ) -> None:
        self.max_features = max_features
        self.operators = operators
        self.options = options

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        options, operators = checked_parameters(self.options, self.operators)
        most = self.max_features
        most = None if most is None else require_integer("max_features", most, 1)
        X, y, weights, names = training_data(self, X, y, sample_weight)
        models = sparse_models(X, y, weights, options=options, operators=operators)
        bases = list(dict.fromkeys(basis for model in models for basis in model))
        bases, ranges = bases or [Variable(j) for j in range(len(names))], column_ranges(X)
        self.bases_ = tuple(Expression(basis, names, ranges) for basis in bases[:most])
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The bases' values, in float64; NaN where one is undefined."""
        check_is_fitted(self, "bases_")
        X = prediction_data(self, X)
        return np.column_stack([basis(X) for basis in self.bases_])

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """The bases as text."""
        check_is_fitted(self, "bases_")
        fitted = self.bases_[0].names
        names = fitted if input_features is None else tuple(input_features)
        if len(names) != len(fitted):
            raise ValueError(f"input_features should have length equal to {len(fitted)}.")
        if names != fitted and hasattr(self, "feature_names_in_"):
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array([str(Expression(basis.root, names)) for basis in self.bases_], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
