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


def test_the_ofdm_wrapper():
    grid = ofdm.ResourceGrid(
        4, 12, 30e3, num_tx=2, pilot_pattern="kronecker", pilot_ofdm_symbol_indices=[1]
    )
    bits = torch.randint(2, (3, 2, 1, 4 * int(grid.num_data_symbols))).float()
    x = ofdm.ResourceGridMapper(grid)(Mapper("qam", 4)(bits))
    h = torch.randn(3, 1, 6, 2, 1, 4, 12, dtype=torch.complex64)
    detector = unmix.sionna.OFDMDetector(
        "bit", grid, mimo.StreamManagement(np.ones((1, 2), int), 1), 4
    )
    llr = detector((h * x[:, None, None]).sum((3, 4)), h, torch.tensor(0.0), torch.tensor(1e-3))
    assert torch.equal(llr > 0, bits > 0)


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
