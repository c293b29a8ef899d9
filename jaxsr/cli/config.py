"""TOML files: a sweep, or the estimator's arguments for one fit, with the flags that override."""

import tomllib
from pathlib import Path
from typing import Any

from jaxsr.cli.messages import about, note
from jaxsr.estimators.nesting import merged
from jaxsr.estimators.parameters import from_table
from jaxsr.estimators.regressor import SymbolicRegressor
from jaxsr.tables.text import read_text


def model_arguments(
    config: Path | None, kind: type[Any] = SymbolicRegressor, /, **flags: Any
) -> dict[str, Any]:
    """Checked arguments for the estimator `kind`. A flag that is None was not given."""
    arguments: dict[str, Any] = {"random_state": 0}
    if config is not None:
        with about(config):
            arguments |= _model_table(read_toml(config), kind)
    arguments |= {name: value for name, value in flags.items() if value is not None}
    kind(**arguments).check_options()
    return arguments


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"This is not valid TOML: {error}.") from None


def _model_table(document: dict[str, Any], kind: type[Any]) -> dict[str, Any]:
    others = [key for key in document if key != "model"]
    if others or not isinstance(document.get("model", {}), dict):
        from jaxsr.experiments.sweeps.config import check_keys

        check_keys(document)
        note(f"Using only the config's [model]. For sweeps alone: {', '.join(others)}.")
    model = merged({}, document.get("model", {}))
    parameters = from_table(kind, model).get_params(deep=False)
    return {name: parameters[name] for name in model}
