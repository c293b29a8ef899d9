"""Reading the tables that people have, and writing ones that spreadsheets can open."""

from jaxsr.tables.dataset import Dataset, read_table
from jaxsr.tables.options import ReadOptions
from jaxsr.tables.writing import csv_text

__all__ = ["Dataset", "ReadOptions", "csv_text", "read_table"]
