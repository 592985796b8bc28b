"""A 5G LDPC-coded 8x8 16-QAM link in Sionna, with iterative detection and decoding.

python examples/coded_link.py
"""

import torch
from sionna.phy import config
from sionna.phy.fec.ldpc import LDPC5GEncoder
from sionna.phy.mapping import Mapper

import unmix.sionna

SIZE, BITS = 8, 4


class CodedLink:
    """Each block of 2,048 coded bits crosses 64 independent Rayleigh channels."""

    def __init__(self, snr_db: float, blocks: int) -> None:
        config.seed = 1
        torch.manual_seed(1)
        encoder = LDPC5GEncoder(1536, 2048)
        self.decoder = unmix.sionna.LDPC5GDecoder(
            encoder, hard_out=False, return_infobits=False, llr_max=None
        )
        self.sent = encoder(torch.randint(2, (blocks, 1536)).float())
        x = Mapper("qam", BITS)(self.sent).reshape(-1, SIZE, 1)
        noise = SIZE / 10 ** (snr_db / 10)
        self.h = torch.randn(len(x), SIZE, SIZE, dtype=torch.complex64)
        self.y = (self.h @ x)[..., 0] + noise**0.5 * torch.randn(
            len(x), SIZE, dtype=torch.complex64
        )
        self.s = noise * torch.eye(SIZE, dtype=torch.complex64)

    def blocks_lost(self, detector: torch.nn.Module, rounds: int = 1) -> list[int]:
        lost, feedback = [], ()
        for _ in range(rounds):
            llr = detector(self.y, self.h, self.s, *feedback).reshape(self.sent.shape)
            decoded = self.decoder(llr)
            lost.append(int(((decoded > 0) != self.sent).any(dim=1).sum()))
            feedback = ((decoded - llr).reshape(-1, SIZE, BITS),)
        return lost


if __name__ == "__main__":
    for snr_db in (14, 15, 16):
        lost = CodedLink(snr_db, 64).blocks_lost(unmix.sionna.Detector("bit", BITS), rounds=3)
        print(f"{snr_db} dB: blocks lost of 64, round by round: {lost}")
