"""What `recover` promises when it is told nothing."""

import numpy as np
import PIL.Image
import pytest

import unmix
from problems import (
    draw_problem,
    load_digits,
    measure_digits,
    median_nmse_db,
    nmse_db,
    psnr_db,
    variable_density_mask,
)


def test_the_standard_problem(isa):
    problem = draw_problem(count=200)
    result = problem.recover()
    assert nmse_db(result.x, problem.x) < -45
    assert np.median(result.noise) == pytest.approx(problem.noise, rel=0.1)
    assert np.mean([prior.density for prior in result.prior]) == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize(
    ("kind", "margin_db"),
    [("gaussian", 1), ("complex", 1), ("fourier", 1), ("binary", 1.5), (100, 2), ("uneven", 2)],
)
def test_near_the_limit_with_true_error_bars(kind, margin_db):
    problem = draw_problem(kind)
    result = problem.recover()
    assert nmse_db(result.x, problem.x) < problem.limit_db() + margin_db
    assert result.var.mean() == pytest.approx(np.mean(abs(result.x - problem.x) ** 2), rel=0.3)


@pytest.mark.parametrize("size", [(300, 100), (130, 130)])
def test_tall_and_square_matrices(size):
    problem = draw_problem(size=size)
    assert nmse_db(problem.recover().x, problem.x) < problem.limit_db() + 1


def test_a_quarter_of_the_elements_non_zero():
    problem = draw_problem(density=0.25, count=50)
    assert median_nmse_db(problem.recover().x, problem.x) < -35


@pytest.mark.parametrize("method", ["vamp", "amp", "ep"])
@pytest.mark.parametrize("kind", ["gaussian", "complex"])
def test_each_method_of_message_passing(method, kind, isa):
    problem = draw_problem(kind, count=6, size=(90, 150))
    result = problem.recover(method=method)
    assert set(result.method) == {method}
    assert nmse_db(result.x, problem.x) < problem.limit_db() + 2


@pytest.mark.filterwarnings("ignore::unmix.StatusWarning")
def test_pooling_helps_short_signals():
    problem = draw_problem(size=(16, 32), count=1000, snr_db=20)
    pooled = problem.recover(pooled=True)
    assert nmse_db(pooled.x, problem.x) < nmse_db(problem.recover().x, problem.x) - 0.5
    assert np.mean(pooled.status != 0) < 0.005
    assert pooled.prior.density == pytest.approx(0.1, rel=0.2)
    assert pooled.noise[0] == pytest.approx(problem.noise, rel=0.3)


def test_a_large_gaussian_matrix_needs_no_factorisation():
    problem = draw_problem(size=(143, 311), count=20)
    assert set(problem.recover().method) == {"amp"}


def test_a_warm_start_saves_iterations():
    problem = draw_problem(count=20)
    cold = problem.recover()
    warm = problem.recover(x0=cold.x)
    assert warm.iterations.mean() < 0.7 * cold.iterations.mean()
    assert nmse_db(warm.x, problem.x) < -44.5


@pytest.mark.parametrize("kind", ["binary", "uneven", 100])
def test_amp_on_the_wrong_matrix_says_so_and_does_no_harm(kind):
    problem = draw_problem(kind, count=10)
    with pytest.warns(unmix.StatusWarning, match="10 of 10"):
        result = problem.recover(method="amp")
    assert nmse_db(result.x, problem.x) <= 0.01


@pytest.mark.parametrize("method", ["amp", "vamp"])
@pytest.mark.parametrize(
    ("rate", "snr_db", "likelihood"), [(0.25, 20, None), (0.5, 30, None), (0.5, 20, "one-bit")]
)
def test_state_evolution_predicts_the_error(method, rate, snr_db, likelihood):
    problem = draw_problem(size=(int(4000 * rate), 4000), count=12, snr_db=snr_db, density=0.05)
    if likelihood:
        problem.y = np.sign(problem.y)
    shared = {"prior": unmix.BernoulliGaussian(0.05), "method": method, "likelihood": likelihood}
    predicted = unmix.state_evolution(rate, snr_db=snr_db, **shared)[-1]
    assert nmse_db(problem.recover(noise=problem.noise, **shared).x, problem.x) == pytest.approx(
        predicted, abs=0.5
    )


def test_mnist(real_data):
    problem = measure_digits(load_digits(real_data)[:300])
    assert np.mean((problem.recover().x - problem.x) ** 2) < 1.5e-4


def test_nmr_predicts_increments_that_were_left_out(real_data):
    with np.load(real_data / "sparse/nus_hsqc.npz") as stored:
        spectra = np.fft.fft(stored["fid"][:, 0] @ [1, 1j]).T
        a = np.exp(2j * np.pi * np.outer(stored["nuslist"], np.arange(512)) / 512)
    y = spectra[np.argsort(np.linalg.norm(spectra, axis=1))[-40:]]
    assert nmse_db(unmix.recover(y[:, :48], a[:48]).x @ a[48:].T, y[:, 48:]) < -23


def test_an_image_from_fourier_samples(real_data):
    with PIL.Image.open(real_data / "separation/camera.png") as file:
        image = np.asarray(file) / 255
    mask = variable_density_mask(512)
    y = np.fft.fft2(image, norm="ortho")[mask].astype(np.complex64)
    result = unmix.recover(y, unmix.Fourier(mask), basis=unmix.Wavelet("db4"))
    assert result.method == "fista"
    assert psnr_db(result.x, image) > psnr_db(unmix.Fourier(mask).adjoint(y), image) + 1.5
