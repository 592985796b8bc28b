"""Against results computed by Sionna."""

import numpy as np
import pytest

import unmix
from links import DATA, assert_llrs_match

TEXTBOOK = {"method": "ep", "variant": "textbook", "damping": 0.9, "demap": "maxlog"}
REFERENCES = {
    "lmmse_llr_app": {"method": "lmmse"},
    "lmmse_llr_maxlog": {"method": "lmmse", "demap": "maxlog"},
    "ep_llr_maxlog": TEXTBOOK | {"iterations": 10},
    "ep_l1_llr_maxlog": TEXTBOOK | {"iterations": 1},
    "ep_l2_llr_maxlog": TEXTBOOK | {"iterations": 2},
    "ml_llr_app": {"method": "ml"},
    "ml_llr_maxlog": {"method": "ml", "demap": "maxlog"},
}


def detect(golden, **options):
    modulation = f"{2 ** int(golden['bits_per_symbol'])}qam"
    noise, covariance = golden.get("noise_var"), golden.get("s")
    return unmix.detect(
        golden["y"], golden["h"], noise, modulation, noise_cov=covariance, **options
    )


def load(path):
    with np.load(path) as stored:
        return dict(stored)


@pytest.mark.parametrize("path", sorted(DATA.glob("golden_*")), ids=lambda path: path.stem)
def test_llrs(path, isa):
    golden = load(path)
    for name in REFERENCES.keys() & golden.keys():
        tolerance = 1e-3 if name.startswith("ep") else 1e-9
        assert_llrs_match(detect(golden, **REFERENCES[name]).llr, golden[name], tolerance)


def test_priors(isa):
    golden = load(DATA / "golden_4x4_16qam_prior.npz")
    prior = golden["prior_llr"]
    for demap in ("app", "maxlog"):
        exact = detect(golden, method="ml", prior_llr=prior, demap=demap)
        assert_llrs_match(exact.llr, golden[f"ml_llr_{demap}_posterior"], 1e-9)
        assert_llrs_match(exact.extrinsic, exact.llr - prior, 1e-9)
    cancelled = detect(golden, method="lmmse", prior_llr=prior)
    assert_llrs_match(cancelled.extrinsic, golden["mmse_pic_llr_app_extrinsic"], 1e-6)


@pytest.mark.parametrize("bits", [2, 4, 6, 8, 10])
def test_qam_labels(bits):
    tables = load(DATA / "qam_tables.npz")
    qam = unmix.constellation(f"{2**bits}qam")
    np.testing.assert_allclose(qam.points, tables[f"points_{bits}"], atol=1e-12)
    np.testing.assert_array_equal(qam.bits, tables[f"bits_{bits}"])
