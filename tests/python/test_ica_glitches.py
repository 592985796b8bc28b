"""FastICA leaves out wild samples, and keeps sources that are just as wild."""

import numpy as np
import pytest

import unmix
from mixtures import load_audio, mix

TIMES = np.arange(10_000)


def worst_match(ica, x, sources):
    count = sources.shape[1]
    return abs(np.corrcoef(sources.T, ica.transform(x).T)[:count, count:]).max(axis=1).min()


def spoil(x, random, count=5, size=30, length=1, direction=None):
    """A copy with glitches, and their rows."""
    spoiled, channels = x.copy(), x.shape[1]
    starts = random.choice(len(x) // 50, count, replace=False) * 50 + 25
    for start in starts:
        jump = random.normal(size=channels) if direction is None else direction(random, channels)
        spoiled[start : start + length] += size * x.std() * jump
    return spoiled, np.sort((starts[:, None] + np.arange(length)).ravel())


GLITCHES = {
    "five": {},
    "one": {"count": 1, "size": 200},
    "many": {"count": 60},
    "sentinels": {"size": 1e30},
    "pops": {"length": 15},
    "one long spell": {"count": 1, "size": 100, "length": 200},
    "in one channel": {"count": 40, "direction": lambda random, n: np.eye(n)[random.integers(n)]},
    "saturation": {"count": 20, "direction": lambda random, n: np.ones(n)},
}


@pytest.mark.parametrize("kind", GLITCHES.values(), ids=GLITCHES)
@pytest.mark.parametrize("channels", [4, 12])
def test_glitches_are_found_and_do_no_harm(kind, channels):
    random = np.random.default_rng(0)
    x, mixing = mix(random.laplace(size=(10_000, channels)))
    spoiled, rows = spoil(x, random, **kind)
    ica = unmix.FastICA().fit(spoiled)
    assert np.isin(ica.glitches_, rows).mean() > 0.9
    assert unmix.signal_to_interference(ica.components_, mixing).min() > 22


@pytest.mark.parametrize("noise", [0, 0.01])
def test_glitches_with_more_channels_than_sources(noise):
    random = np.random.default_rng(0)
    sources = random.laplace(size=(5000, 4))
    x = sources @ random.normal(size=(4, 7)) + noise * random.normal(size=(5000, 7))
    spoiled, rows = spoil(x, random)
    ica = unmix.FastICA().fit(spoiled)
    np.testing.assert_array_equal(ica.glitches_, rows)
    assert worst_match(ica, x, sources) > 0.99


def test_robust_is_the_default_of_auto_alone():
    random = np.random.default_rng(0)
    spoiled, rows = spoil(mix(random.laplace(size=(5000, 4)))[0], random)
    for options, expected in (
        ({"robust": False}, []),
        ({"algorithm": "picard"}, []),
        ({"algorithm": "picard", "robust": True}, rows),
    ):
        np.testing.assert_array_equal(unmix.FastICA(**options).fit(spoiled).glitches_, expected)


EVENTS = {
    "heartbeats": np.convolve(TIMES % 250 == 9, [-0.2, 1, -0.4], "same"),
    "rare impulses": 1.0 * (TIMES % 900 == 7),
    "three blinks": np.convolve(TIMES % 3100 == 900, np.hanning(30), "same"),
}


@pytest.mark.parametrize("events", EVENTS.values(), ids=EVENTS)
@pytest.mark.parametrize("background", ["laplace", "normal"])
@pytest.mark.parametrize("glitches", [0, 5])
def test_blinks_and_heartbeats_are_still_found(events, background, glitches):
    random = np.random.default_rng(0)
    x = mix(np.c_[events, getattr(random, background)(size=(10_000, 5))])[0]
    x += 0.01 * random.normal(size=x.shape)
    spoiled, rows = spoil(x, random, glitches)
    ica = unmix.FastICA().fit(spoiled)
    assert np.isin(rows, ica.glitches_).all()
    assert events.argmax() not in ica.glitches_
    assert worst_match(ica, x, events[:, None]) > 0.99


@pytest.mark.parametrize("seed", range(5))
def test_impulsive_sources_lose_nothing(seed):
    random = np.random.default_rng(seed)
    sparse = random.normal(size=(5000, 4)) * (random.random((5000, 4)) < 0.01)
    for sources in (random.standard_cauchy((5000, 4)), sparse):
        x, mixing = mix(sources, seed)
        robust, plain = (
            unmix.signal_to_interference(
                unmix.FastICA(robust=each).fit(x).components_, mixing
            ).min()
            for each in (True, False)
        )
        assert robust > min(plain - 3, 35)


def test_speech_is_kept_and_its_clicks_are_not(real_data):
    x, mixing = mix(load_audio(real_data))
    spoiled, rows = spoil(x, np.random.default_rng(0), 30, 80)
    ica = unmix.FastICA().fit(spoiled)
    assert np.isin(ica.glitches_, rows).all()
    assert unmix.signal_to_interference(ica.components_, mixing).min() > 37
