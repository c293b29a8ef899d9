"""`jaxsr sweep` and `jaxsr report`."""

import typer

app = typer.Typer()
