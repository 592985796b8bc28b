import numpy as np
import pytest
import scipy.io

import unmix
from links import complex_normal, draw_link


class Blocks:
    """Blocks with as many orthogonal pilots as streams."""

    def __init__(self, channel, snr_db, count, length=200):
        random = np.random.default_rng(1)
        self.h = draw_link(channel, "16qam", snr_db, count).h
        antennas, streams = self.h.shape[1:]
        self.noise = streams / 10 ** (snr_db / 10)
        self.sent = random.integers(16, size=(count, length, streams))
        self.pilots = np.fft.fft(np.eye(streams))
        x = np.concatenate(
            [np.tile(self.pilots, (count, 1, 1)), unmix.constellation("16qam").points[self.sent]],
            axis=1,
        )
        received = x @ self.h.swapaxes(1, 2) + self.noise**0.5 * complex_normal(
            random, *x.shape[:2], antennas
        )
        self.y_pilots, self.y = np.split(received.astype(np.complex64), [streams], axis=1)

    def detect(self, **options):
        return unmix.detect_block(self.y, self.y_pilots, self.pilots, "16qam", **options)

    def error_rate(self, h=None, h_error=None):
        result = (
            self.detect()
            if h is None
            else unmix.detect(self.y, h[:, None], self.noise, "16qam", h_error=h_error)
        )
        return np.mean(result.symbols != self.sent)


@pytest.mark.parametrize(
    ("channel", "snr_db", "margin_db"), [((16, 4), 10.3, 0.3), ("umi_16x4", 12, 0.6)]
)
def test_nearly_as_good_as_a_known_channel(channel, snr_db, margin_db):
    known = Blocks(channel, snr_db, 600)
    assert 0.007 < known.error_rate(known.h) < 0.014
    assert Blocks(channel, snr_db + margin_db, 600).error_rate() < known.error_rate(known.h)


@pytest.mark.parametrize("length", [1, 10, 200])
@pytest.mark.parametrize(
    ("channel", "snr_db"),
    [((16, 4), 0), ((16, 4), 12), ((4, 4), 10), ((4, 4), 24), ((8, 8), 20), ((2, 2), 30)],
)
def test_never_worse_than_the_pilots_alone(channel, snr_db, length):
    blocks = Blocks(channel, snr_db, 150 + 3000 // length, length)
    streams = channel[1]
    h = (blocks.pilots.conj().T @ blocks.y_pilots).swapaxes(1, 2) / (streams + blocks.noise)
    alone = blocks.error_rate(h, blocks.noise / (streams + blocks.noise))
    # The pilots alone are told the noise, which a single data vector cannot reveal.
    told = blocks.noise if length == 1 else None
    assert np.mean(blocks.detect(noise=told).symbols != blocks.sent) < 1.02 * alone


def test_the_channel_the_noise_and_bad_blocks():
    blocks = Blocks((8, 2), 15, 6)
    expected = blocks.detect(threads=1)
    np.testing.assert_allclose(expected.h, blocks.h, atol=0.1)
    np.testing.assert_allclose(expected.noise, blocks.noise, rtol=0.15)
    blocks.y[0, 0, 0] = blocks.y_pilots[1, 0, 0] = np.nan
    with pytest.warns(unmix.StatusWarning, match="201 of 1200"):
        np.testing.assert_array_equal(blocks.detect().llr[2:], expected.llr[2:])


def test_pilots_that_cannot_identify_the_channel():
    blocks = Blocks((8, 2), 15, 2)
    for count, pilots in ((2, np.ones((2, 2))), (1, np.ones((1, 2)))):
        with pytest.raises(ValueError, match="cannot identify"):
            unmix.detect_block(blocks.y, blocks.y_pilots[:, :count], pilots, "16qam")


def test_the_command_with_matlab_order(cli):
    blocks = Blocks((8, 2), 15, 3)
    scipy.io.savemat(
        "frames.mat", {"y": blocks.y.T, "y_pilots": blocks.y_pilots.T, "pilots": blocks.pilots.T}
    )
    cli("detect-block frames.mat -m 16qam --batch last -o out.mat")
    np.testing.assert_array_equal(scipy.io.loadmat("out.mat")["symbols"].T, blocks.detect().symbols)


@pytest.mark.parametrize(("streams", "modulation"), [(4, "256qam"), (2, "1024qam")])
def test_the_noise_of_a_clean_link_with_nothing_to_spare(streams, modulation):
    random, pilots = np.random.default_rng(0), np.fft.fft(np.eye(streams))
    points = unmix.constellation(modulation).points
    sent = random.integers(len(points), size=(10, 50, streams))
    h = complex_normal(random, 10, streams, streams)
    y, heard = (
        x @ h + 1e-3 * complex_normal(random, 10, x.shape[-2], streams)
        for x in (points[sent], pilots)
    )
    result = unmix.detect_block(y, heard, pilots, modulation)
    np.testing.assert_array_equal(result.symbols, sent)
    assert np.median(result.noise) == pytest.approx(1e-6, rel=0.2)


def test_the_command_takes_the_noise_from_the_file(cli):
    np.savez("b.npz", y=np.ones((9, 2)), y_pilots=np.eye(2), pilots=np.eye(2), noise=0.125)
    cli("detect-block b.npz -m qpsk -o out.npz")
    with np.load("out.npz") as written:
        assert written["noise"] == 0.125


@pytest.mark.parametrize(
    ("value", "status"), [(np.nan, "INVALID_INPUT"), (np.inf, "INVALID_INPUT"), (0, "SINGULAR")]
)
def test_a_block_with_bad_pilots_fails_alone(value, status):
    blocks = Blocks((8, 2), 15, 3)
    expected = blocks.detect()
    pilots = np.broadcast_to(blocks.pilots, (3, *blocks.pilots.shape[-2:])).copy()
    pilots[1, :, 0] = value
    with pytest.warns(unmix.StatusWarning, match=status):
        result = unmix.detect_block(blocks.y, blocks.y_pilots, pilots, "16qam")
    np.testing.assert_array_equal(result.llr[::2], expected.llr[::2])
    assert not result.llr[1].any()
    assert np.isnan(result.noise).tolist() == [False, True, False]


def test_a_result_s_own_noise_can_be_given():
    blocks = Blocks((8, 2), 15, 3)
    noise = blocks.detect().noise * [1, 2, 3]
    together = unmix.detect_block(blocks.y, blocks.y_pilots, blocks.pilots, "16qam", noise=noise)
    np.testing.assert_array_equal(together.noise, noise)
    last = unmix.detect_block(blocks.y, blocks.y_pilots, blocks.pilots, "16qam", noise=noise[2])
    np.testing.assert_array_equal(together.llr[2], last.llr[2])
    with pytest.raises(ValueError, match=r"noise has shape \(2,\)"):
        unmix.detect_block(blocks.y, blocks.y_pilots, blocks.pilots, "16qam", noise=noise[:2])


def test_the_command_takes_its_own_noise_back(cli):
    blocks = Blocks((8, 2), 15, 3)
    scipy.io.savemat(
        "frames.mat", {"y": blocks.y.T, "y_pilots": blocks.y_pilots.T, "pilots": blocks.pilots.T}
    )
    cli("detect-block frames.mat -m 16qam --batch last -o first.mat")
    cli("detect-block frames.mat -m 16qam --batch last --noise first.mat -o second.mat")
    first, second = (scipy.io.loadmat(name)["noise"] for name in ("first.mat", "second.mat"))
    np.testing.assert_array_equal(second, first)
