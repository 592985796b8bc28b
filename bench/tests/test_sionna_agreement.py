"""Tests that need Sionna itself, which only ``make bench`` installs."""

import pytest
import torch
from sionna.phy.mimo import EPDetector, LinearDetector

from links import assert_llrs_match, draw_link


@pytest.mark.parametrize("size", [(3, 3), (12, 7)])
def test_textbook_ep_and_lmmse(size):
    link = draw_link(size, "64qam", 20, 50, dtype=complex)
    covariance = torch.eye(size[0], dtype=torch.complex128) * link.noise
    problem = (torch.from_numpy(link.y), torch.from_numpy(link.h), covariance)
    peer = EPDetector("bit", 6, precision="double")
    # Sionna 2 starts from the sample variance of the levels (over n - 1); the paper and 1.2 do not.
    peer._es.fill_(0.5)
    ep = peer(*problem)
    assert_llrs_match(
        link.detect(method="ep", variant="textbook", demap="maxlog").llr, ep.numpy(), 1e-3
    )
    lmmse = LinearDetector("lmmse", "bit", "app", "qam", 6, precision="double")(*problem)
    assert_llrs_match(link.detect(method="lmmse").llr, lmmse.numpy(), 1e-8)
