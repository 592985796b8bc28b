"""No failure to write loses a file, and none leaves a draft or a traceback."""

import contextlib
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mne
import numpy as np
import pytest

import unmix
from mixtures import draw_sources, mix
from unmix.io import read_recording, write_arrays, write_recording, writing

X = mix(draw_sources(6400, 2))[0]


def recording_writer(path):
    source = path.parent / "in-raw.fif"
    if not source.exists():
        mne.io.RawArray(X.T, mne.create_info(2, 800, "eeg"), verbose="error").save(
            source, verbose="error"
        )
    recording = read_recording([str(source)])
    recording.image_shape = 80, 80
    write_recording(path, recording, keeps_scale=False)


def sweep_result():
    return unmix.simulate(unmix.DetectionSweep((2, 2), "qpsk", [0, 5], methods="zf"))


WRITERS = {
    **dict.fromkeys(
        ["x.wav", "x.flac", "x.ogg", "x.edf", "x.bdf", "x-raw.fif", "x.tif", "x.csv"],
        recording_writer,
    ),
    **dict.fromkeys(
        ["x.npy", "x.npz", "x.mat", "x.png", "x.xlsx"],
        lambda path: write_arrays(path, {"x": X[:999]}),
    ),
    **dict.fromkeys(["plot.png", "x.pdf", "x.svg"], lambda path: sweep_result().plot(path)),
    "long.csv": lambda path: write_arrays(path, {"x": np.tile(X, 11)}),
    "x.json": lambda path: sweep_result().save(path),
    "x.safetensors": lambda path: (
        unmix.Unfolded(X[:9].T, layers=2).fit(prior=unmix.Gaussian(), snr_db=9, steps=2).save(path)
    ),
}


@contextlib.contextmanager
def room_for(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.parametrize("name", WRITERS)
def test_a_disk_that_fills_keeps_the_old_file(name, tmp_path):
    path = tmp_path / name
    WRITERS[name](path)
    good, files = path.read_bytes(), sorted(tmp_path.iterdir())
    for room in (len(good) - 40, len(good) // 2):
        with pytest.raises(OSError, match=f"too large: '{path}'"), room_for(room):
            WRITERS[name](path)
        assert (path.read_bytes(), sorted(tmp_path.iterdir())) == (good, files)


def test_the_next_write_clears_the_draft_of_a_killed_process(python, tmp_path):
    path = tmp_path / "x.npy"
    path.write_text("old")
    path.chmod(0o640)
    python(f"""
import os, pathlib, unmix.io
with unmix.io.writing(pathlib.Path({str(path)!r})) as stream:
    stream.write(bytes(10**6))
    os._exit(0)""")
    assert (path.read_text(), len([*tmp_path.iterdir()])) == ("old", 2)
    write_arrays(path, {"x": X})
    assert ([*tmp_path.iterdir()], path.stat().st_mode & 0o777) == ([path], 0o640)


def test_writers_of_one_file_take_turns(tmp_path):
    def write(index):
        with writing(tmp_path / "x") as stream:
            stream.writelines([bytes([index]) * 10**4] * 10)
        return set((tmp_path / "x").read_bytes())

    with ThreadPoolExecutor(4) as pool:
        assert all(len(each) == 1 for each in pool.map(write, range(40)))
    assert [each.name for each in tmp_path.iterdir()] == ["x"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cluster complex.npy", "it must be real"),
        ("cluster t.csv --colour red", "No such option"),
        ("cluster t.csv --columns z", r"there are \xb5V, b"),
        ("cluster t.csv -o out.csv", "out.csv: File too large"),
        ("cluster t.csv -o out.xlsx", "out.xlsx: File too large"),
    ],
)
def test_a_failure_is_one_line(line, cause, tmp_path):
    np.save(tmp_path / "complex.npy", X * 1j)
    np.savetxt(tmp_path / "t.csv", X, delimiter=",", header="µV,b", encoding="utf-8")
    with room_for(2000):
        done = subprocess.run(
            [sys.executable, "-B", "-m", "unmix", *line.split()],
            cwd=tmp_path,
            env=os.environ | {"PYTHONIOENCODING": "ascii"},
            capture_output=True,
            text=True,
        )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert cause in done.stderr
    assert sorted(map(Path, os.listdir(tmp_path))) == [Path("complex.npy"), Path("t.csv")]  # noqa: PTH208
