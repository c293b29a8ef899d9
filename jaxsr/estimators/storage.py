"""Saving and loading models. A formula is stored as its text, and loading runs no code.

An estimator with more to keep than its front and report has `_fitted_fields()`, which gives them
in the types of JSON, and `_restore(document)`, which checks and sets them.
"""

import importlib
import math
import numbers
import os
from collections.abc import Iterable
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np

from jaxsr.estimators.documents import field, read_document, reading, write_document
from jaxsr.estimators.parameters import from_table, plain, to_table
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import custom_operators
from jaxsr.expressions.parsing import parse
from jaxsr.trees.operators import Operator

# They are imported only where needed: predicting from a file can do without scikit-learn.
_ESTIMATORS = ("SymbolicRegressor", "FFXRegressor", "ImplicitRegressor")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator or an `Expression` to a JSON file, replacing any there."""
    write_document(Path(path), to_document(model))


def load(path: str | os.PathLike[str], operators: Iterable[str | Operator] = ()) -> Any:
    """Read what `save` wrote. A truncated, edited or newer file raises `ValueError`.

    A file holds no code, so `operators` must have any `jaxsr.Operator` that its formulas use.
    """
    with reading(Path(path)):
        return from_document(read_document(Path(path)), operators)


def load_expression(path: str | os.PathLike[str]) -> Expression:
    """The saved expression, or the one that a saved regressor chose."""
    with reading(Path(path)):
        document = _with_operators(read_document(Path(path)), ())
        if field(document, "kind", str) == "Expression":
            return read_formula(document, document)
        if "targets" in document:
            raise ValueError("it has several targets. Save one of its estimators_, or use Python")
        return read_front(document, document).best


def _with_operators(document: dict[str, Any], given: Iterable[str | Operator]) -> dict[str, Any]:
    """The document, with the custom operators themselves in place of their names."""
    given = [given] if isinstance(given, Operator) else given
    operators = {str(item.name): item for item in given if isinstance(item, Operator)}
    needed = field(document, "operators", list) if "operators" in document else []
    if missing := [name for name in needed if name not in operators]:
        example = ", ".join(f"jaxsr.Operator({name!r}, ...)" for name in missing)
        raise ValueError(
            f"it uses the custom operator {missing[0]!r}, whose code a file cannot hold. "
            f"In Python, call jaxsr.load(path, operators=[{example}])"
        )
    return document | {"operators": operators}


def to_document(model: Any) -> dict[str, Any]:
    """The content of a model's file."""
    if isinstance(model, Expression):
        return {"kind": "Expression", **write_formula(model), **_columns(model), **_needs([model])}
    from sklearn.utils.validation import check_is_fitted

    kind = next((base.__name__ for base in type(model).__mro__ if base.__name__ in _ESTIMATORS), "")
    if not kind:
        raise TypeError(
            f"save(model, path) takes an Expression, or a fitted {' or '.join(_ESTIMATORS)}, "
            f"not {type(model).__name__}."
        )
    check_is_fitted(model, "front_")
    parameters = to_table(model)
    models = getattr(model, "estimators_", [model])
    if not isinstance(getattr(model, "random_state", None), numbers.Integral | None):
        parameters["random_state"] = models[0].report_.seed  # what the generator gave
    if len(models) > 1:
        return {"kind": kind, "parameters": parameters, "targets": list(map(to_document, models))}
    return {
        "kind": kind,
        **write_front(model.front_),
        **_columns(model.front_.best),
        "named": hasattr(model, "feature_names_in_"),
        "parameters": parameters,
        "report": plain(model.report_._asdict()),
        **_needs(entry.expression for entry in model.front_),
        **model._fitted_fields(),
    }


def from_document(document: dict[str, Any], operators: Iterable[str | Operator] = ()) -> Any:
    """The inverse of `to_document`."""
    document = _with_operators(document, operators)
    custom = document["operators"]
    if (kind := field(document, "kind", str)) == "Expression":
        return read_formula(document, document)
    if kind not in _ESTIMATORS:
        raise ValueError(f"it holds a {kind!r}, which this jaxsr does not know")
    from jaxsr.estimators.job import Report

    model = from_table(
        getattr(importlib.import_module("jaxsr"), kind), field(document, "parameters", dict)
    )
    if isinstance(model.operators, list):
        model.operators = [custom.get(name, name) for name in model.operators]
    if "targets" in document and kind == "SymbolicRegressor":
        targets = field(document, "targets", list)
        if len(targets) < 2 or any(
            field(t, "kind", str) != kind or "targets" in t for t in targets
        ):
            raise ValueError("its field 'targets' does not hold a model for each")
        model._gather([from_document(target, custom.values()) for target in targets])
        document = targets[0]
    else:
        model.front_ = read_front(document, document)
        model.report_ = Report(**field(document, "report", dict))
        model._restore(document)
    model.n_features_in_ = len(document["names"])
    if field(document, "named", bool):
        model.feature_names_in_ = np.array(document["names"], dtype=object)
    return model


def write_formula(expression: Expression) -> dict[str, Any]:
    text = str(expression)
    try:
        parse(text, expression.names, custom_operators(expression.root))
    except ValueError as error:
        raise ValueError(f"Cannot save {text[:200]}, as it would not load. {error}") from None
    return {"formula": text}


def read_formula(record: Any, document: dict[str, Any]) -> Expression:
    """What `write_formula` wrote, over the document's columns."""
    operators = document.get("operators", {}).values()
    parsed = parse(field(record, "formula", str), field(document, "names", list), operators)
    return Expression(parsed.root, parsed.names, field(document, "ranges", list, NoneType))


def write_front(front: Front) -> dict[str, Any]:
    entries = [{**write_formula(formula), "loss": plain(loss)} for formula, loss in front]
    return {"front": entries, "chosen": front.chosen}


def read_front(record: Any, document: dict[str, Any]) -> Front:
    """What `write_front` wrote, over the document's columns."""
    entries = []
    for entry in field(record, "front", list):
        loss = field(entry, "loss", float, int, NoneType)
        entries.append(Entry(read_formula(entry, document), math.inf if loss is None else loss))
    return Front(entries, field(record, "chosen", int))


def _needs(expressions: Iterable[Expression]) -> dict[str, list[str]]:
    names = {str(o.name) for expression in expressions for o in custom_operators(expression.root)}
    return {"operators": sorted(names)} if names else {}


def _columns(expression: Expression) -> dict[str, Iterable[Any] | None]:
    return {"names": plain(expression.names), "ranges": plain(expression.ranges)}
