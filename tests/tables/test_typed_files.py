"""Workbooks, Parquet and NumPy files."""

import datetime
import decimal
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from jaxsr.tables import ReadOptions, arrays, read_table, sheets

ROWS = [["a", "b"], [1.234, 2], [0.1, -4e-300], [5, 6]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def read(path, **options):
    data = read_table(path, ReadOptions(**options), target=False)
    return [data.names, *data.X.tolist()]


def save_workbook(path, **contents):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in contents.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)


def edit_sheet(path, old, new):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert old in files["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data.replace(old, new))


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["Trial 7"], [], *[[None, None, *row] for row in ROWS], [], ["Source: us"]],
        [ROWS[0], ["m", "kg"], *ROWS[1:], ["Total", 8]],
        [ROWS[0], [1.234, "2"], [" 0.1 ", -4e-300], ["#DIV/0!", 1], [7, None], [5, 6]],
        [["day", *ROWS[0]], *[[datetime.date(2024, 1, 31), *row] for row in ROWS[1:]]],
        [*ROWS[:2], [*ROWS[2], None, "slope", 2.5], ROWS[3]],
    ],
)
def test_layouts_of_a_sheet(path, rows):
    save_workbook(path, data=rows)
    assert read(path) == ROWS


def test_a_stored_number_is_never_taken_to_have_thousands(path):
    save_workbook(path, data=[["a", "b"], [1.234, "2,5"], [2.345, "3,5"], [3, "4,5"]])
    with pytest.raises(ValueError, match="Line 2"):
        read(path)


def test_the_first_sheet_with_numbers_is_read_and_the_others_are_named(path):
    other = [["c"], [7], [8]]
    save_workbook(path, cover=[["Report"], ["Version", 2]], hidden=other, data=ROWS, more=other)
    assert read(path) == ROWS
    assert "The sheet is 'data'. For 'more', pass --sheet." in read_table(path).notes
    assert read(path, sheet="more") == read(path, sheet=4) == other
    with pytest.raises(ValueError, match=r"No sheet is named 'less'. The sheets are: 'cover'"):
        read(path, sheet="less")


def test_a_formula_gives_its_saved_value_or_an_error(path):
    save_workbook(path, data=[*ROWS[:3], [5, "=A4+1"]])
    with pytest.raises(ValueError, match=r"Line 4 has '=A4\+1'.* no saved value"):
        read(path)
    edit_sheet(path, b"</f><v />", b"</f><v>6</v>")
    assert read(path) == ROWS


def test_a_column_of_unsaved_formulas_is_not_passed_over(path):
    save_workbook(path, data=[["a", "b", "y"], *[[k, k * k, f"=A{k}"] for k in range(2, 6)]])
    with pytest.raises(ValueError, match="no saved value"):
        read_table(path)


def test_a_long_sheet_with_a_wrong_record_of_its_size(path, monkeypatch):
    monkeypatch.setattr(sheets, "_HEAD_ROWS", 10)
    monkeypatch.setattr(sheets, "_BLOCK_ROWS", 7)
    rows = [["a", "b"], *[[k, k / 8] for k in range(40)]]
    save_workbook(path, data=rows)
    edit_sheet(path, b"A1:B41", b"A1:A1")
    assert read(path) == rows


def test_parquet_keeps_numbers_of_every_type_and_leaves_out_the_rest(path):
    frame = pd.DataFrame(
        {
            "float": [0.1, 0.2, np.nan, 0.4],
            "whole": pd.array([2**60, 2, 3, 4], "Int64"),
            "flag": [True, False, True, False],
            "money": [decimal.Decimal(text) for text in ("1.125", "2.500", "3.000", "4.000")],
            "as text": ["1", "2.5", "3", "4"],
            "kind": pd.Categorical(list("abab")),
            "at": pd.date_range("2024-01-01", periods=4, tz="UTC"),
            "lists": [[1], [2], [], None],
        },
        index=[7, 3, 5, 1],
    )
    frame.to_parquet(path)
    assert read(path) == [
        ["float", "whole", "flag", "money", "as text"],
        [0.1, 2.0**60, 1, 1.125, 1],
        [0.2, 2, 0, 2.5, 2.5],
        [0.4, 4, 0, 4, 4],
    ]
    assert read_table(path, columns=["at"]).X[:, 0].tolist() == [19723, 19724, 19725, 19726]


@pytest.mark.parametrize("dtype", ["f8", ">f4", "i2"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("opener", [open, gzip.open])
def test_npy(path, dtype, order, opener, monkeypatch):
    monkeypatch.setattr(arrays, "_BLOCK_CELLS", 9)
    values = np.random.default_rng(0).uniform(0, 50, (20, 3)).astype(dtype, order=order)
    with opener(path, "wb") as file:
        np.save(file, values)
    assert read(path) == [["x0", "x1", "x2"], *values.tolist()]


def test_npy_with_fields(path):
    with path.open("wb") as file:
        np.save(file, pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_records(index=False))
    assert read(path) == ROWS


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[1, None]] * 2), "holds objects"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.ones((2, 2), complex), "real numbers"),
        (np.ones((2, 1_000_000), bool), "the limit is 20,000"),
        (np.array([[1, 2], [np.inf, 4]]), "Line 2 has 'inf'"),
    ],
)
def test_arrays_that_are_not_tables(path, array, message):
    with path.open("wb") as file:
        np.save(file, array)
    with pytest.raises(ValueError, match=message):
        read(path)


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "npy"])
def test_damage_gives_only_clear_errors(path, kind):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0])
    with path.open("wb") as file:
        if kind == "npy":
            np.save(file, frame.to_numpy())
        else:
            frame.to_parquet(file) if kind == "parquet" else frame.to_excel(file, index=False)
    whole = path.read_bytes()
    for size in range(10, len(whole) - 1, len(whole) // 10):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="damaged"):
            read(path)
