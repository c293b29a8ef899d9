"""Which rows and columns a fit gets, and what the notes say of the rest."""

import csv
import io

import numpy as np
import pytest

from jaxsr.tables import ReadOptions, csv_text, read_table


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, options=None, **choices):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return read_table("t.csv", options, **choices)

    return read


def table(**columns):
    return "\n".join(",".join(map(str, r)) for r in [columns, *zip(*columns.values(), strict=True)])


def test_the_notes_account_for_every_line_and_column(read):
    text = (
        "Trial 7\nwho,x,z,gap,y\n,m,m,m,s\nA,1,5,,2\n# paused\nB,NA,5,,3\nC,3,5,1,4\nD,4,5,,6\nEnd"
    )
    data = read(text, exclude=["z"])
    assert data.notes == [
        "Read 4 rows from t.csv.",
        "The names are on line 2.",
        "Passed over line 1 (above the table).",
        "Passed over line 3 (units or notes).",
        "Passed over line 5 (comments).",
        "Passed over line 9 (below the table).",
        "Left out 1 row with missing values (line 6): 1 in 'x'.",
        "Left out: 'who' (text), 'z' (excluded), "
        "'gap' (missing in 3 of 4 rows; --columns can ask for it).",
        "Fitting 'y' from 'x'.",
    ]
    assert data.frame.to_dict("list") == {"x": [1, 3, 4]}
    assert (data.y.tolist(), data.lines.tolist()) == ([2, 4, 6], [4, 7, 8])


def test_side_columns_stay_in_step_with_the_rows(read):
    text = table(run="bbaca", x=[1, "", 3, 4, 5], y=[2, 4, 6, 8, 9], w=[0, 1, 2, 3, 4], s="12345")
    data = read(text, weights="w", sigma="s", group="run")
    assert (data.names, data.target, data.y.tolist()) == (["x"], "y", [2, 6, 8, 9])
    assert (data.weights.tolist(), data.sigma.tolist()) == ([0, 2, 3, 4], [1, 3, 4, 5])
    assert data.groups.tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("columns", "names"),
    [(["c", "Mass"], ["c", "Mass"]), (["c, mass"], ["c", "Mass"]), ("a, b", ["a, b"])],
)
def test_columns_are_taken_in_the_order_asked(read, columns, names):
    data = read('Mass,"a, b",c,bad\n1,2,3,x\n4,5,6,7\n', target=False, columns=columns)
    assert (data.names, data.y) == (names, None)


def test_a_likelier_target_than_the_last_column_is_pointed_out(read):
    assert "For 'y', pass --target" in read(table(y=[1, 2], x=[3, 5])).notes[-1]
    assert "--target" not in read(table(x=[1, 2], y=[3, 5], z=[1, 4])).notes[-1]


def test_a_column_of_text_with_some_numbers_says_so(read):
    data = read(table(x=[1, "low", "high"], z=[1, 2, 3], y=[4, 5, 7]))
    assert "Left out: 'x' (text such as 'low', with 1 number)." in data.notes


@pytest.mark.parametrize(("others", "columns"), [({}, []), ({"x": [5, 6]}, ["at"])])
def test_dates_are_days_when_asked_for_or_alone(read, others, columns):
    dates = ["1970-01-02", "2024-03-01 06:00:00"]
    data = read(table(at=dates, **others, y=[1, 2]), columns=columns)
    assert data.X[:, 0].tolist() == [1, 19783.25]
    assert "Column 'at' is read in days since 1970." in data.notes


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"target": "T"}, "No column is named 'T'. Did you mean 't'"),
        ({"target": "who"}, r"'who' holds no numbers \(text\)"),
        ({"target": "t,y"}, "several columns"),
        ({"target": "y", "exclude": ["y"]}, "named twice"),
        ({"target": "y", "weights": "w"}, "Line 3 has -1 in column 'w'"),
        ({"target": "y", "sigma": "t"}, "Line 2 has 0 in column 't'"),
        ({"target": "y", "exclude": ["t", "w"]}, "a column of numbers besides the target"),
        ({}, "The last column, 'z', is empty"),
    ],
)
def test_bad_choices(read, choices, message):
    with pytest.raises(ValueError, match=message):
        read("who,t,w,y,z\na,0,1,2,\nb,1,-1,3,\n", **choices)


LEVELS = np.round(np.linspace(1, 9, 20) ** 1.5, 2).tolist()


@pytest.mark.parametrize("marks", [[-999], [-9999.0], [-9.99] * 3, [9.9e37], [-32768]])
def test_customary_numbers_for_missing_values(read, marks):
    text = table(x=LEVELS + marks, y=range(20 + len(marks)))
    assert read(text).X[:, 0].tolist() == LEVELS
    assert read(text, ReadOptions(missing=["none"])).X[:, 0].tolist() == LEVELS + marks


def test_an_odd_number_is_a_mark_if_columns_share_it_and_in_doubt_if_not(read):
    marked = [*LEVELS, -200, -200, -200]
    wide = [-200] + [200 * level for level in LEVELS[1:]] + [1, 2, 3]
    data = read(table(a=marked, b=marked, wide=wide, y=marked))
    assert data.y.tolist() == LEVELS[1:]
    with pytest.raises(ValueError, match=r"'a' has -200.* lines 22-24. Pass --missing -200"):
        read(table(a=marked, y=range(23)))


@pytest.mark.parametrize(
    "values",
    [
        [-1, 0, 1] * 5,
        [-1] * 5 + list(range(12)),
        list(range(-99, -40, 3)),
        list(range(900, 1000)),
        [k + 0.99 for k in range(12)] + [99.99],
        [-1000, *range(1, 12)],
        [-0.99, *np.linspace(0, 0.3, 12)],
    ],
)
def test_real_values_are_not_taken_for_marks(read, values):
    assert read(table(x=values, y=np.sin(range(len(values))))).X[:, 0].tolist() == values


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"encoding": "base64"},
        {"delimiter": ";;"},
        {"decimal": ";"},
        {"header": -1},
        {"header": True},
        {"drop_lines": "5-2"},
        {"drop_lines": "last"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ReadOptions(**options)


def test_spreadsheets_run_nothing_that_is_written():
    records = [{"=a": "=1+1", "formula": "-x", "n": -1.5}, {"=a": "\t@b", "more": "-c,\n"}]
    assert list(csv.reader(io.StringIO(csv_text(records)))) == [
        ["'=a", "formula", "n", "more"],
        ["'=1+1", "(-x)", "-1.5", ""],
        ["'\t@b", "", "", "'-c,\n"],
    ]
