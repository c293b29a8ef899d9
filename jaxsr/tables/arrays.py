"""Parquet and NumPy files, whose columns come named and typed."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from jaxsr.tables.rows import Block, require_width

_BLOCK_CELLS = 1 << 21


def read_parquet(stream: IO[bytes]) -> tuple[list[str], Iterator[Block]]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream)
    names = file.schema_arrow.names
    require_width(len(names))
    batches = file.iter_batches(batch_size=_BLOCK_CELLS // max(len(names), 1))
    return names, _blocks(batch.columns for batch in batches)


def read_npy(stream: IO[bytes]) -> tuple[list[str], Iterator[Block]]:
    """The names are empty unless the array has fields."""
    try:
        array = np.load(stream, allow_pickle=False)
    except MemoryError:
        raise
    except Exception as error:  # a damaged header can fail anywhere in Python's parser
        raise ValueError(f"This NumPy file is damaged, or holds objects ({error})") from None
    fields = array.dtype.names
    if array.ndim not in ((1,) if fields else (1, 2)) or not array.size:
        raise ValueError(f"This array has shape {array.shape}; a table needs (rows, columns).")
    require_width(len(fields) if fields else array.size // len(array))
    columns = [array[name] for name in fields] if fields else list(array.reshape(len(array), -1).T)
    if any(column.dtype.kind not in "biufSUM" or column.ndim > 1 for column in columns):
        raise ValueError(f"This array holds {array.dtype}; a table needs real numbers.")
    step = _BLOCK_CELLS // len(columns)
    parts = (
        [_from_numpy(column[start : start + step]) for column in columns]
        for start in range(0, len(array), step)
    )
    return list(fields or [""] * len(columns)), _blocks(parts)


def _from_numpy(column: np.ndarray) -> pa.Array:
    return pa.array(column.astype(np.float64 if column.dtype.kind in "biuf" else str))


def _blocks(parts: Iterator[list[pa.Array]]) -> Iterator[Block]:
    """Rows stand in for lines, and are counted from 1."""
    line = 1
    for columns in parts:
        yield Block(np.arange(line, line + len(columns[0])), [_plain(c) for c in columns])
        line += len(columns[0])


def _plain(column: pa.Array) -> pa.Array:
    """Numbers as float64, and anything else as text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    types = pa.types
    if any(test(column.type) for test in (types.is_integer, types.is_floating, types.is_boolean)):
        return column.cast(pa.float64(), safe=False)
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        return pa.repeat(str(column.type), len(column))
