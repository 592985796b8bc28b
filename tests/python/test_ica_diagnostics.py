"""What FastICA says of its fit, against the truth that a known mixing gives."""

import numpy as np
import pytest
import scipy.signal

import unmix
from links import complex_normal
from mixtures import draw_room, draw_sources, hear, load_audio, load_eeg, mix

pytestmark = pytest.mark.filterwarnings("ignore::unmix.StatusWarning")


def filtered(noise, pole):
    return scipy.signal.lfilter([1], [1, -pole], noise, axis=0)


def median_overclaim_db(draw, **options):
    gaps = []
    for seed in range(9):
        x, mixing = mix(draw(np.random.default_rng(seed)), seed + 100)
        ica = unmix.FastICA(**options).fit(x)
        truth = unmix.signal_to_interference(ica.components_, mixing).min()
        gaps.append(max(-10 * np.log10(ica.interference_.max()), 0) - max(truth, 0))
    return np.median(gaps)


SOURCES = {
    "independent": lambda random: random.laplace(size=(5000, 8)),
    "skewed": lambda random: random.exponential(size=(5000, 4)),
    "slow": lambda random: filtered(random.standard_t(3, (20_000, 4)), 0.9),
    "slow Gaussian": lambda random: filtered(random.normal(size=(20_000, 4)), 0.995),
    "held": lambda random: random.laplace(size=(1000, 4)).repeat(30, axis=0),
    "complex": lambda random: complex_normal(random, 5000, 4) * random.exponential(size=(5000, 4)),
}


@pytest.mark.parametrize("draw", SOURCES.values(), ids=SOURCES)
def test_the_claimed_interference_is_near_the_true(draw):
    assert abs(median_overclaim_db(draw)) < 4


@pytest.mark.parametrize("algorithm", ["parallel", "deflation", "picard"])
def test_so_it_is_for_every_algorithm(algorithm):
    assert abs(median_overclaim_db(SOURCES["independent"], algorithm=algorithm)) < 5


def test_so_it_is_for_speech_and_music(real_data):
    clips = load_audio(real_data)[:220_500]

    def shifted(random):
        return np.stack([np.roll(clip, random.integers(len(clip))) for clip in clips.T], axis=1)

    assert abs(median_overclaim_db(shifted)) < 4


@pytest.mark.parametrize("pole", [0, 0.95])
def test_noise_is_not_identifiable(pole, isa):
    noise = filtered(np.random.default_rng(0).normal(size=(20_000, 32)), pole)
    with pytest.warns(unmix.StatusWarning, match="too near Gaussian"):
        ica = unmix.FastICA().fit(noise)
    assert not ica.separated_
    assert not ica.identifiable_.any()


def test_sources_are_found_among_noise():
    sources = np.c_[draw_sources(10_000, 8), np.random.default_rng(1).normal(size=(10_000, 24))]
    x, mixing = mix(sources)
    ica = unmix.FastICA().fit(x)
    found = abs(ica.components_ @ mixing)[:, :8].max(axis=1) > 0.95
    assert found.sum() == 8
    np.testing.assert_array_equal(ica.identifiable_, found)


def assert_admits_a_room(heard):
    with pytest.warns(unmix.StatusWarning, match="ConvolutiveICA"):
        ica = unmix.FastICA().fit(heard.sum(axis=0))
    assert ica.interference_.min() > 0.1


@pytest.mark.parametrize("count", [2, 3])
def test_it_admits_delays(count):
    assert_admits_a_room(draw_room(count, count))


@pytest.mark.parametrize("room", ["delays", "office", "hall"])
def test_it_admits_a_real_room(room, real_data):
    clips = load_audio(real_data)[:220_500]
    responses = np.load(real_data / "separation/rooms.npz")[room]
    assert_admits_a_room(hear(responses, clips / clips.std(axis=0)))


def test_eeg_with_its_drift_is_no_room(real_data):
    assert unmix.FastICA().fit(load_eeg(real_data)).separated_


def test_eeg_is_separated_and_loses_no_sample(real_data):
    ica = unmix.FastICA().fit(load_eeg(real_data, highpass=True))
    assert ica.separated_
    assert 8 < ica.identifiable_.sum() < 40
    assert len(ica.glitches_) == 0
