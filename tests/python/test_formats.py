"""Arrays, recordings and images as other programs save them."""

import datetime
import json
import struct
from pathlib import Path

import edfio
import h5py
import imagecodecs
import numpy as np
import pandas as pd
import PIL.Image
import PIL.ImageOps
import pytest
import scipy.io
import scipy.sparse
import soundfile
import tifffile

import unmix
from links import draw_link
from mixtures import draw_sources, mix
from unmix.io import ArrayFile, read_recording

X = mix(draw_sources(1024, 3))[0]
pytestmark = pytest.mark.usefixtures("cli")


def load(source):
    file = ArrayFile(source)
    return file.load(file.pick("x"))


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
    for source in ("t.h5:run/y", "t.cf32"):
        file = ArrayFile(str(tmp_path / source))
        np.testing.assert_array_equal(file.load(file.pick("y")), values)
    with pytest.raises(ValueError, match="limit is 16 GiB"):
        ArrayFile(str(tmp_path / "t.h5")).load("huge")


def test_a_capture_gives_the_same_symbols_in_every_format(cli):
    link = draw_link((4, 2), "16qam", 35, 500)
    scale = 0.99 / abs(link.y.view(link.y.real.dtype)).max()
    parts = scale * np.stack([link.y.real, link.y.imag], -1)
    np.save("h.npy", scale * link.h)
    parts.astype("<f4").tofile("y.cf32")
    np.rint(parts * 2**15).astype("<i2").tofile("y.cs16")
    np.rint(parts * 127).astype("i1").tofile("y.cs8")
    for name in ("y.cu8", "y.sigmf-data"):
        np.rint(parts * 127 + 128).astype("u1").tofile(name)
    about = {"core:datatype": "cu8", "core:num_channels": 4, "core:version": "1.0.0"}
    Path("y.sigmf-meta").write_text(
        json.dumps({"global": about, "captures": [], "annotations": []})
    )
    np.testing.assert_array_equal(load("y.cu8"), load("y.sigmf-meta").ravel())
    for suffix in ("cf32", "cs16", "cs8", "cu8", "sigmf-meta", "sigmf-data"):
        cli(f"detect y.{suffix} h.npy --noise 1e-4 -m 16qam -o out.npz --force")
        assert np.mean(load("out.npz:symbols") != link.sent) < 0.005, suffix


@pytest.mark.parametrize("dataset", [{}, {"core:dataset": "y.sigmf-data"}])
def test_sigmf_with_a_header_before_each_capture(dataset):
    values = np.arange(10, dtype=np.complex64)
    Path("y.sigmf-data").write_bytes(
        bytes(16) + values[:4].tobytes() + bytes(8) + values[4:].tobytes()
    )
    captures = [
        {"core:sample_start": first, "core:header_bytes": size} for first, size in ((0, 16), (4, 8))
    ]
    about = {"core:datatype": "cf32_le", "core:version": "1.0.0", **dataset}
    Path("y.sigmf-meta").write_text(
        json.dumps({"global": about, "captures": captures, "annotations": []})
    )
    np.testing.assert_array_equal(load("y.sigmf-meta"), values)


def test_a_wav_whose_header_was_never_brought_up_to_date():
    soundfile.write("t.wav", X / 50, 8000)
    Path("t.wav").write_bytes(Path("t.wav").read_bytes() + bytes(60_000))
    assert "does not count" in read_recording(["t.wav"]).left_out[0]


def test_barts_files():
    values = (np.arange(24) * (1 + 2j)).astype(np.complex64)
    values.tofile("k.cfl")
    Path("k.hdr").write_text("# Dimensions\n2 3 1 4 1 1 1 \n# Command\nphantom\n")
    np.testing.assert_array_equal(load("k.cfl"), values.reshape(2, 3, 1, 4, order="F"))
    values[1:].tofile("k.cfl")
    with pytest.raises(ValueError, match="has 184 bytes"):
        load("k.cfl")


def matlab_object(name, kind):
    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    def array(flags, *parts):
        return element(14, element(6, struct.pack("<II", flags, 0)) + b"".join(parts))

    ids = struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1)
    handle = array(13, element(5, struct.pack("<ii", 6, 1)), element(1, b""), element(6, ids))
    return array(17, *(element(1, each) for each in (name, b"MCOS", kind)), handle)


def test_matlab_structs_among_strings_and_tables(cli):
    run = {"y": [[1.0], [2], [3]], "A": np.eye(3), "note": "x", "deep": {"x": X}}
    scipy.io.savemat("t.mat", {"run": run, "title": "ours"})
    saved = Path("t.mat").read_bytes()
    objects = matlab_object(b"s", b"string") + matlab_object(b"t", b"table")
    Path("t.mat").write_bytes(saved[:128] + objects + saved[128:] + objects)
    np.testing.assert_array_equal(load("t.mat:run.deep.x"), X)
    cli("recover t.mat:run.y --lam 0.5 -o x.npy")
    np.testing.assert_allclose(np.load("x.npy"), [0.5, 1.5, 2.5], atol=1e-3)
    assert "holds run.y, run.A, run.deep.x" in cli("cluster t.mat", code=2)
    assert "title is a MATLAB char" in cli("cluster t.mat:title", code=2)


def test_matlab_73_structs_sparse_matrices_and_objects():
    sparse = scipy.sparse.csc_array(np.triu(X[:3]))
    with h5py.File("t.mat", "w", userblock_size=512) as file:
        file["EEG/data"], file["when"] = X.T, np.ones((1, 6), np.uint32)
        file["A/data"], file["A/ir"], file["A/jc"] = sparse.data, sparse.indices, sparse.indptr
        file["A"].attrs["MATLAB_sparse"] = 3
        for name, kind in {"EEG": "struct", "EEG/data": "double", "when": "datetime"}.items():
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    with Path("t.mat").open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    np.testing.assert_array_equal(load("t.mat:EEG.data"), X)
    np.testing.assert_array_equal(load("t.mat:A").toarray(), np.triu(X[:3]))
    with pytest.raises(ValueError, match="when is a MATLAB datetime"):
        load("t.mat:when")


def write_edf(name, scale=1, kind=edfio.Edf, signal=edfio.EdfSignal):
    signals = [
        signal(x, 128, label=label, physical_dimension="uV")
        for x, label in zip(scale * X.T, "abc", strict=True)
    ]
    kind(
        signals,
        patient=edfio.Patient(code="P-17", sex="F"),
        recording=edfio.Recording(startdate=datetime.date(2024, 5, 6)),
        starttime=datetime.time(9, 30),
        annotations=[edfio.EdfAnnotation(6.5, 0.5, "BAD blink")],
    ).write(name)


def read_edf(name):
    return (edfio.read_bdf if name.endswith("bdf") else edfio.read_edf)(name)


@pytest.mark.parametrize(
    ("name", "kind"), [("t.wav", "WAV"), ("t.wav", "RF64"), ("t.ogg", "OGG"), ("t.edf", None)]
)
def test_a_cut_recording_is_reported(name, kind):
    write_edf(name) if kind is None else soundfile.write(
        name, np.tile(X, (30, 1)) / 50, 8000, format=kind
    )
    assert read_recording([name]).left_out == []
    Path(name).write_bytes(Path(name).read_bytes()[:-2000])
    assert read_recording([name]).left_out == [f"the end of {name}, which is cut short or damaged"]


@pytest.mark.parametrize("output", ["s.edf", "s.bdf"])
@pytest.mark.parametrize("line", ["t.edf", "t.edf --drop 0", "t.edf u.edf --drop 0"])
def test_edf_keeps_its_header_and_its_annotations_on_their_samples(cli, line, output):
    write_edf("t.edf")
    paused = Path("t.edf").read_bytes().replace(b"EDF+C", b"EDF+D")
    for old, new in ((b"+6.5\x15", b"+8.5\x15"), (b"+7\x14", b"+9\x14"), (b"+6\x14", b"+8\x14")):
        paused = paused.replace(old, new)
    for name in ("t.edf", "u.edf"):
        Path(name).write_bytes(paused)
    assert "missing_or_bad_samples: 64" in cli(
        f"separate {line} --highpass 1 --no-plot -o {output}"
    )
    found = read_edf(output)
    assert (found.patient.code, str(found.startdatetime)) == ("P-17", "2024-05-06 09:30:00")
    assert found.signals[0].physical_dimension == ("uV" if "drop" in line else "")
    assert found.annotations[-1].onset == (6.5 if found.is_continuous else 8.5)
    assert np.flatnonzero(read_recording([output]).is_bad()).tolist() == [*range(832, 896)]


@pytest.mark.parametrize("scale", [1e-13, 1e-7, 1, 1e9])
def test_edf_holds_signals_of_any_size(cli, scale):
    np.save("x.npy", scale * X)
    for output in ("clean.npy", "clean.edf"):
        cli(f"separate x.npy --rate 128 --drop 0 --no-plot --force -o {output}")
    np.testing.assert_allclose(load("clean.edf"), load("clean.npy"), atol=1e-3 * scale)


def test_bdf_named_edf_keeps_its_24_bits(cli):
    write_edf("t.edf", kind=edfio.Bdf, signal=edfio.BdfSignal)
    np.testing.assert_allclose(load("t.edf"), X, atol=1e-5)
    assert "output: t-clean.bdf" in cli("separate t.edf --drop 0 --no-plot")


LEVELS = np.rint(30_000 + 200 * X.T.reshape(3, 32, 32)).astype(np.uint16)


@pytest.mark.parametrize("name", ["t.png", "t.tif"])
def test_colour_keeps_its_16_bits(name):
    imagecodecs.imwrite(name, np.dstack(LEVELS))
    np.testing.assert_allclose(load(name), np.dstack(LEVELS) @ [0.299, 0.587, 0.114], atol=0.01)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_of_8_bits_read_as_pillow_shows_them(suffix, mode, orientation):
    image = PIL.Image.fromarray(np.dstack(LEVELS)[:20].astype(np.uint8)).convert(mode)
    image.getexif()[274] = orientation
    image.save(f"t.{suffix}", exif=image.getexif())
    expected = PIL.ImageOps.exif_transpose(image).convert("F")
    np.testing.assert_allclose(load(f"t.{suffix}"), expected, atol=1e-3)


@pytest.mark.parametrize("ink", [0, 255])
def test_a_mask_that_is_drawn_in_alpha(ink):
    mask = LEVELS[0] > 30_000
    PIL.Image.fromarray(
        np.dstack([np.full(mask.shape, ink)] * 3 + [255 * mask]).astype(np.uint8)
    ).save("t.png")
    np.testing.assert_array_equal(load("t.png") != 0, mask)


def test_a_stack_is_cleaned_at_its_own_depth_and_scale(cli):
    tifffile.imwrite("t.tif", LEVELS, photometric="minisblack", compression="lzw")
    for output in ("clean.npy", "clean.tif", "clean.png"):
        cli(f"separate t.tif --drop 0 --no-plot --force -o {output}")
    expected = np.rint(np.load("clean.npy")).T.reshape(LEVELS.shape)
    for found in (
        tifffile.imread("clean.tif"),
        np.array([PIL.Image.open(f"clean-{page}.png") for page in range(3)]),
    ):
        assert found.dtype == np.uint16
        np.testing.assert_array_equal(found, expected)


def test_every_page_of_a_stack_or_an_error():
    tifffile.imwrite("imagej.tif", LEVELS, imagej=True, truncate=True)
    np.testing.assert_array_equal(load("imagej.tif"), LEVELS)
    first, *rest = map(PIL.Image.fromarray, LEVELS.astype(np.uint8))
    for name in ("t.png", "t.tif"):
        first.save(name, save_all=True, append_images=rest)
        np.testing.assert_array_equal(load(name), LEVELS.astype(np.uint8))
    Path("t.tif").write_bytes(Path("t.tif").read_bytes()[:2305])
    with pytest.raises(ValueError, match="cannot read"):
        load("t.tif")


def test_transparent_pixels_stay_out_of_the_fit_and_stay_transparent(cli):
    alpha = np.where(np.arange(32) < 28, 65535, 0).astype(np.uint16) * np.ones((32, 1), np.uint16)
    for index, page in enumerate(LEVELS):
        imagecodecs.imwrite(f"{index}.png", np.dstack([page, alpha]))
    cli("separate 0.png 1.png 2.png --drop 0 -o clean.png")
    np.testing.assert_array_equal(imagecodecs.imread("clean-1.png")[..., 1], alpha)


def test_nullable_frames_and_lazy_tensors():
    class Conjugate:
        """Behaves as the result of PyTorch's ``conj()`` does."""

        def __array__(self, *arguments, **options):
            raise RuntimeError("Can't call numpy() on Tensor that has conjugate bit set")

        detach = resolve_conj = lambda self: self

        def resolve_neg(self):
            return np.array([1 - 2j, 3j])

    A = unmix.Operator(pd.DataFrame({"a": [1, 2], "b": [0.5, 3]}).convert_dtypes())
    np.testing.assert_allclose(A.forward(Conjugate()), [1 - 0.5j, 2 + 5j])
    with pytest.warns(unmix.StatusWarning):
        found = unmix.recover(pd.DataFrame([[1, 2], [None, 3]], dtype="Int64"), A)
    assert found.status[1] == unmix.Status.INVALID_INPUT
