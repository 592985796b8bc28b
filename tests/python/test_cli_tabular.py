"""``unmix cluster`` and ``unmix regress``."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from blobs import scattered_clusters


def test_cluster_keeps_rows_with_gaps_and_says_what_it_left_out(cli):
    x = scattered_clusters(600, 3, 3, seed=1)
    lines = [f"{index},{a},x,{b},{c}" for index, (a, b, c) in enumerate(x)]
    lines[4], lines[5] = f"4,NA,x,{x[4, 1]},inf", "5,,x,,"
    Path("t.csv").write_text("\n".join(["id,$a^$,kind,b,c", *lines]))
    summary = json.loads(cli("cluster t.csv -o labels.csv --json"))
    assert (summary["clusters"], summary["rows"], len(summary["left_out"])) == (3, 599, 3)
    assert summary["missing_cells"] == 2
    labels = pd.read_csv("labels.csv")
    assert labels.line[labels.cluster.isna()].tolist() == [7]
    assert Path("labels-plot.png").exists()


def test_cluster_reports_groups_with_the_means_of_their_rows(cli):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.gamma(2, size=(5000, 2)), columns=["a", "b"])
    frame[:8] = random.normal(500, size=(8, 2))
    frame.loc[:7, "b"] = np.nan
    frame.to_csv("t.csv", index=False)
    summary = json.loads(cli("cluster t.csv --json"))
    assert summary["sizes"] == [4992, 8]
    assert summary["gaussians"] > 2
    assert summary["means"] == [
        pytest.approx([*frame[8:].mean()]),
        [pytest.approx(frame.a[:8].mean()), None],
    ]
    assert cli("cluster t.csv").splitlines()[-1].split() == ["1", "8", f"{frame.a[:8].mean():.4g}"]


def test_the_demo(cli):
    assert cli("demo cluster").splitlines()[-2].split()[:2] == ["none", "7"]


def test_regress_writes_text_as_text_and_a_deviation_for_every_column(cli):
    x = np.random.default_rng(0).normal(size=(200, 13))
    np.savetxt(
        "t.csv",
        np.column_stack([x[:, :12], 1 + 2 * x[:, 1] + 0.01 * x[:, 12]]),
        delimiter=";",
        header=";".join(["a", "=b", *"cdefghijkl", "Y"]),
        comments="",
    )
    assert json.loads(cli("regress t.csv --target y -o out.csv --json"))["kept"] == ["=b"]
    found = pd.read_csv("out.csv")
    assert (found.column[2], found.coefficient[2]) == ("'=b", pytest.approx(2, abs=0.01))
    np.testing.assert_allclose(found.deviation[1:], 0.01 / 200**0.5, rtol=0.25)
    assert "there are a, =b, c" in cli("regress t.csv --target z", code=2)


def houses(rows):
    random = np.random.default_rng(0)
    town = random.choice(3, rows, p=[0.6, 0.25, 0.15])
    area = random.normal(100, 20, rows)
    spellings = np.array([["Oslo", "oslo."], ["Bergen, west", " BERGEN,\u00a0 west "], ["", "n/a"]])
    return pd.DataFrame(
        {
            "owner": [f"person {index}" for index in range(rows)],
            "town": spellings[town, 1 * (random.random(rows) < 0.2)],
            "area": area,
            "price": random.normal(5 + 2 * area + np.array([0, 30, -20])[town]),
        }
    )


def coefficients(summary):
    return {name: value for name, value, _ in summary["coefficients"]}


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}])
def test_regress_takes_text_as_categories(cli, form, rows):
    houses(rows).to_csv("t.csv", index=False, **form)
    summary = json.loads(cli("regress t.csv -y price --json"))
    expected = {"(intercept)": 5, "area": 2, "town=Bergen, west": 30, "town=(missing)": -20}
    assert coefficients(summary) == pytest.approx(expected, abs=0.7)
    assert (summary["rows"], summary["references"]) == (rows, ["town=Oslo"])
    assert summary["left_out"] == [
        "the text column 'owner', whose values are too many to be categories"
    ]


def test_regress_on_a_chosen_text_column_gives_the_mean_of_each_category(cli):
    frame = houses(3000).assign(town=lambda each: np.resize([*"aaabbc"], 3000), area=1)
    frame.loc[:1, "town"] = ["x", "y"]
    frame["price"] += frame.town.map({"a": 0, "b": 100, "c": 300}).fillna(0)
    frame.to_csv("t.csv", index=False)
    found = coefficients(
        json.loads(cli("regress t.csv -y price --columns TOWN --no-intercept --json"))
    )
    assert [*found] == ["(intercept)", "town=a", "town=b", "town=c", "town=(other)"]
    assert [*found.values()][1:4] == pytest.approx(
        [*frame.groupby("town").price.mean()[:3]], rel=0.01
    )
    assert "no column is left" in cli("regress t.csv -y price --columns owner", code=2)


@pytest.mark.parametrize(("rows", "columns", "expected"), [(20_000, 3, 0.5), (60, 45, 0)])
def test_the_r2_is_of_rows_that_the_fit_did_not_see(cli, rows, columns, expected):
    table = np.random.default_rng(0).normal(size=(rows, columns))
    table[:, 0] += 2 * expected * table[:, 1]
    np.save("t.npy", table)
    summary = json.loads(cli("regress t.npy -y 0 --ridge --json"))
    assert expected - 0.15 < summary["held_out_r2"] < expected + 0.03
    assert "held_out_r2: " in cli("regress t.npy -y 0")


@pytest.mark.parametrize("command", ["cluster t.csv", "regress t.csv -y price"])
def test_a_row_of_totals_is_left_out(cli, command):
    frame = houses(50).round(2)
    frame.to_csv("t.csv", index=False)
    expected = cli(command)
    with Path("t.csv").open("a") as stream:
        stream.write(f"Total,,,{frame.price.sum():.1f}\n")
    parts = [set(re.split(r"[;:] |\n", text)) for text in (cli(command), expected)]
    assert parts[0] == parts[1] | {"the totals or averages on line(s) 52"}


def test_numbers_among_words_are_no_categories(cli):
    frame = houses(300)[["area", "price"]].assign(age=np.resize(["unknown"] * 4 + [*"123"], 300))
    frame.to_csv("t.csv", index=False)
    summary = json.loads(cli("regress t.csv -y price --json"))
    assert summary["left_out"] == ["the text column 'age', which mixes numbers with words"]


@pytest.mark.parametrize("command", ["cluster t.csv", "regress t.csv -y price"])
def test_a_spoiled_column_matters_only_if_it_is_used(cli, command):
    frame = houses(60).assign(rooms=np.resize(["1", "2", "3", "5+"], 60))
    frame.rename(columns={"area": "area, m²"}).to_csv("t.csv", index=False)
    assert "line 5 has '5+' in column 'rooms'" in cli(command, code=2)
    assert "area, m²" in cli(f"{command} --columns area,m²,1-1")


def test_cluster_leaves_out_counters_and_clocks_but_not_what_the_rows_are_sorted_by(cli):
    steps = np.arange(600)
    frame = pd.DataFrame(scattered_clusters(600, 2, 2, seed=1), columns=["a", "b"]).sort_values("a")
    frame.assign(packet=steps % 256, clock=(1.67e9 + steps / 250).round(2), kind=steps // 5).to_csv(
        "t.csv", index=False
    )
    assert json.loads(cli("cluster t.csv --json"))["columns"] == ["a", "b", "kind"]


def test_regress_loses_no_rows_to_a_box_beside_the_table(cli):
    frame = houses(40)[["area", "price"]].assign(gap=None, label=None, value=None)
    frame.loc[:1, ["label", "value"]] = [["mean", 3.2], ["sd", 1.1]]
    frame.to_excel("t.xlsx", index=False, header=["area", "price", "", "", ""])
    assert json.loads(cli("regress t.xlsx -y price --json"))["rows"] == 40
