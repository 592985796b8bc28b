"""unmix inside Sionna's own simulations."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from sionna.phy import mimo, ofdm
from sionna.phy.mapping import Mapper

import unmix.sionna
from links import draw_link

CodedLink = runpy.run_path(Path(__file__).parents[2] / "examples/coded_link.py")["CodedLink"]


@pytest.mark.parametrize("output", ["bit", "symbol"])
@pytest.mark.parametrize("hard_out", [True, False])
def test_it_answers_as_sionnas_detector_does(output, hard_out):
    link = draw_link((8, 3), "16qam", 25, 40)
    problem = (
        torch.from_numpy(link.y),
        torch.from_numpy(link.h),
        link.noise * torch.eye(8, dtype=torch.complex64),
    )
    ours, theirs = (
        kind(output, 4, hard_out)(*problem) for kind in (unmix.sionna.Detector, mimo.EPDetector)
    )
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    decide = (
        (lambda each: each)
        if hard_out
        else torch.sign
        if output == "bit"
        else lambda each: each.argmax(-1)
    )
    assert torch.equal(decide(ours), decide(theirs))


def test_arguments_that_sionna_allows():
    link = draw_link((4, 4), "16qam", 15, 40)
    problem = torch.from_numpy(link.y), torch.from_numpy(link.h), link.noise * torch.eye(4)
    frozen = unmix.sionna.Detector("bit", torch.tensor(4), beta=1)(*problem)
    np.testing.assert_allclose(frozen, link.detect(iterations=1).llr, rtol=1e-3, atol=1e-3)


def test_soft_symbols_are_the_posterior_even_with_known_bits():
    link = draw_link((2, 1), "64qam", 8, 40)
    noise = link.noise * torch.tensor([[1, 0.5j], [-0.5j, 2]])
    problem = torch.from_numpy(link.y), torch.from_numpy(link.h), noise
    exact = mimo.MaximumLikelihoodDetector("symbol", "app", 1, "qam", 6)(*problem).softmax(-1)
    detector = unmix.sionna.Detector("symbol", 6)
    np.testing.assert_allclose(detector(*problem).exp(), exact, atol=1e-4)
    prior = torch.zeros(40, 1, 6)
    prior[..., 0], exact[..., :32] = torch.inf, 0
    logits = torch.zeros(40, 1, 64)
    logits[..., :32] = -torch.inf
    for each in (prior, logits):
        found = detector(*problem, each).exp()
        np.testing.assert_allclose(found, exact / exact.sum(-1, keepdim=True), atol=1e-4)


class OnGpu(torch.Tensor):
    """Like a tensor on a GPU, it must be copied before NumPy can read it."""

    def numpy(self):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def test_a_tensor_on_a_gpu_is_copied():
    link = draw_link((4, 4), "16qam", 15, 40)
    problem = torch.from_numpy(link.y), torch.from_numpy(link.h), link.noise * torch.eye(4)
    detector = unmix.sionna.Detector("bit", 4)
    assert torch.equal(detector(*(each.as_subclass(OnGpu) for each in problem)), detector(*problem))


def ofdm_link(association):
    """Two streams from each of three users, on a grid with guards and a null."""
    torch.manual_seed(0)
    grid = ofdm.ResourceGrid(4, 16, 30e3, 3, 2, 0, (1, 2), True, "kronecker", [1])
    bits = torch.randint(2, (5, 3, 2, 4 * int(grid.num_data_symbols))).float()
    x = ofdm.ResourceGridMapper(grid)(Mapper("qam", 4)(bits))
    h = torch.randn(5, len(association), 8, 3, 2, 4, 16, dtype=torch.complex64)
    y = (h * x[:, None, None]).sum((3, 4))
    y += 0.5 * torch.randn_like(y)
    management = mimo.StreamManagement(np.array(association), 2)
    return grid, management, y, ofdm.RemoveNulledSubcarriers(grid)(h), bits


@pytest.mark.parametrize("association", [[[1, 1, 1]], [[0, 0, 1], [1, 0, 0], [0, 1, 0]]])
@pytest.mark.parametrize(
    ("output", "hard_out"), [("bit", False), ("bit", True), ("symbol", False), ("symbol", True)]
)
def test_the_ofdm_detector_is_sionnas_wrapper_round_ours(association, output, hard_out):
    grid, management, y, h, _ = ofdm_link(association)
    ours = unmix.sionna.OFDMDetector(output, grid, management, 4, hard_out, method="lmmse")
    inner = unmix.sionna.Detector(output, 4, hard_out, method="lmmse")
    theirs = ofdm.OFDMDetector(inner, output, grid, management)
    for errors, noise in (((), ()), (h.shape, (5,)), ((3, 1, 1, 12), y.shape[:3])):
        problem = y, h, 0.02 * torch.rand(errors), 0.2 + 0.1 * torch.rand(noise)
        torch.testing.assert_close(ours(*problem), theirs(*problem), rtol=2e-3, atol=2e-3)


def test_the_ofdm_detector_checks_the_grid():
    grid, management, y, h, bits = ofdm_link([[1, 1, 1]])
    detector = unmix.sionna.OFDMDetector("bit", grid, management, 4)
    assert detector(y[:0], h[:0], 0.0, 0.1).shape == bits[:0].shape
    for name, problem in (("y", (y[..., 1:], h)), ("h_hat", (y, h[:, :, :, 1:]))):
        with pytest.raises(ValueError, match=f"{name} has shape"):
            detector(*problem, 0.0, 0.1)


def test_the_ofdm_detector_takes_priors_as_mmse_pic_does():
    grid, management, y, h, bits = ofdm_link([[1, 1, 1]])
    prior, noise = 2 * bits - 1 + torch.randn(bits.shape), (torch.tensor(0.01), torch.tensor(0.25))
    ours = unmix.sionna.OFDMDetector("bit", grid, management, 4, method="lmmse")
    expected = ofdm.MMSEPICDetector("bit", "app", grid, management, 1, "qam", 4)(
        y, h, prior, *noise
    )
    for found in (ours(y, h, prior, *noise), ours(y, h, *noise, prior=prior)):
        torch.testing.assert_close(found, expected, rtol=0.01, atol=0.01)


def test_coded_blocks_against_k_best_with_64_paths():
    link = CodedLink(15.5, 96)
    ours, theirs = (
        link.blocks_lost(each)[0]
        for each in (unmix.sionna.Detector("bit", 4), mimo.KBestDetector("bit", 8, 64, "qam", 4))
    )
    print("blocks lost:", ours, "against", theirs)
    assert ours <= theirs
    assert [
        CodedLink(snr_db, 256).blocks_lost(unmix.sionna.Detector("bit", 4)) for snr_db in (17, 19)
    ] == [[0], [0]]


def test_feedback_from_the_decoder_helps():
    lost = CodedLink(14.5, 48).blocks_lost(unmix.sionna.Detector("bit", 4), rounds=3)
    print(lost)
    assert lost[-1] < lost[0] / 2
