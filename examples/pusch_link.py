"""Sionna's 5G uplink, with its own receiver and then with unmix's detector and decoder inside it.

python examples/pusch_link.py
"""

import time

import numpy as np
from sionna.phy import config, mimo, nr, ofdm
from sionna.phy.channel import OFDMChannel, RayleighBlockFading

import unmix.sionna


class Uplink:
    """Users with two layers of 16-QAM each, over 16 resource blocks of Rayleigh fading."""

    def __init__(self, users: int = 2, antennas: int = 4) -> None:
        first = nr.PUSCHConfig(n_size_bwp=16, num_antenna_ports=2, num_layers=2)
        first.carrier.n_size_grid = 16
        first.tb.mcs_index = 14
        first.dmrs.length = 2
        configs = [first.clone() for _ in range(users)]
        for user, each in enumerate(configs):
            each.dmrs.dmrs_port_set = [2 * user, 2 * user + 1]
        self.transmitter = nr.PUSCHTransmitter(configs)
        self.grid = self.transmitter.resource_grid
        self.streams = mimo.StreamManagement(np.ones((1, users), int), 2)
        fading = RayleighBlockFading(1, antennas, users, 2)
        self.channel = OFDMChannel(fading, self.grid)

    def sionnas_receiver(self) -> nr.PUSCHReceiver:
        detector = ofdm.EPDetector("bit", self.grid, self.streams, 4)
        return nr.PUSCHReceiver(self.transmitter, mimo_detector=detector)

    def our_receiver(self, threads: int | None = None) -> nr.PUSCHReceiver:
        return nr.PUSCHReceiver(
            self.transmitter,
            mimo_detector=unmix.sionna.OFDMDetector(
                "bit", self.grid, self.streams, 4, threads=threads
            ),
            tb_decoder=unmix.sionna.TBDecoder(self.transmitter._tb_encoder, threads=threads),
        )

    def blocks_lost(self, receiver: nr.PUSCHReceiver, slots: int, noise: float = 0.1) -> int:
        config.seed = 1
        x, bits = self.transmitter(slots)
        return int((receiver(self.channel(x, noise), noise) != bits).any(dim=-1).sum())


if __name__ == "__main__":
    link = Uplink()
    for name, receiver in (("Sionna", link.sionnas_receiver()), ("unmix", link.our_receiver())):
        start = time.perf_counter()
        lost = link.blocks_lost(receiver, 16)
        print(f"{name}: {lost} of 32 blocks lost, in {time.perf_counter() - start:.1f} s")
