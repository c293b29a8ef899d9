"""CSV that a spreadsheet shows and does not run."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

_STARTS_OF_CODE = ("=", "+", "-", "@")


def csv_text(records: Sequence[Mapping[str, Any]], fields: Sequence[str] | None = None) -> str:
    """One row for each record, under `fields` or else every key. What a record lacks is empty.

    Text that a spreadsheet would run gets a leading apostrophe. In the field "formula", a leading
    minus is put in brackets instead, so that `jaxsr.parse` still reads the cell.
    """
    fields = fields or list(dict.fromkeys(key for record in records for key in record))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, fields))
    for record in records:
        writer.writerow(_inert(record.get(field), field == "formula") for field in fields)
    return text.getvalue()


def _inert(value: Any, is_formula: bool = False) -> Any:
    if not isinstance(value, str) or not value.lstrip().startswith(_STARTS_OF_CODE):
        return value
    return f"({value})" if is_formula and value.startswith("-") else f"'{value}"
