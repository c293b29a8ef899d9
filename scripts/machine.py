"""The hardware and versions behind a benchmark's figures."""

from collections.abc import Sequence

from jaxsr.experiments.machine import describe, environment


def describe_machine(tools: Sequence[str] = ()) -> str:
    return describe(environment(with_operon="operon" in tools))
