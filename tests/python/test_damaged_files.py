"""Seeded fuzzing of the formats that we parse ourselves. Model files are fuzzed in C++."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest

import unmix
from unmix.cli._ica_model import IcaModel
from unmix.io import read_table

RELEASED = Path(__file__).parents[1] / "data/models"
TABLE = 'Run 7\nname,a,b\nx,1.5,-2\n"y, z",3,4e1\n# note\nw,1+2i,NA\nv,7,8\n'
PIECES = [*',;\t|" \n\r#%()-+.eij_0\0\u2212', "nan", "inf", "1,000", "1e999", "9" * 400]
STRANGERS = [None, True, -1, 0, 1.5, 1e300, float("nan"), "x", [], [[]], [1], {}, {"a": "b"}]


def test_a_damaged_table_is_read_or_refused(tmp_path):
    random, path, read = np.random.default_rng(0), tmp_path / "t.csv", 0
    for _ in range(3000):
        text = TABLE
        for _ in range(random.integers(1, 6)):
            at = random.integers(len(text) + 1)
            text = (
                text[:at] + PIECES[random.integers(len(PIECES))] + text[at + random.integers(4) :]
            )
        path.write_text(text)
        with contextlib.suppress(ValueError):
            table = read_table(path)
            assert table.values.shape == (len(table.lines), len(table.names)), text
            assert table.values.size, text
            read += 1
    assert 300 < read < 2700


def with_one_stranger(value):
    """Every copy of a JSON value in which one part is replaced."""
    yield from STRANGERS
    if isinstance(value, list | dict):
        for key in value if isinstance(value, dict) else range(len(value)):
            for stranger in with_one_stranger(value[key]):
                copy = value.copy()
                copy[key] = stranger
                yield copy


def test_a_damaged_checkpoint_resumes_or_is_refused(tmp_path):
    sweep, path = unmix.DetectionSweep((2, 2), "qpsk", 5, methods="zf"), tmp_path / "checkpoint"
    for damaged in with_one_stranger(json.loads((RELEASED / "v1_sweep.json").read_text())):
        path.write_text(json.dumps(damaged))
        try:
            (row,) = unmix.simulate(sweep, checkpoint=path).rows
        except ValueError as error:
            assert str(path) in str(error), damaged  # noqa: PT017
        else:
            assert 0 <= row["ber"] <= 1, damaged


@pytest.mark.parametrize("name", ["unmix_ica_version", "channels", "mean", "unmixing", "mixing"])
def test_a_damaged_ica_fit_is_refused(name, tmp_path):
    with np.load(RELEASED / "v1_ica.npz") as file:
        arrays = dict(file)
    spoiled = [] if name == "channels" else [arrays[name] * np.nan, arrays[name].astype(str)]
    for stranger in [np.empty(0), np.ones((1, 1, 7)), np.array(None), *spoiled]:
        np.savez(tmp_path / "fit.npz", **arrays | {name: stranger})
        with pytest.raises(ValueError, match=r"fit\.npz"):
            IcaModel.load(tmp_path / "fit.npz")
