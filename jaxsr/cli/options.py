"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxsr.cli.messages import plain_errors


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="A table: CSV or other text, xlsx, Parquet or npy, perhaps compressed. "
        "Use - for standard input.",
    ),
]
Columns = Annotated[
    list[str] | None, _option("A,B", "The columns to use.  [default: all that hold numbers]")
]
Exclude = Annotated[list[str] | None, _option("A,B", "Columns to leave out.")]
Weights = Annotated[str | None, _option("COLUMN", "The weight of each row.")]
TimeLimit = Annotated[
    float | None,
    _option("S", "Seconds to search, not counting compilation.  [default: a fixed amount of work]"),
]
Seed = Annotated[int | None, _option("N", "The random seed.  [default: 0]")]
Operators = Annotated[str | None, _option("A,B", "What formulas may use, such as add,mul,sin.")]
MaxSize = Annotated[int | None, _option("N", "The most symbols in a formula.")]
Config = Annotated[
    Path | None,
    _option("F", "A TOML file with the estimator's arguments under [model]. Flags override it."),
]
Checkpoint = Annotated[
    Path | None,
    _option("FILE", "Save the search here as it runs, and resume from it if it exists."),
]
Out = Annotated[Path | None, _option("DIR", "A folder for model.json and front.csv.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]

_READING = {
    "sheet": Annotated[
        str | None, _option("NAME", "A workbook's sheet.  [default: the first with numbers]")
    ],
    "encoding": Annotated[
        str | None, _option("NAME", "For text that is not UTF-8, UTF-16 or Windows-1252.")
    ],
    "delimiter": Annotated[str | None, _option("C", "A character, or 'tab' or 'space'.")],
    "decimal": Annotated[str | None, _option("MARK", "The decimal mark: '.' or ','.")],
    "header": Annotated[int | None, _option("LINE", "The line of names, or 0 if there is none.")],
    "names": Annotated[
        str | None, _option("A,B", "Names for the columns, in place of the file's.")
    ],
    "drop_lines": Annotated[str | None, _option("LINES", "Lines to pass over: 2,40-45,900-.")],
    "missing": Annotated[
        list[str] | None,
        _option("MARK", "A word or number that stands for a missing value. May be given again."),
    ],
}


def listed_names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Offer a flag for each field of `ReadOptions`, and pass them to `command` as `reading`."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in _READING}
        flags["names"] = listed_names(flags["names"])
        with plain_errors():
            from jaxsr.tables.options import ReadOptions

            reading = ReadOptions(**{k: value for k, value in flags.items() if value is not None})
        command(reading=reading, **arguments)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READING.items()
    ]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags
