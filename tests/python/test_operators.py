import numpy as np
import pylops
import pytest
import pywt
import scipy.fft
import scipy.linalg
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import unmix
from links import complex_normal
from problems import draw_problem, nmse_db


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_ready_made_operators_and_their_adjoints(random):
    x, coils, mask = (
        complex_normal(random, 5, 6),
        complex_normal(random, 3, 5, 6),
        random.random((5, 6)) < 0.6,
    )
    square, square_mask = random.random((4, 8)), random.random((4, 8)) < 0.6
    centred = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(x), norm="ortho"))
    cases = [
        (unmix.Fourier(mask), x, np.fft.fft2(x, norm="ortho")[mask]),
        (unmix.Fourier(mask, centred=True), x, centred[mask]),
        (unmix.Fourier(mask, coils=coils), x, np.fft.fft2(coils * x, norm="ortho")[:, mask]),
        (unmix.DCT(mask), x.real, scipy.fft.dctn(x.real, norm="ortho")[mask]),
        (
            unmix.Hadamard(square_mask),
            square,
            (scipy.linalg.hadamard(32) @ square.ravel() / 32**0.5)[square_mask.ravel()],
        ),
    ]
    for operator, signal, y in cases:
        np.testing.assert_allclose(operator.forward(signal), y.ravel(), atol=1e-12)
        assert np.vdot(operator.adjoint(y), signal) == pytest.approx(np.vdot(y, y))


def shrink_in(basis, signal):
    identity = scipy.sparse.eye_array(signal.size)
    return unmix.recover(
        signal.ravel(),
        identity,
        basis=basis,
        method="ista",
        lam=0.3,
        variant="textbook",
        max_iter=1,
        tol=0,
    )


@pytest.mark.parametrize("shape", [(256,), (32, 48)])
@pytest.mark.parametrize("name", ["haar", "db3"])
def test_a_wavelet_basis_is_pywavelets_up_to_a_shift(name, shape, random, isa):
    signal = random.standard_normal(shape)
    shift = (len(pywt.Wavelet(name).rec_lo) // 2 - 1) * 3  # Over two levels
    axes = tuple(range(len(shape)))
    flat, *layout = pywt.ravel_coeffs(
        pywt.wavedecn(np.roll(signal, -shift, axes), name, "periodization", 2)
    )
    shrunk = pywt.waverecn(
        pywt.unravel_coeffs(pywt.threshold(flat, 0.3), *layout), name, "periodization"
    )
    np.testing.assert_allclose(
        shrink_in(unmix.Wavelet(name, 2, shape), signal).x, np.roll(shrunk, shift, axes), atol=1e-10
    )


@pytest.mark.parametrize("shape", [(1,), (77,), (13, 21), (1, 9), (9, 1)])
def test_a_wavelet_basis_of_any_size_is_orthonormal(shape, random):
    signal = complex_normal(random, *shape) * 1e6
    np.testing.assert_allclose(
        shrink_in(unmix.Wavelet("sym8", shape=shape), signal).x, signal, atol=3
    )


@pytest.mark.parametrize(
    "wrap",
    [scipy.sparse.csc_array, aslinearoperator, lambda a: pylops.MatrixMult(a, dtype=a.dtype)],
)
@pytest.mark.parametrize("kind", ["gaussian", "complex"])
@pytest.mark.parametrize("method", ["auto", "fista"])
def test_every_form_of_a_matrix_gives_its_answer(wrap, kind, method):
    problem = draw_problem(kind, size=(60, 100), count=3)
    y = problem.y * (1 + 1j)
    expected = unmix.recover(y, problem.a, method=method, tol=1e-6).x
    np.testing.assert_allclose(
        unmix.recover(y, wrap(problem.a), method=method, tol=1e-6).x, expected, atol=1e-3
    )


def test_a_large_sparse_matrix_uses_conjugate_gradients(random):
    a = scipy.sparse.random_array(
        (3000, 6000), density=0.005, rng=random, data_sampler=random.standard_normal
    )
    x = random.standard_normal((3, 6000)) * (random.random((3, 6000)) < 0.1)
    result = unmix.recover(x @ a.T + random.normal(0, 0.017, (3, 3000)), a)
    assert set(result.method) == {"vamp-cg"}
    assert nmse_db(result.x, x) < -43


@pytest.mark.parametrize("sampled", [unmix.Fourier, unmix.DCT, unmix.Hadamard])
def test_recovery_from_samples_of_a_transform(sampled, random):
    operator = sampled(random.random((32, 64)) < 0.4)
    x = random.standard_normal((2, 32, 64)) * (random.random((2, 32, 64)) < 0.08)
    assert nmse_db(unmix.recover(operator.forward(x), operator).x, x) < -100


def test_a_signal_that_is_sparse_in_the_dct():
    problem = draw_problem(count=10)
    a = scipy.fft.idct(problem.a, norm="ortho")
    assert (
        nmse_db(unmix.recover(problem.y, a, basis="dct").x, scipy.fft.idct(problem.x, norm="ortho"))
        < -44
    )


@pytest.mark.parametrize("entries", ["gaussian", "complex"])
@pytest.mark.parametrize("vectors", ["gaussian", "complex"])
@pytest.mark.parametrize("wrap", [np.asarray, scipy.sparse.csr_array])
def test_products_are_numpys(entries, vectors, wrap, isa):
    a = draw_problem(entries, count=1, size=(37, 71)).a
    other = draw_problem(vectors, count=3, size=(37, 71))
    operator = unmix.Operator(wrap(a))
    np.testing.assert_allclose(operator.forward(other.x), other.x @ a.T, atol=1e-12)
    np.testing.assert_allclose(operator.adjoint(other.y), other.y @ a.conj(), atol=1e-12)


@pytest.mark.parametrize(("adjoint", "message"), [(None, "needs an"), (lambda y: 2 * y, "not the")])
def test_a_wrong_adjoint_is_refused(adjoint, message):
    with pytest.raises(ValueError, match=f"{message} adjoint"):
        unmix.Operator(LinearOperator((3, 3), lambda x: x, adjoint))


@pytest.mark.parametrize("dtype", [float, complex])
def test_an_operator_that_is_linear_over_the_reals_only(dtype, random):
    rows = np.sort(random.choice(101, 60, replace=False))
    a = pylops.Restriction(101, rows, dtype=complex) @ pylops.signalprocessing.FFT(200, real=True)
    a.dtype = np.dtype(dtype)
    x = random.standard_normal((20, 200)) * (random.random((20, 200)) < 0.05)
    y = np.array([a @ each for each in x])
    np.testing.assert_allclose(unmix.Operator(a).forward(x), y, atol=1e-12)
    result = unmix.recover(y + 0.01 * complex_normal(random, 20, 60), a)
    assert result.x.dtype == float
    assert nmse_db(result.x, x) < -36
    assert np.mean(result.noise) == pytest.approx(1e-4, rel=0.2)
    assert unmix.recover(y[0], a, noise=1e-4).noise == pytest.approx(1e-4)


def test_a_conjugating_operator_is_refused():
    with pytest.raises(ValueError, match="linear over the reals only"):
        unmix.Operator(pylops.Conj(8))


def test_functions_that_were_written_for_one_vector(random):
    kept = random.random(128) < 0.5
    a = LinearOperator(
        (128, 128),
        lambda x: scipy.fft.dct(x, norm="ortho") * kept.reshape(x.shape),
        lambda y: scipy.fft.idct(y * kept.reshape(y.shape), norm="ortho"),
        dtype=float,
    )
    x = random.standard_normal(128) * (random.random(128) < 0.06)
    y = a @ x + 0.003 * random.standard_normal(128) * kept  # The zero rows must not hide the noise
    result = unmix.recover(y, a)
    assert nmse_db(result.x, x) < -40
    assert result.noise == pytest.approx(9e-6, rel=0.5)
