import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import unmix
from links import complex_normal, draw_blocks, lost

CODE = unmix.LDPC(150, 300, 4)


def numpy_link(size, snr_db, method, coherence, rounds, blocks):
    """The block and bit error rates of the same link, put together from the public calls."""
    random = np.random.default_rng(1)
    antennas, streams = size
    vectors = -(-CODE.n // (4 * streams))
    bits = random.integers(2, size=(blocks, CODE.k))
    sent = random.integers(2, size=(blocks, vectors * streams * 4))
    sent[:, : CODE.n] = CODE.encode(bits)
    x = unmix.constellation("16qam").points[sent.reshape(blocks, -1, streams, 4) @ [8, 4, 2, 1]]
    h = complex_normal(random, blocks, vectors, *size)[:, np.arange(vectors) // coherence]
    noise = streams / 10 ** (snr_db / 10)
    y = (h @ x[..., None])[..., 0] + noise**0.5 * complex_normal(random, blocks, vectors, antennas)
    prior, found, is_open = np.zeros(sent.shape), 0 * bits, np.ones(blocks, bool)
    for _ in range(rounds):
        llr = unmix.detect(
            y, h, noise, "16qam", method=method, prior_llr=prior.reshape(*x.shape, 4)
        ).extrinsic
        decoding = CODE.decode(llr.reshape(blocks, -1)[:, : CODE.n])
        found[is_open], prior[:, : CODE.n] = decoding.bits[is_open], decoding.extrinsic
        is_open &= ~decoding.converged
    return (found != bits).any(axis=1).mean(), (found != bits).mean()


@pytest.mark.parametrize(
    ("size", "snr_db", "coherence", "rounds"),
    [((3, 3), 11, 1, 1), ((2, 2), 13, 10, 1), ((4, 3), 11, 1000, 2), ((4, 4), 10.5, 1, 3)],
)
def test_against_the_same_link_in_numpy(size, snr_db, coherence, rounds):
    options = {"coherence": coherence, "rounds": rounds}
    sweep = unmix.DetectionSweep(size, "16qam", snr_db, methods="lmmse", code=CODE, **options)
    (row,) = unmix.simulate(sweep, errors=10**6, trials=4000).rows
    expected = numpy_link(size, snr_db, "lmmse", blocks=4000, **options)
    assert 0.03 < row["bler"] < 0.8
    for name, value in zip(("bler", "ber"), expected, strict=True):
        assert abs(row[name] - value) < 1.2 * (row[f"{name}_high"] - row[f"{name}_low"])


def test_figures_before_decoding_are_those_of_an_uncoded_sweep():
    coded, uncoded = (
        unmix.simulate(
            unmix.DetectionSweep((2, 2), "16qam", 12, methods="ep", coherence=5, code=code),
            errors=10**6,
            trials=trials,
        ).rows[0]
        for code, trials in ((CODE, 4000), (None, 150_000))
    )
    for ours, theirs in (("raw_ber", "ber"), ("ser", "ser"), ("information", "information")):
        assert coded[ours] == pytest.approx(uncoded[theirs], rel=0.02)


def test_auto_beats_lmmse_and_rounds_beat_one():
    def bler(method, rounds):
        code = unmix.LDPC(1024, 2048, 4)
        sweep = unmix.DetectionSweep(
            (4, 4), "16qam", 10.5, methods=method, code=code, rounds=rounds
        )
        return unmix.simulate(sweep, trials=1000, errors=1000).column("bler")[0]

    assert 4 * bler("auto", 3) < bler("auto", 1) < 0.5 * bler("lmmse", 1)


def test_eb_n0_on_a_gaussian_channel_gives_the_codes_own_curve():
    code = unmix.LDPC(256, 1024, 2)
    sweep = unmix.DetectionSweep(np.ones((1, 1)), "qpsk", ebno_db=0.7, methods="zf", code=code)
    (row,) = unmix.simulate(sweep, errors=400).rows
    assert row["snr_db"] == pytest.approx(0.7 - 10 * np.log10(2))
    assert row["bler"] == pytest.approx(lost(code, *draw_blocks(code, 0.7, 8000)), rel=0.2)


def test_processes_and_resuming_give_the_same_table(tmp_path):
    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    def sweep(**options):
        return unmix.DetectionSweep((2, 2), "16qam", [9, 13], methods=["zf", "ep"], **options)

    coded, short = sweep(code=CODE, rounds=2), {"trials": 1500, "checkpoint": tmp_path / "kept"}
    with pytest.raises(KeyboardInterrupt):
        unmix.simulate(coded, **short, progress=stop)
    for other, name in ((sweep(code=CODE), "rounds"), (sweep(), "code")):
        with pytest.raises(ValueError, match=f"has {name} = "):
            unmix.simulate(other, **short)
    with ProcessPoolExecutor(2) as pool:
        resumed = unmix.simulate(coded, **short, executor=pool, threads=3)
    assert resumed == unmix.simulate(coded, trials=1500, threads=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one of snr_db and ebno_db"),
        ({"snr_db": 1, "ebno_db": 1}, "one of snr_db and ebno_db"),
        ({"snr_db": 1, "rounds": 2}, "need a code"),
        ({"snr_db": 1, "code": (100, 200)}, "must be an unmix.LDPC"),
        ({"snr_db": 1, "code": CODE, "coherence": 0}, "coherence is 0"),
        ({"snr_db": 1, "code": CODE}, "bits_per_symbol = 4, but the modulation has 2"),
    ],
)
def test_a_wrong_sweep_names_its_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        unmix.simulate(unmix.DetectionSweep((2, 2), "qpsk", **options))


def test_the_command(cli):
    line = "simulate detect 2x2 -m 16qam --code 150,300 --rounds 2 --coherence 3 --ebno-db 4,8"
    rows = json.loads(cli(f"{line} --trials 300 --json --plot bler.svg"))
    sweep = unmix.DetectionSweep((2, 2), "16qam", ebno_db=[4, 8], code=CODE, rounds=2, coherence=3)
    assert rows == unmix.simulate(sweep, trials=300).rows
    assert all(label in Path("bler.svg").read_text() for label in ("Eb/N0", "Block error rate"))
