import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

from links import draw_link


@pytest.fixture
def link(cli):
    link = draw_link((4, 3), "16qam", 15, 10)
    np.savez("link.npz", y=link.y, H=link.h, noise_var=link.noise)
    return link


def test_npz_in_and_out(cli, link):
    assert json.loads(cli("detect link.npz -m 16qam -o out.npz --json"))["problems"] == 10
    with np.load("out.npz") as result:
        np.testing.assert_array_equal(result["llr"], link.detect().llr)


def test_separate_npy_files(cli, link):
    np.save("y.npy", link.y)
    cli(f"detect y.npy link.npz:H --noise {link.noise} -m 16qam --method zf -o llr.npy")
    np.testing.assert_array_equal(np.load("llr.npy"), link.detect(method="zf").llr)


def save_mat_73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in arrays.items():
            stored = np.ascontiguousarray(np.atleast_2d(value).T)
            pair = [("real", "f4"), ("imag", "f4")]
            file[name] = stored.view(pair) if np.iscomplexobj(stored) else stored
    with Path(path).open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("save", [scipy.io.savemat, save_mat_73])
def test_matlab_keeps_its_batch_last(cli, link, save):
    save("link.mat", {"y": link.y.T, "H": link.h.transpose(1, 2, 0), "noise": link.noise})
    cli("detect link.mat -m 16qam -o out.mat")
    np.testing.assert_array_equal(
        scipy.io.loadmat("out.mat")["llr"], link.detect().llr.transpose(1, 2, 0)
    )


def test_an_ambiguous_matlab_layout_is_refused(cli):
    scipy.io.savemat("link.mat", {"y": np.ones((4, 4)), "h": np.ones((4, 4, 4)), "noise": 1})
    assert "--batch" in cli("detect link.mat -m qpsk", code=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.npz", "there is no file"),
        ("link.npz:rx", "it holds y, H, noise_var"),
        ("link.npz -o link.npz --force", "also an input"),
        ("link.npz -o kept.npy", "--force"),
        ("kept.npy", "cannot read kept.npy"),
        ("objects.npz", "cannot read objects.npz"),
    ],
)
def test_mistakes_get_a_message_and_lose_nothing(cli, link, line, message):
    Path("kept.npy").write_text("precious")
    np.savez("objects.npz", y=np.array([{}]))
    assert message in cli(f"detect {line} -m 16qam", code=2)
    assert Path("kept.npy").read_text() == "precious"


def test_failed_problems_set_the_exit_code(cli, link):
    link.y[2] = np.nan
    np.save("y.npy", link.y)
    assert "1 of 10" in cli("detect y.npy link.npz:H --noise 0.1 -m 16qam -o llr.npy", code=3)
    assert np.load("llr.npy")[3].any()


def test_demo(cli):
    rows = [line.rsplit(maxsplit=2) for line in cli("demo").splitlines()[4:8]]
    assert [row[0] for row in rows] == ["LMMSE", "EP", "auto", "auto, 3 rounds"]
    assert (np.diff([float(row[1]) for row in rows]) < 0).all()
    assert Path("unmix-detect.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("source", ["row.csv", "column.csv", "link.mat"])
def test_a_variance_for_each_antenna_and_int8_llrs(cli, link, source):
    variance = np.array([0.1, 0.2, 0.4, 0.05])
    np.savetxt("row.csv", variance[None], delimiter=",")
    np.savetxt("column.csv", variance)
    scipy.io.savemat("link.mat", {"noise_diag": variance})
    cli(f"detect link.npz --noise-diag {source} -m 16qam --llr-step 0.5 --effort 2 -o llr.npy")
    link.noise = None
    expected = link.detect(noise_diag=variance, llr_step=0.5, effort=2).llr
    np.testing.assert_array_equal(np.load("llr.npy"), expected, strict=True)
