"""The LDPC code beside Sionna's, a block being the unit of work."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder

import unmix
from harness import Native, Row, race, selected
from interfaces import import_time, process, write_inputs
from links import draw_blocks

# k, n, and an Eb/N0 in dB at which Sionna loses about a tenth of the blocks.
WATERFALLS = [
    (256, 512, 1.6),
    (256, 1024, 0.7),
    (300, 360, 3.7),
    (1024, 2048, 1.3),
    (1500, 6000, 0.3),
    (2400, 2880, 3.15),
    (4000, 6000, 1.95),
    (8448, 9216, 4.15),
    (8448, 16896, 1.1),
    (8448, 25344, 0.5),
]
CASES = [(f"({k}, {n})", k, n, ebno_db) for k, n, ebno_db in WATERFALLS]


def sionna_time(k: int, n: int, llr: np.ndarray) -> float:
    """Its best for a block, over batches from one that fits the cache to one that does not."""
    decoder = LDPC5GDecoder(LDPC5GEncoder(k, n))
    batches = sorted({max(bits // n, 1) for bits in (20_000, 80_000, 320_000)})
    times = race(*(functools.partial(decoder, torch.from_numpy(llr[:each])) for each in batches))
    return min(time / batch for time, batch in zip(times, batches, strict=True))


def waterfall(native: Native) -> Iterator[Row]:
    for name, k, n, ebno_db in selected(CASES):
        code = unmix.LDPC(k, n)
        bits, llr = draw_blocks(code, ebno_db, 2_000_000 // n)
        decode = functools.partial(code.decode, outputs="bits", threads=1)
        peer = sionna_time(k, n, llr)
        batched, singly = race(
            functools.partial(decode, llr), lambda d=decode, llr=llr: [*map(d, llr)], seconds=0.6
        )
        theirs = LDPC5GDecoder(LDPC5GEncoder(k, n))
        found = np.concatenate([theirs(each) for each in torch.from_numpy(llr).split(80_000 // n)])
        lost = [(each != bits).any(axis=1).sum() for each in (decode(llr).bits, found)]
        note = (
            f"{bits.size / batched / 1e6:.0f} Mbit/s, and {bits.size / singly / 1e6:.0f} a block "
            f"a call; {lost[0]} against {lost[1]} of {len(bits)} lost"
        )
        yield Row(f"Decode {name} at {ebno_db} dB", batched / len(bits), "Sionna", peer, 500, note)


def full_iterations(native: Native) -> Iterator[Row]:
    code = unmix.LDPC(8448, 16896)
    _, llr = draw_blocks(code, 1.1, 64)
    counts = np.round(4 * llr).clip(-127, 127).astype(np.int8)
    decode = functools.partial(code.decode, iterations=10, stop_early=False, outputs="bits")
    for name, given in (("float32", llr), ("int8", counts)):
        (ours,) = race(functools.partial(decode, given, threads=1), seconds=1)
        ours /= len(given)
        case, note = f"Ten iterations of (8448, 16896), {name}", f"{8448 / ours / 1e6:.0f} Mbit/s"
        yield Row(case, ours, "100 Mbit/s", 8448 / 100e6, 1, note)
    two, one = race(*(functools.partial(decode, llr, threads=each) for each in (2, 1)))
    yield Row("Decoding on two threads", two, "One thread", one, 1.7)


def encoding(native: Native) -> Iterator[Row]:
    for k, n, bits_per_symbol in ((256, 1024, 2), (8448, 16896, 6)):
        code, theirs = unmix.LDPC(k, n, bits_per_symbol), LDPC5GEncoder(k, n, bits_per_symbol)
        bits = np.random.default_rng(0).integers(2, size=(200_000 // n, k), dtype=np.uint8)
        ours, peer = race(
            functools.partial(code.encode, bits, threads=1),
            functools.partial(theirs, torch.from_numpy(bits).float()),
        )
        yield Row(f"Encode ({k}, {n})", ours / len(bits), "Sionna", peer / len(bits))


def interfaces(native: Native) -> Iterator[Row]:
    for k, n, ebno_db, blocks in ((100, 300, 3, 1), (5000, 11000, 2, 2000)):
        bits, llr = draw_blocks(unmix.LDPC(k, n), ebno_db, blocks)
        if blocks > 1:
            peer = blocks * sionna_time(k, n, llr)
        else:
            theirs = LDPC5GDecoder(LDPC5GEncoder(k, n))
            (peer,) = race(functools.partial(theirs, torch.from_numpy(llr)))
        with tempfile.TemporaryDirectory() as name:
            write_inputs("decode", {"bits": bits, "llr": llr}, folder := Path(name))
            (ours,) = native("job", "decode", folder)
            command = f"decode in.npz --code {k},{n} -o out.npy --force --threads 1"
            (whole,) = race(process(folder, command))
        case = f"Decode {blocks:,} of ({k}, {n})"
        yield Row(f"{case}, from C++", ours, "Sionna", peer)
        yield Row(f"{case}, command", whole, "Sionna, imported", import_time("sionna.phy") + peer)


SECTIONS = [waterfall, full_iterations, encoding, interfaces]
