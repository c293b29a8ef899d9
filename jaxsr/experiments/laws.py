"""Named laws of chemistry, biology and engineering, with real constants, units and ranges."""

import tomllib
from importlib.resources import files
from typing import Literal

from jaxsr.experiments.problems import Input, Problem


def load_laws(half: Literal["tune", "held-out"]) -> list[Problem]:
    text = (files("jaxsr.experiments") / "data" / f"laws-{half}.toml").read_text(encoding="utf-8")
    return [
        Problem(
            name=law["name"],
            formula=law["formula"],
            inputs=tuple(Input(**variable) for variable in law["variables"]),
            discipline=law["field"],
            unit=law["unit"],
            held_out=half == "held-out",
        )
        for law in tomllib.loads(text)["law"]
    ]
