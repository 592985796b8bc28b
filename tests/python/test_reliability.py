"""What every solver owes its caller, whatever it is given."""

import concurrent.futures
import contextlib
import functools
import os
import signal
import threading
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unmix

MATRIX = np.random.default_rng(0).normal(size=(6, 9))
SPARSE = {"prior": unmix.BernoulliGaussian(0.2), "snr_db": 30, "steps": 5}


def detect(method, data, **run):
    h = data[:, :4].reshape(-1, 2, 2)
    return unmix.detect(data[:, 4:], h, 0.1, "16qam", method=method, **run).llr


def detect_block(data, **run):
    blocks = np.stack([data[:, :3], data[:, 3:]])
    return unmix.detect_block(blocks[:, 2:], blocks[:, :2], np.eye(2), "qpsk", **run).llr


def decode(data, **run):
    llr = np.tile(data, 8)
    return unmix.LDPC(16, 48).decode(llr, **run).extrinsic


def recover(method, data, **run):
    return unmix.recover(data, MATRIX.astype(data.dtype), method=method, **run).x


def recover_through(method, data, **run):
    return unmix.recover(np.ones(6, data.dtype), data[:40].T, method=method, **run).x


def recover_jointly(method, data, **run):
    groups = data[: len(data) // 2 * 2].reshape(-1, 2, 6)
    return unmix.recover(groups, MATRIX.astype(data.dtype), method=method, joint=True, **run).x


@functools.cache
def network(kind):
    return unmix.Unfolded(MATRIX, kind=kind, layers=3).fit(**SPARSE)


def predict(kind, data, **run):
    return network(kind).predict(data, **run)


def train(data, **run):
    net = unmix.Unfolded(MATRIX[:4, :6], layers=2).fit(x=data, snr_db=30, steps=5, **run)
    return net.predict(MATRIX[:4, 0])


def separate(data, **run):
    return unmix.FastICA(**run).fit(data).components_


def separate_room(data, **run):
    return unmix.ConvolutiveICA(frame=64, n_iter=3, **run).fit_transform(
        np.tile(data[:, :2], (9, 1))
    )


def cluster(data, **run):
    return unmix.BayesianGaussianMixture(**run).fit(data).means_


def regress(model, data, **run):
    return model(**run).fit(data[:, 1:], data[:, 0]).coef_


def each(function, *variants):
    return {
        f"{function.__name__}-{getattr(variant, '__name__', variant)}": functools.partial(
            function, variant
        )
        for variant in variants
    }


SOLVERS = {
    **each(detect, "auto", "ep", "kbest", "amp", "lmmse", "zf", "ml"),
    **each(recover, "auto", "vamp", "amp", "ep", "sbl", "ista", "fista", "twist"),
    **each(recover_through, "auto", "amp", "ep", "sbl", "fista"),
    **each(recover_jointly, "auto", "ep", "sbl"),
    **each(predict, "lista", "lamp", "tista", "vamp"),
    **each(regress, unmix.ARDRegression, unmix.BayesianRidge),
    **{
        function.__name__: function
        for function in (detect_block, decode, train, separate, separate_room, cluster)
    },
}
every_solver = pytest.mark.parametrize("solve", SOLVERS.values(), ids=SOLVERS)
pytestmark = pytest.mark.filterwarnings(
    "ignore::unmix.StatusWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)


def ordinary(rows=300, seed=0):
    random = np.random.default_rng(seed)
    data = random.laplace(size=(rows, 6)) @ random.normal(size=(6, 6))
    return data + 9 * random.integers(2, size=(rows, 1))


def spoiled(value):
    data = ordinary()
    data[7, 2] = value
    return data


ODD = {
    "empty": ordinary(0),
    "one row": ordinary(1),
    "two rows": ordinary(2),
    "zero": np.zeros((50, 6)),
    "constant": np.full((50, 6), 3.0),
    "rank one": np.outer(ordinary(50)[:, 0], np.arange(1, 7)),
    "nan": spoiled(np.nan),
    "infinity": spoiled(np.inf),
    "outlier": spoiled(1e30).astype(np.float32),
    "huge": ordinary() * 1e300,
    "huge single": (ordinary() * 1e36).astype(np.float32),
    "tiny": ordinary() * 1e-310,
    "tiny single": (ordinary() * 1e-40).astype(np.float32),
}


@every_solver
def test_odd_input_gives_a_finite_result_or_a_reason(solve):
    for name, data in ODD.items():
        try:
            result = solve(data)
        except ValueError as error:
            assert len(str(error).split()) > 3, name  # noqa: PT017
        else:
            assert np.isfinite(result).all(), name


@every_solver
@settings(max_examples=5)
@given(seed=st.integers(0, 1000), rows=st.integers(30, 700))
def test_threads_change_no_bit(solve, seed, rows):
    data = ordinary(rows, seed)
    np.testing.assert_array_equal(solve(data, threads=1), solve(data, threads=2))


@every_solver
def test_instruction_sets_agree(solve, isa):
    found = solve(ordinary())
    unmix.set_instruction_set("baseline")
    expected = solve(ordinary())
    # An iteration that stops on a tolerance may stop a step apart.
    assert np.median(abs(found - expected)) <= 1e-4 * abs(expected).mean()


def test_calls_from_many_threads_at_once():
    data = ordinary()
    expected = {name: solve(data) for name, solve in SOLVERS.items()}
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        calls = [(name, pool.submit(SOLVERS[name], data)) for name in SOLVERS for _ in range(4)]
    for name, call in calls:
        np.testing.assert_array_equal(call.result(), expected[name], name)


def test_use_after_fork():
    data = ordinary(3000)
    expected = [solve(data) for solve in SOLVERS.values()]
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(100)
        with contextlib.suppress(BaseException):
            found = [solve(data) for solve in SOLVERS.values()]
            os._exit(0 if all(map(np.array_equal, found, expected)) else 1)
        os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@every_solver
def test_an_exception_from_progress_arrives_and_the_next_call_works(solve):
    def fail(done, total):
        raise KeyError("mine")

    expected = solve(ordinary())
    with pytest.raises(KeyError, match="mine"):
        solve(ordinary(), progress=fail)
    np.testing.assert_array_equal(solve(ordinary()), expected)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


ENDLESS = {
    "detect": lambda: unmix.detect(noise(10**5, 6), noise(6, 6), 1.0, "16qam", method="ml"),
    "decode": lambda: unmix.LDPC(99, 200).decode(noise(9, 200), 10**9, stop_early=False),
    "recover": lambda: unmix.recover(
        noise(9, 200), noise(200, 400), method="ista", lam=1e-9, tol=0, max_iter=10**9
    ),
    "train": lambda: unmix.Unfolded(noise(200, 400)).fit(**SPARSE | {"steps": 10**6}),
    "separate": lambda: unmix.FastICA(algorithm="parallel", tol=0, max_iter=10**9).fit(
        noise(10**4, 20)
    ),
    "room": lambda: unmix.ConvolutiveICA(n_iter=10**9).fit(noise(10**4, 2)),
    "cluster": lambda: unmix.BayesianGaussianMixture(tol=0, max_iter=10**9).fit(noise(10**4, 9)),
    "regress": lambda: unmix.BayesianRidge(tol=0, max_iter=10**9).fit(noise(99, 9), noise(99)),
    "simulate": lambda: unmix.simulate(unmix.DetectionSweep((4, 4), "qpsk", 90), trials=10**12),
}


@pytest.mark.parametrize("work", ENDLESS.values(), ids=ENDLESS)
def test_ctrl_c_ends_endless_work(work):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize(
    "call",
    [
        "unmix.detect(many(10**10, 4), np.eye(4), 0.1, 'qpsk')",
        "unmix.detect_block(many(10**9, 2), np.eye(2), np.eye(2), 'qpsk')",
        "unmix.recover(many(10**9, 4), np.eye(4))",
        "unmix.recover(many(10**5), many(10**5, 10**5))",
        "unmix.Unfolded(np.eye(9)).fit(prior=unmix.Gaussian(), snr_db=9, batch_size=10**9)",
        "unmix.BayesianRidge().fit(many(10**6, 10**4), many(10**6))",
    ],
)
def test_a_request_too_big_for_memory(call, python):
    printed = python(f"""
import resource, numpy as np, unmix
def many(*shape):
    return np.broadcast_to(1.0, shape)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**31,) * 2)
try:
    {call}
except (MemoryError, ValueError) as error:
    print(error)
print(unmix.recover(np.ones(2), np.eye(2)).status)""")
    assert any(word in printed for word in ("allocate", "memory", "limit", "must be")), printed
    assert printed.endswith("0")
