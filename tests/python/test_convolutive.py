import numpy as np
import pytest
import scipy.signal

import unmix
from mixtures import draw_room, hear, load_audio, room_sir_db

HEARD = draw_room(2, 2)
X = HEARD.sum(axis=0)


@pytest.mark.parametrize("count", [2, 3, 5, 8])
def test_it_separates_as_many_sources_as_microphones(count, isa):
    heard = draw_room(count, count, 20_000 * count)
    ica = unmix.ConvolutiveICA().fit(heard.sum(axis=0))
    assert ica.separated_
    assert room_sir_db(ica.transform, heard) > 12


@pytest.mark.parametrize(("microphones", "count"), [(3, 2), (6, 3)])
def test_with_microphones_to_spare(microphones, count):
    heard = draw_room(microphones, count)
    ica = unmix.ConvolutiveICA(count).fit(heard.sum(axis=0))
    assert ica.filters_.shape[:3] == (microphones, count, microphones)
    assert room_sir_db(ica.transform, heard) > 15


@pytest.mark.parametrize(
    ("room", "auxiva_db"), [("delays", 20.2), ("office", 17.4), ("hall", 12.3)]
)
def test_two_voices_fare_better_than_with_auxiva(room, auxiva_db, real_data):
    """The bounds are the best of pyroomacoustics' two models, at frames of 4,096 and 8,192."""
    clips = load_audio(real_data)[:220_500]
    heard = hear(np.load(real_data / "separation/rooms.npz")[room], clips / clips.std(axis=0))
    assert room_sir_db(unmix.ConvolutiveICA().fit(heard.sum(axis=0)).transform, heard) > auxiva_db


def test_the_sources_are_what_each_microphone_hears_the_loudest_first():
    ica = unmix.ConvolutiveICA().fit(X)
    heard = HEARD[np.argsort(-HEARD[..., 0].std(axis=1))]
    assert np.var(ica.transform(X) - heard[..., 0].T) < 0.02 * np.var(heard)
    assert np.var(ica.remove(X, [0]) - heard[1]) < 0.02 * np.var(heard)
    np.testing.assert_allclose(ica.transform(X).sum(axis=1), X[:, 0], atol=1e-3)
    np.testing.assert_allclose(ica.levels_, heard.std(axis=1).T, rtol=0.15)


@pytest.mark.parametrize("samples", [1, 700, 3073, 20_001])
def test_transform_is_the_convolution_with_the_filters(samples):
    ica, x = unmix.ConvolutiveICA(frame=1024).fit(X), X[:samples]
    expected = scipy.signal.fftconvolve(ica.filters_[0], x.T[None], axes=2).sum(axis=1)
    np.testing.assert_allclose(ica.transform(x), expected[:, 512 : 512 + samples].T, atol=1e-10)


def test_units_offsets_layout_and_precision_do_not_matter():
    expected = unmix.ConvolutiveICA().fit_transform(X)
    changed = np.asfortranarray(X * [1, 1e-9], np.float32)
    found = unmix.ConvolutiveICA().fit(changed + np.array([3, 0])).transform(changed)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-2)


def test_noise_and_a_long_pause_are_no_false_alarm():
    x = np.pad(X, ((0, 400_000), (0, 0)))
    x += np.random.default_rng(0).normal(0, 0.1 * X.std(), x.shape)
    assert unmix.ConvolutiveICA().fit(x).separated_


def test_digital_silence_does_no_harm():
    padded = np.pad(X, ((30_000, 30_000), (0, 0)))
    assert room_sir_db(unmix.ConvolutiveICA().fit(padded).transform, HEARD) > 15


@pytest.mark.parametrize("x", [np.random.default_rng(0).normal(size=(30_000, 3)), X[:, [0, 0]]])
def test_it_says_when_nothing_was_separated(x):
    with pytest.warns(unmix.StatusWarning, match="nothing was separated"):
        assert not unmix.ConvolutiveICA().fit(x).separated_


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        (X.T, {}, "from 2 to 8"),
        (X[:, :1], {}, "from 2 to 8"),
        (X[:500], {}, "it needs 1024"),
        (X * [1, 0], {}, "channel 1 of X is silent"),
        (X * [1, np.nan], {}, "NaN or infinity, in channel 1"),
        (X, {"frame": 1000}, "power of two"),
        (X, {"n_components": 3}, "from 1 to 2"),
    ],
)
def test_mistakes(x, options, cause):
    with pytest.raises(ValueError, match=cause):
        unmix.ConvolutiveICA(**options).fit(x)
