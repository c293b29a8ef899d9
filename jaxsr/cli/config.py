"""The estimator's arguments, from a TOML file and the flags that override it."""

import tomllib
from pathlib import Path
from typing import Any

from jaxsr.cli.messages import about
from jaxsr.estimators.parameters import from_table
from jaxsr.estimators.regressor import SymbolicRegressor
from jaxsr.hints import refuse_unknown
from jaxsr.tables.text import read_text


def model_arguments(config: Path | None, **flags: Any) -> dict[str, Any]:
    """Checked arguments for `SymbolicRegressor`. A flag that is None was not given."""
    arguments: dict[str, Any] = {"random_state": 0}
    if config is not None:
        with about(config):
            arguments |= _read_config(config)
    arguments |= {name: value for name, value in flags.items() if value is not None}
    SymbolicRegressor(**arguments).check_options()
    return arguments


def _read_config(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"This is not valid TOML: {error}.") from None
    options = SymbolicRegressor().get_params()
    for key in document:
        if key in options:
            raise ValueError(f"{key!r} belongs under a line that says [model].")
    refuse_unknown(document, ["model"], "table")
    model = document.get("model", {})
    if not isinstance(model, dict):
        raise ValueError("'model' must be a table: a line that says [model], then its keys.")
    parameters = from_table(SymbolicRegressor, model).get_params()
    return {name: parameters[name] for name in model}
