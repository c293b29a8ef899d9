"""Every way of saving a table as text gives the same numbers, or an error that names the cause."""

import bz2
import gzip
import io
import lzma
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxsr.tables import ReadOptions, delimited, read_table

HEADER, BODY = "Länge (m),n,y\n", "1.5,1200,-0.25\n2.125,7,1e-05\n3,15,0.30000000000000004\n"
CLEAN = HEADER + BODY
NAMES = ["Länge (m)", "n", "y"]
VALUES = [[1.5, 1200, -0.25], [2.125, 7, 1e-5], [3, 15, 0.1 + 0.2]]
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")
ALIGNED = BODY.replace(",", "   ")
FRAME = pd.DataFrame(VALUES, columns=NAMES)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(content, **options):
    Path("table").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table("table", ReadOptions(**options), target=False)


def read(content, **options):
    data = load(content, **options)
    return data.names, data.X.tolist()


def zipped(**files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return packed.getvalue()


FORMS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "end-of-file mark": CLEAN + "\x1a",
    "separate accents": CLEAN.replace("ä", "a\N{COMBINING DIAERESIS}"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(table=CLEAN),
    "semicolons": CLEAN.replace(",", ";"),
    "declared delimiter": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": CONTINENTAL,
    "decimal commas with tabs": CONTINENTAL.replace(";", "\t"),
    "decimal commas with spaces": CONTINENTAL.replace(";", "  "),
    "quoted decimal commas": '"' + CONTINENTAL[:-1].replace(";", '","').replace("\n", '"\n"') + '"',
    "spaces round cells": CLEAN.replace(",", " , "),
    "aligned": "Länge (m)   n   y\n" + ALIGNED,
    "aligned, with quotes": '"Länge (m)" n y\n' + ALIGNED,
    "aligned by tabs": "Länge (m)\tn\ty\n1.5\t\t1200\t-0.25\n" + ALIGNED.split("\n", 1)[1],
    "aligned, with a label before the names": "Data: Länge (m)  n  y\n" + ALIGNED,
    "numpy's savetxt": "# Länge (m) n y\n" + BODY.replace(",", " "),
    "R's write.table": '"Länge (m)" "n" "y"\n'
    + "".join(f'"{k}" {line}\n' for k, line in enumerate(ALIGNED.splitlines(), 1)),
    "markdown": "| Länge (m) | n | y |\n|---|--:|---|\n"
    + "".join(f"| {line.replace(',', ' | ')} |\n" for line in BODY.splitlines()),
    "code fence": f"```csv\n{CLEAN}```\n",
    "blank rows and columns": "\n" + CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "delimiter after the data only": HEADER + BODY.replace("\n", ",\n"),
    "delimiter after the names only": HEADER.replace("\n", ",\n") + BODY,
    "wrapped name": CLEAN.replace("Länge (m)", '"Länge\n(m)"'),
    "title": "Trial 7, of 2024\n\n" + CLEAN,
    "title from a spreadsheet": "Trial 7,,\n,,\n" + CLEAN,
    "settings": "Operator,Kim,\nGain,20,\nRange,0,10\nPoints,3,\n\n" + CLEAN,
    "comments": "# 1,2,3\n# made by: us\n" + CLEAN.replace("3,15", '# 5" off\n#9,9,9\n3,15'),
    "comment below the names": HEADER + "# one, two, three\n" + BODY,
    "names in a comment": "#GAIN:2\n\n##" + CLEAN,
    "units": HEADER + "m,-,kg/s\n" + BODY,
    "units in brackets": HEADER + "[furlong],[bags],[bushel]\n" + BODY,
    "units, then more names": HEADER + "Units,,V\nlen,num,out\n" + BODY,
    "groups above the names": "inputs,,output\n" + CLEAN,
    "names one to a line": "Run\t5\nSig1\tLänge (m)\nSig2\tn\nSig3\ty\nStartOfData\n-3\t1\t0\n"
    + BODY.replace(",", "\t"),
    "a logger's four lines": "TOA5,site,CR1000\n" + HEADER + "meters,RN,Volts\n,Avg,Smp\n" + BODY,
    "remarks that no row has": HEADER.replace("\n", ",Comment\n") + BODY,
    "comments at the ends of lines": "Länge (m)  n  y\n" + ALIGNED.replace("\n", " # odd 1\n", 1),
    "cells beside the table": HEADER[:-1]
    + ",,\n"
    + BODY.replace("\n", ",,\n").replace(",,", ",,9", 1),
    "long settings": "".join(f"p{k} = {k}.5\n" for k in range(40)) + CLEAN,
    "subtotals": "at,Länge (m),n,y\nN,{}\nN,{}\nN Total,1,2,3\nS,{}\nSubtotal,4,5,6\n".format(
        *BODY.split()
    ),
    "sums with no label": CLEAN + "6.625,1222,0.05001\n",
    "means with no label": CLEAN + "\n2.2083333333,407.33333333,0.01667\n",
    "names again": CLEAN.replace("3,15", HEADER + "3,15"),
    "footer": CLEAN + "\nSource: us, 2024\n3 rows\n",
    "footer from a spreadsheet": CLEAN + ",,\nMeasured in 2024,,\n",
    "totals": CLEAN + "Total,1222,0.05\nMean,407,0.02\n",
    "pandas index": FRAME.to_csv(),
    "labels": FRAME.assign(day="2020-01-31", who=["a, b", "it's\nme", ""]).to_csv(index=False),
    "labelled totals": FRAME.set_axis(list("abc")).to_csv() + "Total:,6.625,1222,0.05\n",
    "labels that start with a hash": FRAME.set_axis(["#a", "#b", "#c"]).to_csv(),
    "ditto marks": 'who,Länge (m),n,y\nx,1.5,1200,-0.25\n",2.125,7,1e-05\n",' + BODY.split()[2],
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands points": CONTINENTAL.replace("1200", "1.200"),
    "thousands spaces": CONTINENTAL.replace("1200", "1\N{NARROW NO-BREAK SPACE}200"),
} | {
    f"missing as {mark}": CLEAN.replace("3,15", f"4,{mark},2\n{mark},{mark},{mark}\n3,15")
    for mark in ["", "NA", "n/a", "NaN", "null", "?", "-", "***", "#N/A", "#DIV/0!", "-9999"]
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(form):
    assert read(FORMS[form]) == (NAMES, VALUES)


@pytest.mark.parametrize("text", [BODY, CONTINENTAL.split("\n", 1)[1], ALIGNED, "Trial 7\n" + BODY])
def test_without_a_header_no_row_is_lost(text):
    assert read(text) == (["x0", "x1", "x2"], VALUES)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("+.5", 0.5),
        ("5.", 5),
        ("10.07E0", 10.07),
        ("1.5D+03", 1500),
        ("0.15-102", 0.15e-102),
        ("(2.5)", -2.5),
        ("2.5-", -2.5),
        ("1'234.5", 1234.5),
        ("'2.5", 2.5),
        ('="007"', 7),
        ("12,34,567", 1234567),
        ("\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH DIGIT TWO}", 12),
        ("1.5\N{MULTIPLICATION SIGN}10⁻³", 0.0015),
        ("\N{NO-BREAK SPACE}7\0", 7),
    ],
)
def test_ways_to_write_a_number(cell, value):
    assert read(f"a\tb\n0.5\t1\n{cell}\t2\n")[1] == [[0.5, 1], [value, 2]]


@pytest.mark.parametrize(
    ("text", "names", "values"),
    [
        ("t, s;x, m\n1,5;2,5\n3,5;4,5\n", ["t, s", "x, m"], [[1.5, 2.5], [3.5, 4.5]]),
        ("speed (m/s)\n1.5\n2\n", ["speed (m/s)"], [[1.5], [2]]),
        ("Io,1,2\nRhea,3,4\n", ["x1", "x2"], [[1, 2], [3, 4]]),
        ("on,2020\nTRUE,1.5\nfalse,2\n", ["on", "2020"], [[1, 1.5], [0, 2]]),
        ("0,1\n1,2\n", ["x0", "x1"], [[0, 1], [1, 2]]),
        (",0,1\n0,1.5,2\n1,2.5,3\n", ["0", "1"], [[1.5, 2], [2.5, 3]]),
        ("m,g\n1,2\n3,4\n", ["m", "g"], [[1, 2], [3, 4]]),
        ("Na,K\n1,2\n3,4\n", ["Na", "K"], [[1, 2], [3, 4]]),
        ("10 mg,20 mg\n1,2\n3,4\n", ["10 mg", "20 mg"], [[1, 2], [3, 4]]),
        ("#,% off\n1,2\n3,4\n", ["#", "% off"], [[1, 2], [3, 4]]),
        ("Z\",Z'\n1,2\n3,4\n", ['Z"', "Z'"], [[1, 2], [3, 4]]),
        ("a,b,c\n1 kg,$2,5%\n3 kg,-$4,6%\n", ["a", "b", "c"], [[1, 2, 5], [3, -4, 6]]),
        ("a,b\n1,\n3,4\n5,6\n", ["a", "b"], [[3, 4], [5, 6]]),
        ("a,b,note\n1,2\n3,4,odd\n5,6\n", ["a", "b"], [[1, 2], [3, 4], [5, 6]]),
        ("year,a\n2006,1\n2007 (E),2\n2008 (E),3\n", ["a"], [[1], [2], [3]]),
        ("at;a\n18.00.00;2,6\n19.00.00;2\n", ["a"], [[2.6], [2]]),
        ("who,a\nRun 1,25\nRun 2,30\n", ["a"], [[25], [30]]),
        ("grade,a\nAverage,1\nGood,2\nAverage,3\n", ["a"], [[1], [2], [3]]),
        ("a,b\n1,2\n2,4\n3,6\n6,12\n", ["a", "b"], [[1, 2], [2, 4], [3, 6], [6, 12]]),
        ('1.5  8\t"a b"\n2.5  4\t"c 1"\n', ["x0", "x1"], [[1.5, 8], [2.5, 4]]),
        ("Gain,20\nRate,9\n1,2\n3,4\n5,6\n", ["x0", "x1"], [[1, 2], [3, 4], [5, 6]]),
        (
            "#      mean   wind\n#      heat  speed\n 1990   1.5    2.5\n 1991   3.5    4.5",
            ["x0", "mean heat", "wind speed"],
            [[1990, 1.5, 2.5], [1991, 3.5, 4.5]],
        ),
    ],
)
def test_small_cases(text, names, values):
    assert read(text) == (names, values)


@pytest.mark.parametrize(
    ("content", "message", "option", "values"),
    [
        ("a\tb\n1,200\t1\n5,000\t2\n", "Line 2 has '1,200'", {"decimal": ","}, [[1.2, 1], [5, 2]]),
        ("a;b\n1.200;1\n5.000;2\n", "Line 2 has '1.200'", {"decimal": ","}, [[1200, 1], [5000, 2]]),
        ("0,1\n2.5,3\n4,5\n", "Line 1 .* names or data", {"header": 1}, [[2.5, 3], [4, 5]]),
        ("0,1\n2.5,3\n", "Line 1 .* names or data", {"header": 0}, [[0, 1], [2.5, 3]]),
        ("who,2019,2020\nx,5,7\ny,9,3\n", "Line 1 .* names", {"header": 1}, [[5, 7], [9, 3]]),
        ("a,b\n1,2\nerr,4\n5,6\n", "Line 3 has 'err'", {"missing": ["ERR"]}, [[1, 2], [5, 6]]),
        ("a,b\n1,2\ninf,4\n5,6\n", "Line 3 has 'inf'", {"missing": ["inf"]}, [[1, 2], [5, 6]]),
        ("a,b\n1,2\n9999,4\n5,6\n", "9999.* line 3", {"missing": [9999]}, [[1, 2], [5, 6]]),
        ("a\n1\n9999\n", "9999.* line 3", {"missing": ["none"]}, [[1], [9999]]),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 .* 3 cells", {"drop_lines": "3"}, [[1, 2], [6, 7]]),
        ("a,b\n1,2\n3,4\n5", "Line 4 .* 1 cell", {"drop_lines": 4}, [[1, 2], [3, 4]]),
        ("a,b\n1,2\n3,4\n\nc,d\n5,6\n", "Line 5", {"drop_lines": "5-"}, [[1, 2], [3, 4]]),
        ("a,b\n1,2\n\nc,d\n3,4\n5,6\n", "Line 4", {"header": 4}, [[3, 4], [5, 6]]),
        ("id,0.5,2\nx,5,7\ny,9,3\n", "Line 1 .* names", {"header": 1}, [[5, 7], [9, 3]]),
        ("a\n1,5\n2,25\n", "Line 2 .* decimal comma", {"delimiter": ";"}, [[1.5], [2.25]]),
        ("a,a\n1,2\n3,4\n", "named 'a'", {"names": ["a", "b"]}, [[1, 2], [3, 4]]),
        ("a~b\n1~2\n3~4\n", "Line 3", {"delimiter": "~"}, [[1, 2], [3, 4]]),
        (
            "、,b\n1,2\n3,4\n".encode("shift_jis"),
            "UTF-8",
            {"encoding": "shift_jis"},
            [[1, 2], [3, 4]],
        ),
    ],
)
def test_what_is_in_doubt_names_the_option_that_settles_it(content, message, option, values):
    flag = "--" + next(iter(option)).replace("_", "-")
    with pytest.raises(ValueError, match=f"{message}.*{flag}"):
        read(content)
    assert read(content, **option)[1] == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\noops,2\n3,4\n5,6\n", "Line 2 has 'oops' in column 'a'"),
        ("a,b\n1,2\n3,4\n5,oops\n", "Line 4 has 'oops' in column 'b'"),
        ("a,b\n1,2\n1_0,4\n", "'1_0'"),
        ("a,b\n1,2\n0x1F,4\n", "'0x1F'"),
        ("a,b\n1,2\n1e999,4\n", "'1e999'.* not a finite number"),
        ("a,b\n1,4.7k\n2,10k\n", "Line 2 has '4.7k'"),
        ("a,b\n1,1.23(4)\n2,2.5(1)\n", r"Line 2 has '1.23\(4\)'"),
        ("a,b\n<0.1,2\n<0.1,4\n3,5\n", "Line 2 has '<0.1'"),
        ("a,b\n1,2\n3,4\nno,5\n", "Line 4 has 'no'"),
        ("a,b\n1 kg,2\n2 kg,2\n300 g,4\n", "Line 4 has '300 g'.* unit"),
        ("a;b\n1,5;2\n2,5;2\n3.5;4\n", "Line 4 has '3.5'.* --decimal"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "Line 1 has 2 names, but the rows below have 4 cells"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n", "Line 3 .* 2 cells"),
        ("a b c\n4   6\n1 2 3\n7 8 9\n", "Line 2 .* 2 cells"),
        ("1.5,oops\n2.5,3\n4,5\n", "could be names or data"),
        ('[{"a": 1}]', "JSON"),
        (b"\xd0\xcf\x11\xe0", "old or password-protected Excel"),
        (zipped(a=CLEAN, b=CLEAN), "zip archive of 'a', 'b'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged"),
        (bz2.compress(CLEAN.encode())[:-30] + bytes(30), "damaged"),
    ],
)
def test_faults_are_named(content, message):
    with pytest.raises(ValueError, match=f"^table: .*{message}"):
        read(content)


@pytest.mark.parametrize("columns", [20_001, 1_000_000])
def test_too_many_columns_are_refused(columns):
    with pytest.raises(ValueError, match=r"limit.* 20,000"):
        read(("1," * columns + "\n") * 3)


@pytest.mark.parametrize("seed", range(12))
def test_long_files_read_exactly_across_blocks(seed, monkeypatch):
    monkeypatch.setattr(delimited, "_HEAD_CHARACTERS", 500)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 700)
    generator = np.random.default_rng(seed)
    values = generator.normal(size=(150, 3)) * 10.0 ** generator.integers(-300, 300, (150, 3))
    values[generator.integers(150, size=5), generator.integers(3, size=5)] = np.nan
    frame = pd.DataFrame(values, columns=["a", "b", "c"])
    frame.insert(seed % 4, "who", generator.choice(["x", "y", "p q", 'a;"b",\nc'], 150))
    separator, decimal = [",.", ";,", "\t.", " .", "|,", ",,"][seed % 6]
    text = frame.to_csv(sep=separator, decimal=decimal, index=False, na_rep="NA")
    data = load(text + "\nThe end\n")
    is_complete = ~np.isnan(values).any(axis=1)
    np.testing.assert_array_equal(data.X, values[is_complete])
    heights = 1 + frame["who"].str.count("\n").to_numpy()
    np.testing.assert_array_equal(data.lines, (2 + heights.cumsum() - heights)[is_complete])


@pytest.mark.parametrize(
    ("late", "outcome"),
    [
        ("2,5;1", [2.5, 1]),
        ("# 7;7\n\n8;9\nTotal;5", [8, 9]),
        ("8;9\nTotal;5" + "\n;" * 2000, [8, 9]),
        ("oops;1", "Line 402 has 'oops'"),
        ("c;d\n1;2", "Line 402 .* no numbers"),
        ("1;2;3\n1;2", "Line 402 .* 3 cells"),
    ],
)
def test_what_comes_late_in_a_file_is_seen(late, outcome, monkeypatch):
    monkeypatch.setattr(delimited, "_HEAD_CHARACTERS", 200)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 500)
    text = "a;b\n" + "3;4\n" * 400 + late
    if isinstance(outcome, str):
        with pytest.raises(ValueError, match=outcome):
            read(text)
    else:
        assert read(text)[1] == [[3, 4]] * 400 + [outcome]


def test_mangled_files_give_a_table_or_a_plain_error():
    generator = random.Random(0)
    pieces = [*(bytes([byte]) for byte in b',;\t \n"#-.a1=\xff'), b"", b"Total", b"1e308"]
    outcomes = set()
    for content in list(FORMS.values()) * 4:
        data = bytearray(content.encode() if isinstance(content, str) else content)
        for _ in range(generator.randint(1, 5)):
            place = generator.randrange(len(data) + 1)
            data[place : place + generator.choice([0, 1, 8])] = generator.choice(pieces)
        try:
            assert np.isfinite(load(bytes(data)).X).all()
            outcomes.add("read")
        except ValueError as error:
            assert re.match(r"table: [A-Z-].*[.)]$", str(error), re.S)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
