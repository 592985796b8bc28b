import cProfile
import json
import multiprocessing
import pickle
import pstats
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import unmix
from links import DATA, complex_normal, draw_link, information

SWEEP = unmix.DetectionSweep((4, 4), "16qam", [10, 22, 40])
SHORT = {"trials": 30_000}


def rayleigh_bpsk_ber(snr_db):
    return (1 - np.sqrt(1 / (1 + 10 ** (-np.asarray(snr_db) / 10)))) / 2


def test_bpsk_on_rayleigh_fading_has_the_closed_form(isa):
    result = unmix.simulate(
        unmix.DetectionSweep((1, 1), "bpsk", [0, 10, 20], methods="ml"), errors=4000
    )
    np.testing.assert_allclose(result.column("ber"), rayleigh_bpsk_ber([0, 10, 20]), rtol=0.06)


def test_intervals_cover_though_errors_cluster():
    sweep = unmix.DetectionSweep((4, 4), "qpsk", [10] * 300, methods="zf")
    result, truth = (
        unmix.simulate(sweep, trials=500, errors=10**6),
        rayleigh_bpsk_ber(10 - 10 * np.log10(8)),
    )
    assert (
        0.92
        < np.mean((result.column("ber_low") < truth) & (truth < result.column("ber_high")))
        < 0.98
    )


@pytest.mark.parametrize("kind", ["correlated", "file"])
def test_other_channels_against_numpy(kind):
    if kind == "file":
        with np.load(DATA / "channels.npz") as stored:
            h = stored["cdlb_4x4"]
        sweep = unmix.DetectionSweep(h * 1e-6, "16qam", 18, methods="ep")
        h = np.tile(h / np.sqrt(np.mean(abs(h) ** 2)), (20, 1, 1))
    else:
        left, right = (
            np.linalg.cholesky(scipy.linalg.toeplitz(rho ** np.arange(4))) for rho in (0.7, 0.3)
        )
        h = left @ complex_normal(np.random.default_rng(1), 20_000, 4, 4) @ right.T
        sweep = unmix.DetectionSweep((4, 4), "16qam", 18, methods="ep", correlation=(0.7, 0.3))
    link = draw_link((4, 4), "16qam", 18, len(h))
    link.y = (
        link.y + ((h - link.h) @ unmix.constellation("16qam").points[link.sent][..., None])[..., 0]
    )
    link.h = h
    found, (row,) = link.detect(method="ep"), unmix.simulate(sweep, errors=20_000).rows
    assert row["ser"] == pytest.approx(np.mean((found.bits != link.bits).any(axis=-1)), rel=0.05)
    assert row["information"] == pytest.approx(information(found.llr, link.bits), abs=0.01)


@pytest.mark.parametrize(
    ("channel", "modulation", "snr_db", "trials"),
    [
        ((4, 4), "16qam", 23.6, 3_000_000),
        ((8, 8), "16qam", 20.7, 400_000),
        ((16, 16), "16qam", 19.7, 50_000),
        ((16, 16), "64qam", 26.4, 50_000),
        ((64, 16), "64qam", 18.2, 600_000),
        ("umi_32x8", "64qam", 22.7, 100_000),
    ],
)
def test_auto_reaches_one_error_in_a_thousand(channel, modulation, snr_db, trials):
    with np.load(DATA / "channels.npz") as stored:
        sweep = unmix.DetectionSweep(
            stored.get(channel) if isinstance(channel, str) else channel,
            modulation,
            snr_db,
            methods="auto",
        )
    assert unmix.simulate(sweep, trials=trials, errors=10**6).rows[0]["ser"] < 1e-3


def test_the_table_is_the_same_on_any_executor():
    expected = unmix.simulate(SWEEP, **SHORT, threads=1)
    assert expected.column("trials", "auto")[[0, 2]].tolist() == [256, 30_000]
    with ProcessPoolExecutor(2) as pool:
        assert unmix.simulate(SWEEP, **SHORT, executor=pool, threads=7) == expected


def test_resuming_and_a_checkpoint_from_other_settings(tmp_path):
    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    path = tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        unmix.simulate(SWEEP, **SHORT, checkpoint=path, progress=stop)
    with pytest.raises(ValueError, match="seed = 0, not 1"):
        unmix.simulate(SWEEP, **SHORT, checkpoint=path, random_state=1)
    reports = []
    resumed = unmix.simulate(
        SWEEP, **SHORT, checkpoint=path, progress=lambda done, total: reports.append(done / total)
    )
    assert reports[0] > 0.5
    assert resumed == unmix.simulate(SWEEP, **SHORT)


def test_a_checkpoint_of_format_1_still_opens(tmp_path):
    (tmp_path / "copy").write_bytes((DATA.parent / "models/v1_sweep.json").read_bytes())
    sweep = unmix.DetectionSweep((2, 2), "qpsk", 5, methods="zf")
    assert unmix.simulate(sweep, checkpoint=tmp_path / "copy").rows[0]["trials"] == 768


def test_a_process_is_sent_the_channels_only_when_it_lacks_them():
    class Counting(ProcessPoolExecutor):
        def submit(self, function, *arguments):
            sizes.append(len(pickle.dumps(arguments)))
            return super().submit(function, *arguments)

    sizes, channels = [], complex_normal(np.random.default_rng(0), 5000, 2, 2)
    sweep = unmix.DetectionSweep(channels, "qpsk", range(60), methods="zf")
    with Counting(1, multiprocessing.get_context("spawn")) as pool:
        found = unmix.simulate(sweep, trials=1000, executor=pool, threads=1)
    assert found == unmix.simulate(sweep, trials=1000)
    assert sum(sizes) < 3 * channels.nbytes


def test_the_work_is_in_proportion_to_the_points():
    def calls(points):
        with cProfile.Profile() as profile:
            unmix.simulate(
                unmix.DetectionSweep((1, 1), "bpsk", range(points), methods="zf"), trials=1
            )
        return pstats.Stats(profile).total_calls

    assert calls(1000) < 15 * calls(100)


def test_the_threads_follow_the_affinity(python):
    assert (
        python("""
import os, threading, unmix
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
counts = []
sweep = unmix.DetectionSweep((4, 4), "qpsk", range(9))
unmix.simulate(sweep, progress=lambda *_: counts.append(threading.active_count()))
print(max(counts))""")
        == "2"
    )


def test_ctrl_c_ends_a_chunk_that_would_take_hours(python):
    python("""
import contextlib, os, signal, threading, unmix
signal.signal(signal.SIGINT, signal.default_int_handler)
sweep = unmix.DetectionSweep((5, 5), "16qam", 30, methods="ml")
sweep.first_chunk = sweep.longest_chunk = 10**8
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
with contextlib.suppress(KeyboardInterrupt):
    unmix.simulate(sweep, trials=10**9)""")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_command_leaves_its_checkpoint_alone(number, tmp_path):
    line = "simulate detect 4x4 -m qpsk --snr-db 90 --trials 1000000000000 -o ser.csv"
    with subprocess.Popen(
        [sys.executable, "-m", "unmix", *line.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        while command.poll() is None and not (tmp_path / "ser.csv.checkpoint").exists():
            time.sleep(0.05)
        command.send_signal(number)
        assert (command.stderr.read(), command.wait()) == (b"", 128 + number)
    assert [path.name for path in tmp_path.iterdir()] == ["ser.csv.checkpoint"]


def test_recovery_follows_state_evolution(cli):
    rows = json.loads(
        cli("simulate recover --snr-db 20:10:40 --trials 100 --json -o out.csv --plot out.pdf")
    )
    assert [row["nmse_db"] for row in rows] == pytest.approx(
        [row["predicted_db"] for row in rows], abs=0.5
    )
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "out.pdf"]


def test_the_phase_transition(cli):
    cli(
        "simulate recover --unknowns 200 --complex --rate 0.3,0.7 --density 0.05,0.4 --trials "
        "16 -o map.json --plot map.png"
    )
    rows = json.loads(Path("map.json").read_text())["rows"]
    assert (
        [row["success"] > 0.5 for row in rows]
        == [row["predicted_db"] < -20 for row in rows]
        == [True, False, True, True]
    )


def test_the_detection_command(cli):
    assert "lmmse" in cli("simulate detect 2x2 -m qpsk --snr-db 0,60 --trials 500 --plot ser.svg")
    assert "FIRST:STEP:LAST" in cli("simulate detect 2x2 -m qpsk --snr-db 0:20:2", code=2)
    assert "'best'" in cli("simulate detect 2x2 -m qpsk --snr-db 0 --methods best -o x.csv", code=2)
    assert [path.name for path in Path().iterdir()] == ["ser.svg"]


def test_a_column_of_a_method_that_was_not_run():
    result = unmix.simulate(unmix.DetectionSweep((2, 2), "qpsk", 5, methods="zf"))
    with pytest.raises(ValueError, match="no method 'ep'; there are zf"):
        result.column("ser", "ep")
