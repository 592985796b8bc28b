import itertools
import warnings

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import twins
import unmix
from links import draw_link


def enumerated(link, prior_llr):
    """Each stream's posterior over the points, by brute force."""
    points, streams = unmix.constellation(link.modulation).points, link.h.shape[-1]
    x = np.array(list(itertools.product(points, repeat=streams)))
    misfit = (abs(link.y[..., None] - link.h @ x.T) ** 2).sum(axis=1) / link.noise
    joint = -misfit.reshape(-1, *[len(points)] * streams)
    for k in range(streams if prior_llr is not None else 0):
        own = twins.log_prior(prior_llr[:, k], len(points))
        joint = joint + np.expand_dims(own, [1 + i for i in range(streams) if i != k])
    others = [tuple(1 + i for i in range(streams) if i != k) for k in range(streams)]
    return softmax(np.stack([logsumexp(joint, axes) for axes in others], axis=1), axis=-1)


@pytest.mark.parametrize("has_priors", [False, True])
@pytest.mark.parametrize(
    ("size", "modulation", "method"),
    [
        ((2, 1), "64qam", "auto"),
        ((2, 1), "16qam", "lmmse"),
        ((2, 2), "16qam", "ml"),
        ((3, 3), "8psk", "auto"),
    ],
)
def test_exact_methods_give_the_exact_posterior(size, modulation, method, has_priors, isa):
    link = draw_link(size, modulation, 8, 37)
    prior = np.random.default_rng(0).normal(size=link.bits.shape) if has_priors else None
    logits = link.detect(method=method, prior_llr=prior, outputs="logits").logits
    np.testing.assert_allclose(np.exp(logits), enumerated(link, prior), atol=1e-4)


@pytest.mark.parametrize("method", ["auto", "ep", "kbest", "amp", "lmmse", "zf"])
@pytest.mark.parametrize("size", [(2, 2), (4, 3), (12, 3)])
def test_they_agree_with_the_other_outputs(size, method):
    link = draw_link(size, "64qam", 14, 200)
    with warnings.catch_warnings(action="ignore"):
        found = link.detect(method=method, outputs=("logits", "llr", "mean"))
    points = unmix.constellation("64qam").points
    np.testing.assert_allclose(np.exp(found.logits) @ points, found.mean, atol=2e-3)
    np.testing.assert_allclose(
        twins.bit_llrs(found.logits).clip(-5, 5), found.llr.clip(-5, 5), atol=0.01
    )


def test_known_bits_mixed_constellations_and_a_failed_problem():
    link = draw_link((3, 2), "16qam", 5, 20)
    prior = np.zeros((20, 2, 4))
    prior[:, 0, 0] = np.inf
    link.y[3] = np.nan
    with pytest.warns(unmix.StatusWarning):
        found = unmix.detect(
            link.y, link.h, link.noise, ["16qam", "qpsk"], prior_llr=prior, outputs="logits"
        )
    shares = np.exp(found.logits)
    np.testing.assert_allclose(shares.sum(axis=-1), 1, rtol=1e-5)
    np.testing.assert_allclose(shares[3, 0], 1 / 16, rtol=1e-5)
    assert np.delete(shares, 3, axis=0)[:, 0, :8].max() < 1e-25
    assert not shares[:, 1, 4:].any()
    assert not hasattr(draw_link((2, 2), "qpsk", 5, 1).detect(), "logits")
