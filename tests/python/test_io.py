"""Files as people save them."""

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse

from unmix.io import ArrayFile, read_table, write_table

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
        ("a,b\n1,2\n".encode("utf-16"), "UTF-8"),
        (b"", "empty"),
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
        assert table.lines == [*range(2, 2001), *range(2002, len(frame) + 3)]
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


def test_a_sparse_matrix_as_scipy_saves_it(cli):
    scipy.sparse.save_npz("a.npz", scipy.sparse.eye_array(3).tocsr())
    np.save("y.npy", [1.0, 2, 3])
    cli("recover y.npy a.npz --lam 0.5 -o x.npy")
    np.testing.assert_allclose(np.load("x.npy"), [0.5, 1.5, 2.5], atol=1e-3)


def test_hdf5_and_raw_iq(tmp_path):
    values = np.array([1 + 2j, -3 + 4j], np.complex64)
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["run/y"] = values
        file.create_dataset("huge", (2**40,), "f4", chunks=(1024,))
    values.tofile(tmp_path / "t.cf32")
    values.view(np.float32).astype("<i2").tofile(tmp_path / "t.cs16")
    for source in ("t.h5:run/y", "t.cf32", "t.cs16"):
        file = ArrayFile(str(tmp_path / source))
        np.testing.assert_array_equal(file.load(file.pick("y")), values)
    with pytest.raises(ValueError, match="limit is 16 GiB"):
        ArrayFile(str(tmp_path / "t.h5")).load("huge")
