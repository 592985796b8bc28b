"""Forks, threads, exits and pickles, as programs around unmix use them."""

import pickle
import subprocess
import sys
import traceback

import numpy as np
import pytest
import scipy.fft
import scipy.sparse
import scipy.sparse.linalg

import unmix

SETUP = """
import os, signal, threading, time, numpy as np, scipy.sparse.linalg, unmix
random = np.random.default_rng(0)
A, h = random.normal(size=(40, 60)), random.normal(size=(2000, 4, 4)) + 0j
def slowly(product):
    return lambda v: (time.sleep(0.002), product(v))[1]
def matrix_free():
    products = dict.fromkeys(("matvec", "matmat"), slowly(A.dot))
    products |= dict.fromkeys(("rmatvec", "rmatmat"), slowly(A.T.dot))
    return unmix.Operator(scipy.sparse.linalg.LinearOperator(A.shape, **products, dtype=float))
def forever(work):
    def loop():
        while True: work()
    threading.Thread(target=loop, daemon=True).start()
def fork_and(work):
    if not (child := os.fork()):
        signal.alarm(20); work(); os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
def detect(): unmix.detect(h.sum(-1), h, 0.1, "qpsk", method="lmmse")
def factorise(): unmix.recover(A[:, :9].T, A, method="vamp", max_iter=2)
def call_back(): unmix.recover(A[:, 0], matrix_free())
def transform(): unmix.recover(h[:, 0].real.T, unmix.DCT(np.arange(4000) % 2), max_iter=9)
def sweep(): unmix.simulate(unmix.DetectionSweep((4, 4), "qpsk", 90), trials=10**12)
def train(): unmix.Unfolded(A).fit(prior=unmix.Gaussian(), snr_db=9, steps=10**6)
"""


@pytest.mark.parametrize("work", ["detect", "factorise"])
def test_a_fork_while_another_thread_works(python, work):
    python(f"{SETUP}\nforever({work})\nfor _ in range(200): {work}(); fork_and({work})")


def test_a_child_finishes_what_another_thread_had_begun(python):
    python(f"""{SETUP}
for delay in range(1, 30, 4):
    shared = matrix_free()
    solve = lambda: unmix.recover(A[:, 0], shared, max_iter=2)
    threading.Thread(target=solve).start()
    time.sleep(delay / 1000)
    fork_and(solve)""")


@pytest.mark.parametrize("other", ["unmix.Unfolded(shared)", "shared.forward(A[0])"])
def test_threads_share_a_matrix_free_operator(python, other):
    python(f"""{SETUP}
for delay in range(10):
    shared = matrix_free()
    first = threading.Thread(target=lambda: (unmix.recover(A[:, 0], shared, max_iter=2), {other}))
    first.start(); time.sleep(delay / 1000); {other}; first.join()""")


@pytest.mark.parametrize(
    "work", ["detect", "factorise", "call_back", "transform", "train", "sweep"]
)
def test_a_daemon_thread_does_not_spoil_the_exit(work):
    program = f"{SETUP}\nforever({work})\ntime.sleep(0.3)\nraise SystemExit(7)"
    done = subprocess.run(
        [sys.executable, "-Wignore", "-c", program], capture_output=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (7, b"")


def fail(*arguments, **options):
    raise KeyError("mine")


def fail_on_the_third(function):
    calls = iter([function, function])
    return lambda given: next(calls, fail)(given)


class FailingBackend:
    __ua_domain__ = "numpy.scipy.fft"
    __ua_function__ = staticmethod(fail)


def failing_transform():
    with scipy.fft.set_backend(FailingBackend, only=True):
        unmix.DCT(np.ones(300)).forward(np.ones(300))


MATRIX = np.random.default_rng(0).normal(size=(5, 8))
FAILING = {
    "product": lambda: unmix.recover(
        np.ones(5),
        scipy.sparse.linalg.LinearOperator(
            (5, 8), MATRIX.dot, MATRIX.T.dot, fail_on_the_third(MATRIX.dot), float
        ),
    ),
    "probe": lambda: unmix.Unfolded(scipy.sparse.linalg.LinearOperator((5, 8), fail, dtype=float)),
    "denoiser": lambda: unmix.recover(np.ones(5), MATRIX, prior=fail),
    "score": lambda: unmix.FastICA(fun=fail).fit(MATRIX.T),
    "transform": failing_transform,
}


@pytest.mark.parametrize("call", FAILING.values(), ids=FAILING)
def test_the_arrays_in_a_traceback_own_their_memory(call):
    with pytest.raises(KeyError, match="mine") as failure:
        call()
    for frame, _ in traceback.walk_tb(failure.tb):
        for value in frame.f_locals.values():
            if isinstance(value, np.ndarray):
                while isinstance(value.base, np.ndarray):
                    value = value.base
                assert value.flags.owndata or value.base is not None
    assert "mine" in str(
        traceback.TracebackException.from_exception(failure.value, capture_locals=True)
    )


MASK = np.arange(8).reshape(2, 4) % 3 > 0


@pytest.mark.parametrize(
    "make",
    [
        lambda A: unmix.Operator(A),
        lambda A: unmix.Operator((A + 1j * A[::-1]).astype(np.complex64)),
        lambda A: unmix.Operator(scipy.sparse.csr_array(A)),
        lambda A: unmix.Operator(scipy.sparse.linalg.aslinearoperator(A.copy())),
        lambda A: unmix.Fourier(MASK, coils=A[:3].reshape(3, 2, 4), centred=True),
        lambda A: unmix.Operator(unmix.DCT(MASK)),
        lambda A: unmix.Hadamard(MASK.ravel()),
    ],
)
def test_an_operator_pickles_as_it_was_made(make):
    given = MATRIX.copy()
    original = make(given)
    given[:] = 0
    y = original.forward(np.eye(8)[2])
    expected = unmix.recover(y, original, lam=0.01, basis="dct").x
    copy = pickle.loads(pickle.dumps(original))
    assert type(copy) is type(original)
    np.testing.assert_array_equal(copy.adjoint(y), original.adjoint(y))
    np.testing.assert_array_equal(unmix.recover(y, copy, lam=0.01, basis="dct").x, expected)
