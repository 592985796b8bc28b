"""ICA with MNE's objects, and with the files of an EEG lab."""

import json
import sys
from pathlib import Path

import edfio
import mne
import numpy as np
import PIL.Image
import pytest

import unmix
from mixtures import load_eeg

NAMES = ["Fp1", "Fp2", "F3", "F4", "Cz", "P3", "P4", "Oz"]
TIMES = np.arange(20_000)
RANDOM = np.random.default_rng(0)
BLINKS = np.convolve(RANDOM.random(20_000) < 0.003, np.hanning(30), "same")
BEATS = np.convolve(TIMES % 83 == 0, [-0.3, 0.2, 1, -0.5], "same")
SOURCES = np.c_[BLINKS, BEATS, RANDOM.laplace(size=(20_000, 6))]
SOURCES /= SOURCES.std(axis=0)
MIXING = 1e-5 * (RANDOM.normal(size=(8, 8)) + 3 * np.eye(8))
GOOD = (TIMES < 5000) | (TIMES >= 9000)


@pytest.fixture(autouse=True)
def quiet_mne():
    with mne.use_log_level("error"):
        yield


def lab_recording():
    """EEG with a bad segment, a bad electrode, eye and heart channels and a trigger."""
    random = np.random.default_rng(1)
    eeg = SOURCES @ MIXING.T
    eeg[~GOOD] += 3e-5 * random.standard_t(3, (4000, 8)) @ random.normal(size=(8, 8))
    watching = np.c_[BLINKS, np.roll(BEATS, 2), 0 * BEATS] + random.normal(0, 0.02, (20_000, 3))
    values = np.c_[eeg, 1e-4 * watching, TIMES % 1000 == 0]
    types = [*["eeg"] * 8, "eog", "ecg", "eeg", "stim"]
    info = mne.create_info([*NAMES, "VEOG", "ECG", "T7", "Status"], 100, types)
    info["bads"] = ["T7"]
    raw = mne.io.RawArray(values.T, info, first_samp=300)
    return raw.set_annotations(mne.Annotations([50, 3], [40, 0], ["BAD_move", "go"]))


def matches(found):
    """For each true source, its best correlation and the component that has it."""
    match = abs(np.corrcoef(SOURCES[GOOD].T, found[GOOD].T)[:8, 8:])
    return match.max(axis=1), match.argmax(axis=1)


def test_raw_leaves_out_bad_channels_and_segments():
    raw = lab_recording()
    ica = unmix.FastICA().fit(raw)
    assert ica.channels_ == NAMES
    expected = unmix.FastICA().fit(raw.get_data(NAMES).T[GOOD])
    np.testing.assert_array_equal(ica.components_, expected.components_)
    assert matches(ica.transform(raw.reorder_channels(raw.ch_names[::-1])))[0].min() > 0.995
    with pytest.raises(ValueError, match="lacks the channels Cz"):
        ica.transform(raw.drop_channels("Cz"))


def test_epochs():
    epochs = mne.make_fixed_length_epochs(lab_recording(), 2)
    ica = unmix.FastICA().fit(epochs)
    assert unmix.signal_to_interference(ica.components_, MIXING).min() > 22
    expected = ica.to_mne().get_sources(epochs.load_data()).get_data()
    np.testing.assert_allclose(ica.transform(epochs), np.hstack(expected).T, atol=1e-9)


def assert_faithful(exported, ica, raw):
    x = raw.get_data(exported.ch_names).T
    sources = (x - ica.mean_) @ ica.components_.T
    np.testing.assert_allclose(exported.get_sources(raw).get_data().T, sources, atol=1e-6)
    removed = x - exported.apply(raw.copy(), exclude=[0, 2]).get_data(exported.ch_names).T
    expected = sources[:, [0, 2]] @ ica.mixing_[:, [0, 2]].T
    np.testing.assert_allclose(removed / x.std(axis=0), expected / x.std(axis=0), atol=1e-6)
    for kind in set(types := np.array(exported.info.get_channel_types())):
        ratios = (exported.get_components() / ica.mixing_)[types == kind]
        np.testing.assert_allclose(ratios, ratios[0, 0], rtol=1e-6)


@pytest.mark.parametrize("count", [None, 4, 0.9])
@pytest.mark.parametrize("as_array", [False, True])
def test_meg_beside_eeg_with_an_average_reference(count, as_array, tmp_path):
    random = np.random.default_rng(2)
    values = random.normal(size=(16, 8)) @ SOURCES.T + random.normal(0, 0.3, (16, 20_000))
    info = mne.create_info(16, 100, ["mag"] * 6 + ["eeg"] * 10)
    raw = mne.io.RawArray(values * np.repeat([1e-13, 1e-5], [6, 10])[:, None], info)
    raw.set_eeg_reference()
    ica = unmix.FastICA(count).fit(raw.get_data().T if as_array else raw)
    (ica.to_mne(raw.info) if as_array else ica.to_mne()).save(tmp_path / "fit-ica.fif")
    assert_faithful(mne.preprocessing.read_ica(tmp_path / "fit-ica.fif"), ica, raw)


def test_real_eeg_has_the_principal_components_that_mne_finds(real_data):
    raw = mne.io.RawArray(load_eeg(real_data, highpass=True).T, mne.create_info(64, 160, "eeg"))
    raw.set_eeg_reference()
    ica = unmix.FastICA(5).fit(raw)
    exported, own = ica.to_mne(), mne.preprocessing.ICA(5, method="infomax", max_iter=1).fit(raw)
    assert_faithful(exported, ica, raw)
    ours, theirs = (each.apply(raw.copy(), n_pca_components=0.99) for each in (exported, own))
    np.testing.assert_allclose(ours.get_data(), theirs.get_data(), atol=1e-10)


def test_an_array_needs_an_info():
    ica = unmix.FastICA().fit(SOURCES)
    with pytest.raises(ValueError, match="needs the info"):
        ica.to_mne()
    with pytest.raises(ValueError, match="info has 12 channels"):
        ica.to_mne(lab_recording().info)


@pytest.mark.parametrize("name", ["lab_raw.fif", "lab.set", "lab.vhdr", "lab.edf", "lab.bdf"])
def test_the_command_on_each_format(cli, name):
    raw = lab_recording()
    if name.endswith(".fif"):
        raw.save(name)
    else:
        raw.drop_channels("Status").export(name)
    choice = "" if name.endswith(".fif") else "--channels 0-7"  # Only FIF marks T7 as bad
    line = f"separate {name} {choice} --highpass 0.1 --save-model ica.npz --json --no-plot -o s.npy"
    summary = json.loads(cli(line))
    quality, component = matches(np.load("s.npy"))
    assert quality.min() > 0.99
    assert summary["missing_or_bad_samples"] == 4000
    assert (summary["follow_eye"], summary["follow_heart"]) == ([component[0]], [component[1]])

    line = f"separate {name} --model ica.npz --drop {component[0]} --json --no-plot"
    before, after = (mne.io.read_raw(each) for each in (name, json.loads(cli(line))["output"]))
    assert after.ch_names == before.ch_names
    assert after.info["bads"] == before.info["bads"]
    np.testing.assert_allclose(after.annotations.onset, before.annotations.onset, atol=1e-4)
    removed = (before.get_data() - after.get_data()).T[GOOD]
    blinks = np.outer(SOURCES[GOOD, 0] - SOURCES[GOOD, 0].mean(), MIXING[:, 0])
    assert np.var(removed[:, :8] - blinks) < 0.06 * np.var(blinks)
    np.testing.assert_allclose(removed[:, 8:], 0, atol=1e-10)


def test_bdf_keeps_its_triggers_and_converts_to_edf(cli):
    x = 1e6 * SOURCES @ MIXING.T
    signals = [
        edfio.BdfSignal(each, 100, label=name, physical_dimension="uV")
        for name, each in zip(NAMES, x.T, strict=True)
    ]
    triggers = edfio.BdfSignal(1.0 * (TIMES % 500 == 0), 100, label="Status")
    edfio.Bdf([*signals, triggers]).write("lab.bdf")
    assert "'Status', which holds triggers" in cli("separate lab.bdf --no-plot")
    assert (
        matches(np.array([each.data for each in edfio.read_bdf("lab-sources.bdf").signals]).T)[
            0
        ].min()
        > 0.99
    )
    cli("separate lab.bdf --drop 0 --no-plot")
    np.testing.assert_array_equal(
        edfio.read_bdf("lab-clean.bdf").signals[8].digital, triggers.digital
    )
    cli("separate lab.bdf --drop 0 -o clean.edf --no-plot")
    assert edfio.read_edf("clean.edf").signals[0].physical_dimension == "uV"


@pytest.mark.parametrize("output", ["clean.edf", "clean.bdf"])
def test_converting_keeps_trigger_codes_and_faint_channels(cli, output):
    codes = np.zeros(19_950)
    codes[100:1100:100] = [1, 2, 3, 4, 5, 11, 12, 21, 100, 200]
    values = np.c_[SOURCES[:19_950] @ MIXING.T * np.repeat([1, 1e-8], 4), codes]
    info = mne.create_info([*NAMES, "Status"], 100, ["eeg"] * 4 + ["mag"] * 4 + ["stim"])
    mne.io.RawArray(values.T, info).save("lab_raw.fif")
    cli("separate lab_raw.fif --drop 0 --save-model ica.npz --no-plot -o expected.npy")
    cli(f"separate lab_raw.fif --drop 0 --model ica.npz --no-plot -o {output}")
    signals = (edfio.read_edf if output.endswith(".edf") else edfio.read_bdf)(output).signals
    units = {"uV": 1e-6, "fT": 1e-15, "pT": 1e-12, "": 1}
    found = np.array([each.data * units[each.physical_dimension] for each in signals]).T
    expected = np.load("expected.npy")
    assert np.all(abs(found[:19_950] - expected) < 1e-3 * expected.std(axis=0))
    assert mne.find_events(mne.io.read_raw(output))[:, 2].tolist() == codes[codes > 0].tolist()


def test_outputs_that_would_lose_data_are_refused(cli):
    info = mne.create_info(NAMES, 600.615, "eeg")
    raw = mne.io.RawArray(np.tile(MIXING @ SOURCES.T, 5), info)
    raw.save("lab_raw.fif", split_size="3MB")
    assert "whole number of samples" in cli("separate lab_raw.fif -o s.edf", code=2)
    assert "also an input" in cli("separate lab_raw.fif -o lab_raw-1.fif --force", code=2)


def test_the_picture_has_a_map_that_peaks_at_the_right_electrode(cli):
    mixing = np.eye(8) + 0.01
    raw = mne.io.RawArray(1e-5 * mixing @ SOURCES.T, mne.create_info(NAMES, 100, "eeg"))
    raw.save("lab_raw.fif")
    cli("separate lab_raw.fif --eye Fp1 -o s.npy")
    row = matches(np.load("s.npy"))[1][0]
    head = np.array(PIL.Image.open("s-plot.png"), float)[10 + 90 * row :, 80:][:90, :90]
    down, across = np.nonzero(head[..., 0] - head[..., 2] > 60)
    assert down.mean() < 30  # Fp1 is at the front, on the left
    assert across.mean() < 42


def test_without_mne_the_message_names_the_install_command(cli, monkeypatch):
    Path("lab.vhdr").touch()
    monkeypatch.setitem(sys.modules, "mne", None)
    assert "pip install 'unmix[mne]'" in cli("separate lab.vhdr", code=2)
