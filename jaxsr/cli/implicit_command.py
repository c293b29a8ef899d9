"""`jaxsr implicit`."""

import typer

app = typer.Typer()
