import json
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import soundfile

from mixtures import draw_room, draw_sources, mix

SOURCES = draw_sources(4000, 3)
X = mix(SOURCES)[0]


def assert_separated(found):
    assert abs(np.corrcoef(found.T, SOURCES.T)[:3, 3:]).max(axis=0).min() > 0.99


@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_mono_files_of_unequal_length(cli, suffix):
    for index in range(3):
        soundfile.write(f"{index}.{suffix}", np.pad(X[:, index], (0, index)) / 40, 8000)
    assert "the last 2 samples" in cli(f"separate 0.{suffix} 1.{suffix} 2.{suffix}")
    found, rate = soundfile.read(f"0-sources.{suffix}")
    assert rate == 8000
    assert 0.8 < abs(found).max() < 1
    assert_separated(found)
    assert Path("0-sources-mixing.csv").exists()
    assert Path("0-sources-plot.png").exists()


def test_images(cli):
    for index, channel in enumerate(X.T):
        PIL.Image.fromarray(channel.reshape(50, 80).astype(np.float32)).save(f"{index}.tif")
    cli("separate 0.tif 1.tif 2.tif -o found.png --no-plot")
    found = np.stack([np.ravel(PIL.Image.open(f"found-{index}.png")) for index in range(3)], axis=1)
    assert (found.min(), found.max()) == (0, 255)
    assert_separated(found)


def test_a_table_keeps_its_clock_and_its_names_stay_text(cli):
    np.savetxt(
        "table.csv",
        np.column_stack([np.arange(4000) / 250, X]),
        delimiter=",",
        header="t,=a,b,c",
        comments="",
    )
    assert json.loads(cli("separate table.csv --json --no-plot"))["channels"] == 3
    assert_separated(np.loadtxt("table-sources.csv", delimiter=",", skiprows=1)[:, 1:])
    assert Path("table-sources-mixing.csv").read_text().splitlines()[1].startswith("'=a,")


def test_the_eeg_routine(cli):
    drift = np.linspace(0, 50, 4000)
    channels = {"Fz": X[:, 0] + drift, "Cz": X[:, 1], "Pz": X[:, 2], "Trigger": drift}
    signals = [edfio.EdfSignal(values, 100, label=name) for name, values in channels.items()]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(1, None, "go")]).write("eeg.edf")
    cli("separate eeg.edf --channels fz,1-2 --highpass 1 --save-model ica.npz --no-plot")
    assert edfio.read_edf("eeg-sources.edf").labels == ("IC0", "IC1", "IC2")
    cli("separate eeg.edf --model ica.npz --drop 0,2 -o clean.edf --no-plot")
    clean = edfio.read_edf("clean.edf")
    assert clean.annotations[0].text == "go"
    np.testing.assert_array_equal(
        clean.get_signal("Trigger").data, edfio.read_edf("eeg.edf").get_signal("Trigger").data
    )
    strengths = np.linalg.svd(np.diff([each.data for each in clean.signals[:3]]), compute_uv=False)
    assert strengths[1] < 0.01 * strengths[0]
    assert "from 0 to 2" in cli("separate eeg.edf --model ica.npz --drop 3", code=2)


def test_a_model_of_format_1_still_opens(cli):
    np.save("x.npy", X)
    cli(f"separate x.npy --model {Path(__file__).parents[1] / 'data/models/v1_ica.npz'} --no-plot")
    assert_separated(np.load("x-sources.npy"))


def test_audio_from_a_room_takes_the_convolutive_model(cli):
    heard = draw_room(2, 2) / 40
    soundfile.write("room.wav", heard.sum(axis=0), 8000, "FLOAT")
    assert "convolutive, since" in cli("separate room.wav --save-model room.npz")
    match = np.corrcoef(soundfile.read("room-sources.wav")[0].T, heard[..., 0])[:2, 2:]
    assert match.max(axis=0).min() > 0.97
    cli(f"separate room.wav --model room.npz --drop {match[:, 0].argmax()} --no-plot")
    assert np.var(soundfile.read("room-clean.wav")[0] - heard[1]) < 0.05 * np.var(heard[1])
    assert "convolutive, since" in cli("separate room.wav --components 1 --no-plot --force")
    soundfile.write("fast.wav", heard.sum(axis=0), 16000)
    assert "for 8000 samples a second" in cli("separate fast.wav --model room.npz", code=2)
    assert "use --convolutive" in cli(
        "separate room.wav --no-convolutive --no-plot --force", code=3
    )


def test_a_model_of_format_2_still_opens(cli):
    heard = draw_room(2, 2)
    np.save("x.npy", heard.sum(axis=0))
    cli(f"separate x.npy --model {Path(__file__).parents[1] / 'data/models/v2_ica.npz'} --no-plot")
    assert np.corrcoef(np.load("x-sources.npy").T, heard[..., 0])[:2, 2:].max(axis=0).min() > 0.97


@pytest.mark.parametrize("model", ["", "--convolutive"])
def test_noise_is_reported_as_not_separated(cli, model):
    np.save("noise.npy", np.random.default_rng(0).normal(size=(20_000, 4)))
    assert "nothing was separated" in cli(f"separate noise.npy --no-plot {model}", code=3)


def test_rows_of_nan_stay_missing(cli):
    np.save("x.npy", np.r_[np.full((5, 3), np.nan), X])
    assert "missing_or_bad_samples: 5" in cli("separate x.npy")
    assert np.isnan(np.load("x-sources.npy")[:5]).all()
    assert_separated(np.load("x-sources.npy")[5:])
    assert "cannot hold" in cli("separate x.npy --rate 100 -o s.wav", code=2)


def test_the_demo(cli):
    printed = cli("demo separate")
    assert "sawtooth" in printed
    assert float(printed.split("ConvolutiveICA")[1].split()[0]) > 15


def test_a_clock_with_a_gap_and_channels_as_rows(cli):
    x = mix(draw_sources(3000, 2))[0]
    times = np.arange(3000.0) + 40 * (np.arange(3000) > 100)
    np.savetxt("t.csv", np.c_[times, x], delimiter=",")
    cli("separate t.csv --drop 0 -o clean.csv --no-plot")
    clean = np.loadtxt("clean.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(clean[:, 0], times)
    np.save("rows.npy", x.T)
    assert "add --transpose" in cli("separate rows.npy --components 2", code=2)
    cli("separate rows.npy --transpose --drop 0 --no-plot")
    np.testing.assert_allclose(np.load("rows-clean.npy").T, clean[:, 1:], atol=1e-6)


def test_a_loggers_export_gives_its_signals_alone(cli):
    steps = np.arange(4000)
    clock = (1.67e9 + np.cumsum(np.random.default_rng(0).exponential(0.004, 4000))).round(2)
    frame = pd.DataFrame(
        {"packet": steps % 256, **dict(zip("abc", X.T, strict=True)), "clock": clock}
    )
    frame["battery"] = [f"{each % 7}%" for each in steps**2]
    frame.loc[[5, 900], "marker"], frame.loc[9, "b"] = [3, 1], np.nan
    frame.to_csv("t.csv", index=False)
    summary = json.loads(cli("separate t.csv --json --no-plot"))
    assert (summary["channels"], summary["missing_or_bad_samples"]) == (3, 1)
    assert len(summary["left_out"]) == 4
    sources = pd.read_csv("t-sources.csv")
    np.testing.assert_array_equal(sources.clock, clock)
    assert_separated(sources.filter(like="IC").fillna(0).to_numpy())


def test_an_empty_line_does_not_shift_one_file_against_another(cli):
    Path("a.csv").write_text("x\n1\n\n7\n2\n")
    Path("b.csv").write_text("x\n5\n6\n1\n3\n")
    assert "line 3 of a.csv has no number" in cli("separate a.csv b.csv", code=2)


def test_eeg_beside_faster_signals(cli):
    slow = [edfio.EdfSignal(x, 100, label=name) for x, name in zip(X.T, "abc", strict=True)]
    fast = [
        edfio.EdfSignal(x.repeat(2), 200, label=name) for x, name in zip(X.T, "de", strict=False)
    ]
    edfio.Edf(slow + fast[:1]).write("one.edf")
    edfio.Edf(slow + fast).write("two.edf")
    for line in ("one.edf", "two.edf --channels a,b,c"):
        cli(f"separate {line} -o s.edf --no-plot --force --save-model m.npz")
        assert_separated(np.transpose([each.data for each in edfio.read_edf("s.edf").signals]))
    cli("separate two.edf --model m.npz --drop 0 --no-plot")
    assert edfio.read_edf("two-clean.edf").labels == (*"abcde",)


def test_an_empty_line_between_timed_rows_is_no_missing_sample(cli):
    for name, channel in zip("abc", X.T, strict=True):
        rows = [f"{time},{value}" for time, value in enumerate(channel)]
        Path(f"{name}.csv").write_text("\n".join(["t,x", *rows[:99], "", *rows[99:]]))
    cli("separate a.csv b.csv c.csv -o s.npy --no-plot")
    assert_separated(np.load("s.npy"))
