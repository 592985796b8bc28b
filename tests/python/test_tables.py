"""Tables as people save them."""

import itertools

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.linalg

from unmix.io import ArrayFile, read_table, write_arrays, write_table

EXPECTED = [[1.5, -2], [3, 4.25], [5, 6]]


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,-2\n3,4.25\n5,6\n",
        "\ufeffa,b\r\n1.5,-2\r\n\r\n3,4.25\r\n,\r\n5,6",
        "a;b\n1,5;-2\n3;4,25\n5;6\n",
        'a,b\n"1,5",-2\n3,"4,25"\n5,6\n',
        "Run 7, second try\n\na\tb\n1.5\t-2\n3\t4.25\n5\t6\n",
        "Results,\na,b\n1.5,\u22122\n3,4.25\n5,6\n",
        "# a b\n  1.5   -2\n3 4.25e0\n5 6\n",
        ",a,kind,b,\n0,1.5,x,-2,\n1,3,y,4.25,\n2,5,z,6,\n",
        "Sample rate,1000\na,b\n1.5,-2\n# 9,9\n3,4.25\n5,6\n",
        "tag,a,b\n#1,1.5,-2\n#2,3,4.25\nx,5,6\n",
        '"a" "b"\n"1" 1.5 -2\n"2" 3 4.25\n"3" 5 6\n',
        ",a,b\n7,1.5,-2\n2,3,4.25\n4,5,6\n",
        "a,b\n-,-\n1.5,-2\n3,4.25\n5,6\n",
        '"a" "b"\n"x, y" 1.5 -2\n"y, z" 3 4.25\n"z, x" 5 6\n',
        "Model,MSO54\nUnits,V\nScale,1\nOffset,0\nLabel,\na,b\n1.5,-2\n3,4.25\n5,6\n",
        "a,b,Start,Step,\nSequence,Volt,-6e-3,1e-5\n1.5,-2\n3,4.25\n5,6\n",
        '"TOA5","St","CR1000"\n"a","b"\n"Deg C","%"\n"","Smp"\n1.5,-2\n3,4.25\n5,6\n',
        "who;a;b\nLee, A;1,5;-2\nOz, B;3,0;4,25\nNg, C;5,0;6,0\n",
        "a,b\nmV,mV\n1.5,-2\n3,4.25\n5,6\n",
        "Device,Scope\na,b\n[s],°C\n1.5,-2\n3,4.25\n5,6\n",
        "a,b,event\n1.5,-2\n3,4.25\n5,6\n",
        "a,b,event\nSecond,Volt,\n1.5,-2\n3,4.25,go\n5,6\n",
        "a b\n1,5 -2\n3 4,25\n5 6\n",
        "a,b\n1.5,-2\n3,4.25\n5,6\n\nSource: us,\nEnd\n",
        "a, b\n1.5, -2\n3, 4.25\n5, 6\n",
        "sep=;\na;b\n1.5;-2\n3;4.25\n5;6\n",
    ],
)
def test_a_table_reads_as_the_clean_one(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.csv")
    assert table.names == ["a", "b"]
    np.testing.assert_array_equal(table.values, EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a;b\n1,234;2\n3;4\n", "decimals or thousands"),
        (b"a;b\n1,5;2\n3.5;4\n", "decimal commas"),
        (b"a,b\n1,2\n3\n4,5\n", "line 3 has 1 cell"),
        (b"a,b\n1,2\n3,4O\n4,5\n6,7\n", "line 3 has '4O' in column 'b'"),
        (b"a,b\n1,2 mm\n3,4\n4,5\n6,7\n", "line 2 has '2 mm' in column 'b'"),
        (b"1,<2\n3,4\n4,5\n6,7\n", "line 1 has '<2' in column 'column 2'"),
        (b"a,b\n1,2\n#DIV/0!,4\n4,5\n6,7\n", "line 3 has '#DIV/0!'"),
        (b"a,b\nNA,NA\n3,4\n4,5\n", "line 2 has no value in column 'a'"),
        (b"a,b\n1,2\n3,\n", "line 3 has no value in column 'b'"),
        ("a,b\n1,2\n".encode("utf-16-le"), "NUL bytes"),
        (b"a,b\n1,2\n3,4\n5", "line 4 has 1 cell"),
        (b"a,b\n1\n3,4\n5,6\n7,8", "line 2 has 1 cell"),
        (b"a,b\n1,2\nlost\n3,4\n5,6", "line 3 has 1 cell"),
        (b"400,402,405,410\n" + b"501.5,402.5,377.1,600.2\n" * 12, "header of numbers"),
        (b"", "empty"),
        ("a,b\n1,2\n3,\u2212\n4,5\n".encode(), "line 3 has '\u2212'"),
        (b"y\nabout 3.1\n2\n4\n", "line 2 has 'about 3.1'"),
        (b"450,550\n" + b"0.1,0.2\n" * 12, "header of numbers"),
        (b"(1),(2)\n(3),4\n(5),6\n", r"line 1 has '\(1\)'"),
    ],
)
def test_a_doubtful_table_is_refused_by_its_cause(content, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        ArrayFile(str(tmp_path / "t.csv")).load("t")


@pytest.mark.parametrize(
    "text",
    [
        "1+2i,0-1.5i\n3+0i,4-1e-3i",
        " (1+2j) (0-1.5j)\n (3+0j) (4-0.001j)",
        "1 + 2i   0 - 1.5i\n3 + 0i   4 - 0.001i",
    ],
)
def test_complex_numbers(text, tmp_path):
    (tmp_path / "t.txt").write_text(text)
    np.testing.assert_array_equal(
        read_table(tmp_path / "t.txt").values, [[1 + 2j, -1.5j], [3, 4 - 0.001j]]
    )


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_what_pandas_writes(suffix, index, tmp_path):
    path = tmp_path / f"t.{suffix}"
    getattr(pd.DataFrame(EXPECTED), "to_csv" if suffix == "csv" else "to_excel")(path, index=index)
    np.testing.assert_array_equal(read_table(path).values, EXPECTED)


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "index": False}])
def test_a_long_table_with_gaps(form, tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "t.csv"
    frame = pd.DataFrame(random.normal(size=(5153, 3)), columns=["a", "b", "c"])
    frame.insert(1, "kind", random.choice(["x, y", "z"], len(frame)))
    frame.loc[[1000, 3333], "b"] = np.nan
    for late in (np.nan, 7):
        frame.loc[2500, "late"] = late
        lines = frame.to_csv(**form).split("\n")
        path.write_text("\n".join([*lines[:2000], "", *lines[2000:]]))
        table, expected = read_table(path), frame.drop(columns="kind").dropna(axis=1, how="all")
        assert table.names == list(expected)
        assert table.lines.tolist() == [*range(2, 2001), *range(2002, len(frame) + 3)]
        np.testing.assert_array_equal(table.values, expected)
    path.write_text("\n".join([*lines[:4000], "1", *lines[4000:]]))
    with pytest.raises(ValueError, match="line 4001 has 1 cell"):
        read_table(path)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_table(tmp_path / "t.xlsx", ["=1+1", "b"], EXPECTED)
    cell = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A1"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_true_and_false_are_numbers(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n1,TRUE,2\n3,False,4\n")
    np.testing.assert_array_equal(read_table(tmp_path / "t.csv").values[:, 1], [1, 0])


def read(text, tmp_path, encoding="utf-8", **options):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "t.csv", **options)


def lines_of(values, form="{:.3f}"):
    return "".join(",".join(map(form.format, row)) + "\n" for row in values)


NOISE = np.random.default_rng(0).normal(500, 100, size=(60, 4)).round(3)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *((each, "a µV,température °C") for each in ("cp1252", "utf-16", "utf-8-sig", "utf-8")),
        ("cp1252", "Größe,price €"),
        ("gbk", "时间,电压"),
        ("cp932", "時間,電圧"),
    ],
)
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_encodings_that_spreadsheets_save(encoding, names, ending, tmp_path):
    table = read(f"{names}\n{lines_of(NOISE[:, :2])}".replace("\n", ending), tmp_path, encoding)
    assert table.names == names.split(",")
    np.testing.assert_array_equal(table.values, NOISE[:, :2])


def test_the_first_accent_and_the_first_decimal_comma_may_come_late(tmp_path):
    table = read("town;a\n" + "Bern;1\n" * 100_000 + "Zürich;2,5\n", tmp_path, "cp1252")
    assert (table.texts[0].cells[-1], table.values[-1, 0]) == ("Zürich", 2.5)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12%", "-0.5 %"], [0.12, -0.005]),
        (["$4,900", "-$12"], [4900, -12]),
        (["1,234.50", "£3"], [1234.5, 3]),
        (["1.234,50 €", "2,5"], [1234.5, 2.5]),
        (["3 320,00", "500,00"], [3320, 500]),
        (["950 €", "1.200 €"], [950, 1200]),
        (["$3.59", "$ -"], [3.59, 0]),
        (["1'234.5", "1\u00a0000"], [1234.5, 1000]),
    ],
)
def test_money_percentages_and_grouped_digits(cells, expected, tmp_path):
    table = read("day;a\n" + "".join(f"01.03.2024;{cell}\n" for cell in cells), tmp_path)
    assert (table.values[:, 0].tolist(), table.faults) == (expected, {})
    assert table.left_out == ["the text column 'day'"]


@pytest.mark.parametrize(
    "header",
    [
        "2021,2022,2023,2024",
        "2020,2010,2000,1990",
        "125,250,500,1000",
        "9400.5,9402,9407,9420",
        "1,2,3,4",
    ],
)
def test_a_header_of_numbers_over_labelled_rows(header, tmp_path):
    rows = "".join(
        f"x{index},{line}" for index, line in enumerate(lines_of(NOISE).splitlines(True))
    )
    table = read(f"A title\nsample,{header}\n{rows}", tmp_path)
    assert table.names == header.split(",")
    np.testing.assert_array_equal(table.values, NOISE)


def test_years_alone_and_beside_names(tmp_path):
    for header in ("2021,2022,2023,2024", "id,2021,2022,2023"):
        assert read(f"{header}\n{lines_of(NOISE, '{:.0f}')}", tmp_path).names == header.split(",")


@pytest.mark.parametrize(
    "matrix",
    [
        np.arange(48).reshape(12, 4),
        2040 + np.arange(48).reshape(12, 4) % 9,
        scipy.linalg.toeplitz(0.5 ** np.arange(12)),
        scipy.linalg.toeplitz(np.arange(1, 13)),
        np.r_[np.eye(12) + 1, np.full((1, 12), 13)],
    ],
)
def test_a_bare_matrix_keeps_its_first_and_last_rows(matrix, tmp_path):
    np.testing.assert_array_equal(
        read(lines_of(matrix, "{}"), tmp_path, is_matrix=True).values, matrix
    )


@pytest.mark.parametrize("rows", [4, 60, 6000])
@pytest.mark.parametrize("labels", ["t", "name"])
@pytest.mark.parametrize(
    "kinds", [["sum"], ["mean"], ["mean", "sum"], ["sum", "std"], ["count", "sum"]]
)
def test_rows_that_sum_up_the_others(kinds, labels, rows, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(rows).normal(50, 9, (rows, 2)), columns=["a", "b"])
    if rows > 5000 and labels == "name" and kinds[0] == "mean":
        frame = frame[:4000]  # An average among so many rows does no harm, and is not looked for.
    summary = frame.agg(kinds).set_axis(["Gesamt", "合计"][: len(kinds)])
    frame.index = frame.index.map("site {}".format) if labels == "name" else frame.index
    table = read(pd.concat([frame, summary]).round(3).to_csv(index_label=labels), tmp_path)
    np.testing.assert_array_equal(table.values[:, -2:], frame.round(3))
    assert f"the totals or averages on line(s) {len(frame) + 2}" in table.left_out[-1]
    assert not table.faults


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("parts", [[(0, 60)], [(0, 20), (20, 27), (27, 60)], [(0, 9), (9, 60), ()]])
def test_subtotals_and_totals_above_or_below(parts, order, tmp_path):
    blocks = [
        np.r_[NOISE[slice(*part)], [NOISE[slice(*part)].sum(0)]] if part else [NOISE.sum(0)]
        for part in parts
    ]
    frame = pd.DataFrame(np.concatenate(blocks)[::order], columns=[*"abcd"]).assign(name="x")
    table = read(frame.to_csv(index=False), tmp_path)
    np.testing.assert_array_equal(table.values, NOISE[::order])
    assert len(table.texts[0].cells) == len(table.lines) == 60


@pytest.mark.parametrize(
    ("header", "first_cell"),
    [
        ("x-axis,1,2,3,4\nsecond,Volt,Volt,Volt,Volt", "0.5"),
        ("Time,7,9,10,15", "12:00"),
        (",a,a,b,b\n,1,2,1,2", "x"),
        ("Region,2019,2020,2021,Change", "x"),
    ],
)
def test_headers_that_mix_numbers_with_names(header, first_cell, tmp_path):
    rows = "".join(f"{first_cell},{line}" for line in lines_of(NOISE).splitlines(True))
    np.testing.assert_array_equal(read(f"{header}\n{rows}", tmp_path).values[:, -4:], NOISE)


def test_pounds_in_the_code_page_of_windows(tmp_path):
    table = read("Fläche,price\n1,£12.50\n2,£8.20\n", tmp_path, "cp1252")
    assert (table.names, table.values[:, 1].tolist()) == (["Fläche", "price"], [12.5, 8.2])


def test_an_infinity_makes_no_row_a_total(tmp_path):
    assert len(read("y\ninf\n" + lines_of(NOISE[:, :1]), tmp_path).values) == 61


def test_a_total_of_rounded_cells_beside_a_column_that_does_not_add_up(tmp_path):
    values = np.random.default_rng(0).uniform(1, 5, (40, 2))
    text = f"a,b\n{lines_of(values, '{:.1f}')}{values[:, 0].sum():.1f},2.5\n"
    assert len(read(text, tmp_path).values) == 40


def test_ordinary_rows_are_never_taken_for_totals_or_headers(tmp_path):
    random = np.random.default_rng(0)
    draws = [
        lambda shape: random.normal(size=shape).round(2),
        lambda shape: random.choice([-0.707, 0.707], shape),
        lambda shape: random.integers(-3, 4, shape),
        lambda shape: random.poisson(0.1, shape),
        lambda shape: random.lognormal(size=shape).round(1),
    ]
    for draw, rows, columns, _ in itertools.product(draws, (6, 20, 99), (1, 2, 5), range(6)):
        frame = pd.DataFrame(draw((rows, columns))).add_prefix("x").assign(kind="k")
        assert len(read(frame.to_csv(index=False), tmp_path).values) == rows, frame


@pytest.mark.parametrize("above", ["", "Run 7, room 2, Monday\n", "Title\nBy us; today\n\n"])
@pytest.mark.parametrize("name", ["y", "Voltage (V)"])
@pytest.mark.parametrize("mark", ".,")
def test_one_column_under_titles(above, name, mark, tmp_path):
    table = read(above + f"{name}\n1.5\n-2.25\n3\n".replace(".", mark), tmp_path)
    assert (table.names, table.values.tolist()) == ([name], [[1.5], [-2.25], [3]])


@pytest.mark.parametrize("delimiter", [",", "   "])
def test_each_irregular_line_of_a_long_table_is_found(delimiter, tmp_path):
    values = np.random.default_rng(0).normal(size=(150_000, 3)).round(6)
    lines = [delimiter.join(["x", *map(str, row)]) for row in values.tolist()]
    lines[70_000] = lines[70_000].replace("x", '"two\nlines"')
    lines[90_000] = delimiter.join(["x", "1", "#DIV/0!", "n/A"])
    lines[110_000] += "\n# paused\n\n" + (header := delimiter.join("kabc"))
    values[90_000] = 1, np.nan, np.nan
    table = read("\n".join([header, *lines, "Source: us"]), tmp_path, threads=2)
    np.testing.assert_array_equal(table.values, values)
    assert (table.lines[-1], table.texts[0].cells[70_000]) == (150_005, "two\nlines")
    assert "line 90003 has '#DIV/0!' in column 'b'" in table.faults.pop(1)
    assert (table.faults, table.left_out[-1]) == ({}, "1 line(s) below the table")


def test_columns_that_fill_only_late(tmp_path):
    table = read("a,b,event\n" + "1.5,,\n" * 100_000 + "2,1+2i,go\n", tmp_path)
    assert (table.names, table.values[-1].tolist()) == (["a", "b"], [2, 1 + 2j])
    assert table.texts[0].cells[-2:].tolist() == ["", "go"]


def test_lists_of_columns(tmp_path):
    table = read('"x, in m",x,Fp1-F7,Fp1,F7,z\n1,5,3,4,5,6\n', tmp_path)
    assert table.select("x, in m,X") == table.select('"x,in m",1') == [0, 1]
    assert table.select("Fp1-F7,4-5,x-Fp1") == [2, 4, 5, 1, 3]
    with pytest.raises(ValueError, match="no column of numbers named '9'"):
        table.select("2-9")


def test_a_workbook_with_notes_and_with_two_sheets_of_data(tmp_path):
    path, frame = tmp_path / "t.xlsx", pd.DataFrame(NOISE, columns=[*"abcd"])
    with pd.ExcelWriter(path) as book:
        pd.Series(range(30), [f"setting {each}" for each in range(30)]).to_excel(
            book, sheet_name="notes"
        )
        frame.to_excel(book, sheet_name="first", index=False)
    assert read_table(path).left_out == ["the sheet 'notes'"]
    with pd.ExcelWriter(path, mode="a") as book:
        frame[:20].to_excel(book, sheet_name="second", index=False)
    with pytest.raises(ValueError, match=r"\(first, second\); name one as"):
        read_table(path)
    np.testing.assert_array_equal(ArrayFile(f"{path}:second").table().values, NOISE[:20])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
def test_a_long_table_is_written_without_loss(dtype, tmp_path):
    values = np.random.default_rng(0).normal(0, 20, size=(50_000, 3)).astype(dtype)
    write_arrays(tmp_path / "t.tsv", {"x": values})
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "t.tsv", dtype), values)


def test_the_empty_lines_of_one_column_are_reported(tmp_path):
    assert read('y\n1\n""\n2\n\n7\n\n', tmp_path).left_out == ["2 empty line(s)"]
