"""Time and memory of reading tables of growing size, each in a fresh process.

python scripts/reading.py --rows 100000 1000000 10000000 --columns 4
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from jaxsr.tables import read_table

FORMS = {
    "csv": {},
    "decimal commas": {b",": b";", b".": b","},
    "aligned": {b",": b"   "},
    "parquet": None,
    "npy": None,
}


def write(path: Path, form: str, rows: int, columns: int) -> None:
    """Normal deviates, which take about 19 characters each as text."""
    values = np.random.default_rng(0).normal(size=(rows, columns))
    table = pa.table({f"c{place}": column for place, column in enumerate(values.T)})
    with path.open("wb") as file:
        if form == "npy":
            np.save(file, values)
        elif form == "parquet":
            pyarrow.parquet.write_table(table, file)
        else:
            for index, batch in enumerate(table.to_batches(100_000)):
                sink = pa.BufferOutputStream()
                pyarrow.csv.write_csv(
                    batch, sink, pyarrow.csv.WriteOptions(include_header=not index)
                )
                text = sink.getvalue().to_pybytes()
                for old, new in FORMS[form].items():
                    text = text.replace(old, new)
                file.write(text)


def measure(path: Path) -> tuple[int, float, float]:
    """Rows read, seconds of CPU, and the peak megabytes of the whole process."""
    pa.array([0])  # imports pandas
    began = time.process_time()
    data = read_table(path)
    seconds = time.process_time() - began
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return len(data.X), seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000, 10_000_000])
    parser.add_argument("--columns", type=int, nargs="+", default=[4])
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    given = parser.parse_args()
    print("| Form | Rows | Columns | Data, MB | CPU, s | Peak memory, MB |\n" + "|---" * 6 + "|")
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with fresh, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table"
        for form in given.forms:
            for rows in given.rows:
                for columns in given.columns:
                    fresh.submit(write, path, form, rows, columns).result()
                    read, seconds, peak = fresh.submit(measure, path).result()
                    size = f"{read:,} | {columns:,} | {rows * columns * 8 / 1e6:,.0f}"
                    print(f"| {form} | {size} | {seconds:.2f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
