"""The settings that a sweep compares: each variant at each point of the grid."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jaxsr.estimators.nesting import merged
from jaxsr.experiments.sweeps import values
from jaxsr.experiments.sweeps.models import build, estimator_class

MAX_SETTINGS = 20_000
# These are no estimator's arguments, but they vary as if they were.
SWITCHES = ("estimator", "known_units")


class Setting(NamedTuple):
    axes: dict[str, Any]  # What sets it apart from the others, by the keys that vary.
    estimator: str
    table: dict[str, Any]
    known_units: bool

    @property
    def label(self) -> str:
        parts = [
            values.show(value) if key in ("variant", "estimator") else f"{key}={values.show(value)}"
            for key, value in self.axes.items()
        ]
        return ", ".join(parts) or self.estimator


def read_settings(document: Mapping[str, Any], estimator: str) -> list[Setting]:
    """Every setting, checked. `estimator` is for those that name none."""
    model = merged({"estimator": estimator}, values.table("model", document.get("model", {})))
    model.pop("random_state", None)  # It is the first of the seeds.
    grid = dict(grid_axes(values.table("grid", document.get("grid", {}))))
    for key in (key for key in SWITCHES if key in document):
        if key in grid:
            raise ValueError(f"{key} is given both at the top of the file and in [grid].")
        if isinstance(document[key], list):
            grid = {key: values.as_list(key, document[key]), **grid}
        else:
            model[key] = document[key]
    variants = _variants(document, grid)
    if (count := len(variants) * math.prod(map(len, grid.values()))) > MAX_SETTINGS:
        raise ValueError(f"The grid has {count:,} settings; the limit is {MAX_SETTINGS:,}.")

    settings = []
    for (name, variant), *point in itertools.product(variants.items(), *grid.values()):
        axes = dict(zip(grid, point, strict=True))
        table = merged(merged(model, variant), axes)
        settings.append(_checked(({"variant": name} if name else {}) | axes, table))
    return settings


def grid_axes(grid: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in grid.items():
        if isinstance(value, dict) and value and not prefix:  # TOML's reading of a.b = [...]
            yield from grid_axes(value, f"{key}.")
        elif key in ("random_state", "seed"):
            raise ValueError(f"In place of {key} in [grid], put seeds at the top of the file.")
        elif not isinstance(value, list):
            raise ValueError(
                f"{prefix}{key} in [grid] must be a list of the values to try, not {value!r}. "
                "A single value belongs in [model]."
            )
        else:
            yield prefix + key, values.as_list(f"{prefix}{key} in [grid]", value)


def _variants(document: Mapping[str, Any], grid: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    variants = {}
    for name, table in values.table("variants.NAME", document.get("variants", {})).items():
        variants[name] = variant = merged({}, values.table(f"variants.{name}", table))
        if "random_state" in variant:
            raise ValueError(f"[variants.{name}] cannot set random_state: all share the seeds.")
        for key in grid:
            head, _, rest = key.partition(".")
            if head in variant and not (rest and rest not in values.table(head, variant[head])):
                raise ValueError(f"{key} is set both in [variants.{name}] and in [grid].")
    return variants or {"": {}}


def _checked(axes: dict[str, Any], table: dict[str, Any]) -> Setting:
    estimator = table.pop("estimator")
    known_units = values.switch("known_units", table.pop("known_units", False))
    setting = Setting(axes, estimator, table, known_units)
    takes_units = "units" in estimator_class(estimator)().get_params()
    try:
        if known_units and not takes_units:
            raise ValueError(f"known_units is true, but {estimator!r} takes no units.")
        build(estimator, table).check_options()
    except (ValueError, TypeError) as error:
        where = f"With {setting.label}" if axes else "In [model]"
        raise ValueError(f"{where}: {error}") from None
    return setting
