"""Recompute the demo's 3GPP channels. It needs Sionna, which ``make bench`` installs:

.venv/bin/python scripts/make_demo_channels.py
"""

from pathlib import Path

import numpy as np
import torch
from sionna.phy import config
from sionna.phy.channel import cir_to_ofdm_channel, gen_single_sector_topology
from sionna.phy.channel.tr38901 import CDL, PanelArray, UMi

CARRIER_HZ = 3.5e9
FREQUENCIES_HZ = torch.arange(-8, 8) * 1.2e6
DROPS = 128
TARGET = Path(__file__).parents[1] / "python/unmix/demo/channels.npz"


def panel(rows: int, columns: int) -> PanelArray:
    return PanelArray(rows, columns, "dual", "cross", "38.901", CARRIER_HZ)


def matrices(gains: torch.Tensor, delays: torch.Tensor) -> np.ndarray:
    """Four frequencies of each drop, with each user's link scaled to unit mean energy."""
    response = cir_to_ofdm_channel(FREQUENCIES_HZ, gains, delays, normalize=True).numpy()
    by_drop = response.reshape(DROPS, response.shape[2], -1, len(FREQUENCIES_HZ))[..., ::5]
    return np.concatenate(by_drop.transpose(0, 3, 1, 2)).astype(np.complex64)


def urban_micro(rows: int, columns: int, users: int) -> np.ndarray:
    handset = PanelArray(1, 1, "single", "V", "omni", CARRIER_HZ)
    model = UMi(CARRIER_HZ, "low", handset, panel(rows, columns), "uplink", False, False)
    model.set_topology(*gen_single_sector_topology(DROPS, users, "umi"))
    return matrices(*model(1, 1.0))


if __name__ == "__main__":
    config.seed = 1
    cdl = CDL("B", 100e-9, CARRIER_HZ, panel(1, 2), panel(1, 2), "uplink")
    np.savez_compressed(
        TARGET,
        umi_32x8=urban_micro(4, 4, 8)[::2],
        umi_16x4=urban_micro(2, 4, 4),
        cdlb_4x4=matrices(*cdl(DROPS, 1, 1.0)),
    )
