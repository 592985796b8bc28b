"""Whole coded links beside Sionna's, and the blocks that go inside its own."""

import functools
import runpy
from collections.abc import Iterator

import numpy as np
import torch
from sionna.phy import mapping, mimo, ofdm
from sionna.phy.channel import FlatFadingChannel
from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder

import unmix
import unmix.sionna
from harness import ROOT, Native, Row, race


def sweep(native: Native) -> Iterator[Row]:
    k, n, snr_db, blocks = 1024, 2048, 11, 32
    encoder, noise = LDPC5GEncoder(k, n, 4), 4 / 10 ** (snr_db / 10)
    source, mapper = mapping.BinarySource(), mapping.Mapper("qam", 4)
    channel = FlatFadingChannel(4, 4, return_channel=True)
    detector, decoder = mimo.EPDetector("bit", 4), LDPC5GDecoder(encoder)

    def sionnas() -> float:
        bits = source([blocks, k])
        y, h = channel(mapper(encoder(bits)).reshape(-1, 4), noise)
        llr = detector(y, h, noise * torch.eye(4, dtype=torch.complex64))
        return float((decoder(llr.reshape(blocks, n)) != bits).any(dim=1).float().mean())

    lost = np.mean([sionnas() for _ in range(10)])
    for rounds in (1, 3):
        link = unmix.DetectionSweep(
            (4, 4), "16qam", snr_db, methods="auto", code=unmix.LDPC(k, n, 4), rounds=rounds
        )
        run = functools.partial(unmix.simulate, link, trials=4000, errors=10**9, threads=1)
        ours, peer = race(run, sionnas)
        yield Row(
            f"Coded sweep, 4x4 16-QAM, `auto`, rounds={rounds}",
            ours / 4000,
            "Sionna with EP",
            peer / blocks,
            100,
            f"BLER {run().rows[0]['bler']:.2g} against {lost:.2g}",
        )


def pusch(native: Native) -> Iterator[Row]:
    link = runpy.run_path(str(ROOT / "examples/pusch_link.py"))["Uplink"]()
    runs = [
        functools.partial(link.blocks_lost, receiver)
        for receiver in (link.our_receiver(threads=1), link.sionnas_receiver())
    ]
    note = "{} against {} of 64 blocks lost".format(*(run(32) for run in runs))
    # Each at its best batch.
    times = [
        np.divide(race(*(functools.partial(run, slots) for run in runs)), slots)
        for slots in (1, 2, 8)
    ]
    ours, peer = np.min(times, axis=0)
    yield Row("A slot of Sionna's PUSCH link", ours, "Sionna with EP", peer, 6, note)


def wrapper(native: Native) -> Iterator[Row]:
    for antennas, streams in ((4, 4), (16, 4), (64, 8)):
        grid = ofdm.ResourceGrid(
            14, 192, 30e3, streams, pilot_pattern="kronecker", pilot_ofdm_symbol_indices=[2]
        )
        management = mimo.StreamManagement(np.ones((1, streams), int), 1)
        h = torch.randn(4, 1, antennas, streams, 1, 14, 192, dtype=torch.complex64)
        x = mapping.QAMSource(4)([4, 1, 1, streams, 1, 14, 192])
        y = (h * x).sum((3, 4))
        y += 0.1**0.5 * torch.randn_like(y)
        detector = unmix.sionna.OFDMDetector("bit", grid, management, 4, threads=1)
        vectors = y[:, 0].permute(0, 2, 3, 1).contiguous()
        channels = h[:, 0, :, :, 0].permute(0, 3, 4, 1, 2).contiguous()
        ours, bare = race(
            functools.partial(detector, y, h, torch.full(h.shape, 1e-3), torch.tensor(0.1)),
            functools.partial(
                unmix.detect, vectors, channels, 0.1, "16qam", outputs="llr", threads=1
            ),
        )
        yield Row(f"OFDMDetector, {antennas}x{streams}", ours, "the bare detector", bare, 0.5)


SECTIONS = [sweep, pusch, wrapper]
