import pickle

import numpy as np
import pytest
import scipy.io
from hypothesis import assume, given
from hypothesis import strategies as st

import unmix
from links import DATA, codeword_checksum, complex_normal, draw_blocks, gain_from_rescaling, lost

CODE = unmix.LDPC(500, 1000, 4)


def test_codewords_are_sionnas(isa):
    with np.load(DATA / "ldpc_codewords.npz") as stored:
        for name in (name for name in stored if name.startswith("bits")):
            code = unmix.LDPC(*map(int, name.split("_")[1:]))
            expected = stored[name.replace("bits", "codeword")]
            np.testing.assert_array_equal(code.encode(stored[name]), expected)


def test_every_lifting_size_and_redundancy_version(isa):
    seen = set()
    table = np.loadtxt(DATA / "ldpc_checksums.csv", int, delimiter=",", skiprows=1)
    for k, n, bits_per_symbol, graph, version, checksum in table:
        code = unmix.LDPC(k, n, bits_per_symbol, base_graph=graph, redundancy_version=version)
        assert codeword_checksum(code.encode, k) == checksum, code
        seen.add((graph, code.lifting_size))
    assert len(seen) == 2 * 51


def test_the_lowest_rates_go_round_the_buffer_again():
    # The buffer has 50 Z bits, less 80 fillers.
    bits, llr = draw_blocks(code := unmix.LDPC(100, 4000), 3, 300)
    words = code.encode(bits)
    assert code.lifting_size == 18
    np.testing.assert_array_equal(words[:, 820:], words[:, :-820])
    assert lost(code, bits, llr) < 0.01


@given(k=st.integers(12, 8448), rate=st.floats(0.1, 0.85), bits=st.sampled_from([1, 2, 6, 8]))
def test_any_clean_codeword_decodes(k, rate, bits):
    assume(k <= 3840 or rate > 0.26)
    code = unmix.LDPC(k, bits * int(np.ceil(k / rate / bits)), bits)
    message = np.random.default_rng(k).integers(2, size=(3, k))
    signs = 2 * code.encode(message).astype(np.int8) - 1
    for llr in (signs, 127 * signs, 6.0 * signs, np.inf * signs):
        decoding = code.decode(llr)
        assert decoding.converged.all()
        np.testing.assert_array_equal(decoding.bits, message)
        assert (np.sign(decoding.extrinsic) * signs >= 0).all()


@pytest.mark.parametrize(
    ("k", "n", "ebno_db", "sionnas"),
    [(1024, 2048, 1.25, 0.155), (256, 1024, 0.9, 0.049), (2400, 2880, 3.2, 0.067)],
)
def test_fewer_blocks_are_lost_than_by_sionnas_default(k, n, ebno_db, sionnas):
    bits, llr = draw_blocks(code := unmix.LDPC(k, n), ebno_db, 2000)
    assert sionnas / 30 < lost(code, bits, llr) < 0.7 * sionnas
    for scale, step in ((4, 0.25), (4, None), (11, None)):
        counts = np.round(scale * llr).clip(-128, 127).astype(np.int8)
        assert lost(code, bits, counts, llr_step=step) < 0.8 * sionnas


@pytest.mark.parametrize("ebno_db", [3.5, 10, 40])
def test_there_is_no_floor(ebno_db):
    assert lost(CODE, *draw_blocks(CODE, ebno_db, 5000)) == 0


def test_extrinsic_llrs_mean_what_they_say():
    bits, llr = draw_blocks(CODE, 0, 300)
    decoding, words = CODE.decode(llr), CODE.encode(bits)
    assert gain_from_rescaling(decoding.extrinsic, words) < 0.003
    assert gain_from_rescaling(decoding.llr, bits) < 0.003
    assert np.mean((llr + decoding.extrinsic > 0) != words) < 0.9 * np.mean((llr > 0) != words)
    # A bit's own LLR is not in its extrinsic one.
    noise = (llr - llr[words == 1].mean() * (2.0 * words - 1)).ravel()
    assert abs(np.corrcoef(noise, decoding.extrinsic.ravel())[0, 1]) < 0.05


def test_a_huge_llr_can_be_overruled_and_an_infinite_one_cannot():
    bits, llr = draw_blocks(code := unmix.LDPC(500, 1000), 10, 50)
    place = 2 * code.lifting_size
    wrong = 1 - 2.0 * bits[:, place]
    llr[:, 0] = 1e30 * wrong
    assert lost(code, bits, llr) == 0
    beyond_single = llr.astype(float)
    beyond_single[:, 0] = 1e300 * wrong
    assert lost(code, bits, beyond_single) == 0
    llr[:, 0] = np.inf * wrong
    decoding = code.decode(llr)
    assert (decoding.bits[:, place] != bits[:, place]).all()
    assert not decoding.converged.any()
    assert np.isfinite(decoding.extrinsic).all()


def test_a_nan_spoils_one_block():
    _, llr = draw_blocks(CODE, 2, 9)
    expected = CODE.decode(llr)
    llr[4, 77] = np.nan
    with pytest.warns(unmix.StatusWarning, match=r"1 of 9 problems failed \(1 INVALID_INPUT\)"):
        found = CODE.decode(llr)
    assert not found.converged[4]
    for name in ("bits", "llr", "extrinsic", "iterations"):
        getattr(expected, name)[4] = 0
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_nothing_received_does_not_pass_for_the_word_of_zeros(dtype):
    llr = np.zeros((2, 1000), dtype)
    llr[1, :300] = -20
    assert not CODE.decode(llr).converged.any()


@pytest.mark.parametrize("k", [30, 200, 330, 900, 4000])
def test_a_block_does_not_depend_on_its_company_or_the_instruction_set(k, isa):
    _, llr = draw_blocks(code := unmix.LDPC(k, 2 * k), 1.3, 11)
    together = code.decode(llr)
    assert len(set(together.iterations)) > 2
    unmix.set_instruction_set("baseline")
    for name in ("extrinsic", "llr", "iterations"):
        alone = [getattr(code.decode(each), name) for each in llr]
        np.testing.assert_array_equal(getattr(together, name), alone)


def test_going_on_from_a_state_is_more_iterations(isa):
    _, llr = draw_blocks(CODE, 1, 6)
    first = CODE.decode(llr, 2, stop_early=False, outputs="state")
    kept = first.state.copy()
    second = CODE.decode(llr, 3, stop_early=False, state=first.state)
    np.testing.assert_array_equal(second.extrinsic, CODE.decode(llr, 5, stop_early=False).extrinsic)
    np.testing.assert_array_equal(first.state, kept)


def test_a_second_transmission_saves_the_first():
    both = unmix.LDPC(800, 1000, 2, redundancy_version=[0, 2])
    bits, llr = draw_blocks(both, 2, 100)
    assert llr.shape == (100, 2, 1000)
    assert lost(unmix.LDPC(800, 1000, 2), bits, llr[:, 0]) == 1
    assert lost(pickle.loads(pickle.dumps(both)), bits, llr) == 0


def test_any_batch_strides_and_type():
    bits, llr = draw_blocks(CODE, 3, 6)
    for form in (bits.astype(bool), bits.astype(float), np.asfortranarray(bits), bits.tolist()):
        np.testing.assert_array_equal(CODE.encode(form), CODE.encode(bits))
    for form in (llr.astype(">f8"), llr.astype("f2"), np.asfortranarray(llr), llr.tolist()):
        assert lost(CODE, bits, form) == 0
    assert CODE.decode(llr.reshape(2, 3, -1)).converged.shape == (2, 3)
    assert CODE.decode(llr[:0]).bits.shape == (0, 500)
    for dtype in (np.float32, np.float64, np.int8):
        assert CODE.decode(llr.astype(dtype)).extrinsic.dtype == dtype


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: unmix.LDPC(11, 50), "12 to 8448"),
        (lambda: unmix.LDPC(8449, 20000), "12 to 8448"),
        (lambda: unmix.LDPC(100, 105), "needs n of 106"),
        (lambda: unmix.LDPC(100, 10**6), "at most 131072"),
        (lambda: unmix.LDPC(100, 202, 4), "whole number of symbols"),
        (lambda: unmix.LDPC(4000, 16000), "at most 3840"),
        (lambda: unmix.LDPC(100, 200, redundancy_version=4), "from 0 to 3"),
        (lambda: unmix.LDPC(100, 200, redundancy_version=[]), "0 redundancy versions"),
        (lambda: unmix.LDPC(100.5, 200), "whole number"),
        (lambda: CODE.encode(np.zeros(499)), r"\[\.\.\., 500\]"),
        (lambda: CODE.encode(np.full(500, 2, np.uint8)), "holds 2"),
        (lambda: CODE.encode(np.full(500, 256)), "holds 256"),
        (lambda: CODE.encode(np.full(500, np.nan)), "holds nan"),
        (lambda: CODE.decode(np.zeros((1000, 2))), r"\[\.\.\., 1000\]"),
        (lambda: CODE.decode(np.zeros(1000, complex)), "complex"),
        (lambda: CODE.decode(np.zeros(1000, bool)), "LLRs have signs"),
        (lambda: CODE.decode(np.zeros(1000), 0), "iterations is 0"),
        (lambda: CODE.decode(np.zeros(1000), llr_step=0.5), "for int8"),
        (lambda: CODE.decode(np.zeros(1000, np.int8), llr_step=0), "llr_step is 0"),
        (lambda: CODE.decode(np.zeros(1000), outputs="bit"), "names 'bit'"),
        (lambda: CODE.decode(np.zeros(1000), state=np.zeros(3)), "state is float64"),
    ],
)
def test_a_wrong_call_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_encode_detect_and_decode_as_commands(cli):
    random = np.random.default_rng(0)
    bits = random.integers(2, size=(8, 500))
    np.savetxt("bits.csv", bits, "%d", ",")
    cli("encode bits.csv --code 500,1000 -m 16qam -o words.npy")
    x = unmix.constellation("16qam").points[np.load("words.npy").reshape(-1, 2, 4) @ [8, 4, 2, 1]]
    h = complex_normal(random, len(x), 2, 2)
    y = np.einsum("bmk,bk->bm", h, x) + 0.2 * complex_normal(random, len(x), 2)
    np.savez("link.npz", y=y, h=h, noise=0.04)
    cli("detect link.npz -m 16qam --llr-step 0.25 -o llr.npz")
    cli("decode llr.npz --code 500,1000 -m 16qam -o found.npz")
    with np.load("found.npz") as found:
        np.testing.assert_array_equal(found["bits"], bits)
    assert "8 NOT_CONVERGED" in cli("decode llr.npz:llr --code 500,1000 -m 16qam --rv 1", 3)
    assert "that -m names" in cli("decode llr.npz --code 500,1000", 2)
    assert "must be K,N" in cli("decode llr.npz --code 500", 2)


def test_matlabs_columns_stay_columns(cli):
    bits, llr = draw_blocks(CODE, 4, 3)
    scipy.io.savemat("soft.mat", {"llr": llr.T})
    cli("decode soft.mat --code 500,1000 -m 16qam -o hard.mat")
    np.testing.assert_array_equal(scipy.io.loadmat("hard.mat")["bits"], bits.T)


@pytest.mark.parametrize("form", ["detection", "detection last", "list"])
def test_codewords_that_follow_one_another(cli, form):
    # There are as many vectors as a codeword has bits.
    bits, llr = draw_blocks(CODE, 4, 8)
    detection = llr.reshape(1000, 2, 4)
    forms = {"detection": detection, "detection last": detection.transpose(1, 2, 0)}
    scipy.io.savemat("soft.mat", {"llr": forms.get(form, llr.ravel())})
    cli("decode soft.mat --code 500,1000 -m 16qam -o hard.npy")
    np.testing.assert_array_equal(np.load("hard.npy"), bits.T if "last" in form else bits)
