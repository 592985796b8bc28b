"""Sources, and the real recordings, for blind separation."""

import edfio
import numpy as np
import PIL.Image
import scipy.optimize
import scipy.signal
import soundfile


def mix(sources, seed=0):
    """Channels, and the matrix that makes them from the standardised sources."""
    mixing = np.random.default_rng(seed).standard_normal((sources.shape[1],) * 2)
    return sources / sources.std(axis=0) @ mixing.T, mixing


def draw_sources(samples, count, seed=0):
    """Laplace and uniform by turns."""
    random = np.random.default_rng(seed)
    return np.stack(
        [
            random.uniform(-1, 1, samples) if i % 2 else random.laplace(size=samples)
            for i in range(count)
        ],
        axis=1,
    )


def load_eeg(real_data, highpass=False):
    """In volts."""
    eeg = (
        np.stack(
            [
                signal.data
                for signal in edfio.read_edf(real_data / "separation/S001R03.edf").signals
            ],
            axis=1,
        )
        * 1e-6
    )
    return (
        scipy.signal.sosfiltfilt(
            scipy.signal.butter(4, 1, "high", fs=160, output="sos"), eeg, axis=0
        )
        if highpass
        else eeg
    )


def load_audio(real_data):
    clips = [
        soundfile.read(next((real_data / "separation").glob(f"{name}*")))[0]
        for name in ("198-", "3436-", "vibe")
    ]
    return np.stack([clip[: min(map(len, clips))] for clip in clips], axis=1)


def hear(responses, sources):
    """``[source, sample, microphone]``, through responses ``[microphone, source, tap]``."""
    heard = scipy.signal.fftconvolve(responses, sources.T[None, : responses.shape[1]], axes=2)
    return heard[..., : len(sources)].transpose(1, 2, 0)


def room_sir_db(separate, heard):
    """The mean over the sources, each in an output of its own."""
    power = np.array([(separate(each) ** 2).sum(axis=0) for each in heard])
    ratios = 10 * np.log10(power / (power.sum(axis=0) - power))
    return ratios[scipy.optimize.linear_sum_assignment(-ratios)].mean()


def draw_room(microphones, count, samples=60_000, seed=0):
    """What `hear` gives for bursts of noise, each with a delay and a short echo."""
    random = np.random.default_rng(seed)
    loudness = random.exponential(size=(-(-samples // 1500), count)).repeat(1500, axis=0)
    sources = random.normal(size=(samples, count)) * loudness[:samples]
    taps = np.arange(200)
    responses = 0.1 * random.normal(size=(microphones, count, 200)) * np.exp(-taps / 30)
    return hear(responses + (taps == random.integers(8, size=(microphones, count, 1))), sources)


def load_images(real_data):
    images = [
        np.array(PIL.Image.open(real_data / f"separation/{name}.png"))
        for name in ("camera", "brick", "grass")
    ]
    return np.stack(images, axis=-1).reshape(-1, 3).astype(float)
