"""The LDPC code and its drop-in decoders, against Sionna's."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder

import unmix.sionna
from links import DATA, codeword_checksum

TABLE = np.loadtxt(DATA / "ldpc_checksums.csv", int, delimiter=",", skiprows=1)


def sionnas_checksum(k, n, bits_per_symbol, graph, version):
    encoder = LDPC5GEncoder(k, n, bits_per_symbol, f"bg{graph}")
    return codeword_checksum(lambda bits: encoder(torch.tensor(bits).float(), rv=[version]), k)


def test_the_stored_checksums_are_sionnas():
    assert [sionnas_checksum(*row[:-1]) for row in TABLE.tolist()] == TABLE[:, -1].tolist()


def received(encoder, deviation, **options):
    torch.manual_seed(0)
    bits = torch.randint(2, (3, 4, encoder.k)).float()
    words = encoder(bits, **options)
    return bits, (2 * words - 1 + deviation * torch.randn(words.shape)) * 2 / deviation**2


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("return_infobits", [True, False])
@pytest.mark.parametrize("hard_out", [True, False])
def test_it_answers_as_sionnas_decoder_does(hard_out, return_infobits, precision):
    encoder = LDPC5GEncoder(400, 900, 6, bg="bg1")
    _, llr = received(encoder, 0.6)
    options = {"hard_out": hard_out, "return_infobits": return_infobits, "precision": precision}
    ours, theirs = (
        kind(encoder, **options)(llr) for kind in (unmix.sionna.LDPC5GDecoder, LDPC5GDecoder)
    )
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert torch.equal(ours > 0, theirs > 0)
    assert ours.abs().max() == theirs.abs().max()


def test_a_posterior_less_its_huge_input_is_extrinsic():
    encoder = LDPC5GEncoder(200, 400)
    signs = received(encoder, 0.01)[1].sign()
    decoder = unmix.sionna.LDPC5GDecoder(
        encoder, hard_out=False, return_infobits=False, llr_max=None
    )
    llr = 100 * signs
    assert ((decoder(llr.to(torch.int8)) - llr) * signs >= 0).all()
    llr[..., 0] *= -1
    assert (decoder(llr) * signs > 0).all()


def test_harq_and_the_state():
    encoder = LDPC5GEncoder(400, 500, 2)
    bits, llr = received(encoder, 0.75, rv=[0, 2])
    decoder = unmix.sionna.LDPC5GDecoder(encoder, harq_mode=True, return_state=True, num_iter=1)
    found, state = decoder(llr, rv=[0, 2])
    assert not torch.equal(found, bits)
    for _ in range(12):
        found, state = decoder(llr, rv=[0, 2], msg_v2c=state)
    assert torch.equal(found, bits)


def test_another_rule_is_refused():
    with pytest.raises(ValueError, match="cn_update is 'minsum'"):
        unmix.sionna.LDPC5GDecoder(LDPC5GEncoder(100, 200), "minsum")


def test_inside_the_pusch_receiver():
    link = runpy.run_path(Path(__file__).parents[2] / "examples/pusch_link.py")["Uplink"]()
    ours, theirs = (
        link.blocks_lost(each, 12) for each in (link.our_receiver(), link.sionnas_receiver())
    )
    assert ours <= theirs < 12
