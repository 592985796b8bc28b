import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import unmix
from problems import draw_problem, load_digits, measure_digits, nmse_db, single

KINDS = ["lista", "lamp", "tista", "vamp"]
SPARSE = {"prior": unmix.BernoulliGaussian(0.1), "snr_db": 40}
RELEASED = Path(__file__).parents[1] / "data/models"


@pytest.fixture(scope="module")
def small():
    return draw_problem(size=(30, 50), count=200)


def quickly_trained(problem, **options):
    return unmix.Unfolded(problem.a, layers=4, **options).fit(**SPARSE, steps=10)


@pytest.fixture(scope="module")
def standard():
    return draw_problem(count=3000)


def error_db(problem, **options):
    network = unmix.Unfolded(problem.a, **options).fit(**SPARSE)
    return nmse_db(network.predict(single(problem.y)), problem.x)


@pytest.mark.parametrize(
    ("kind", "layers", "target_db"),
    [("tista", 10, -42), ("vamp", 8, -44.7), ("lamp", 12, -38), ("lista", 12, -31)],
)
def test_the_standard_problem(standard, kind, layers, target_db):
    assert error_db(standard, kind=kind, layers=layers) < target_db


def test_two_steps_gain_a_decibel_for_tista(standard):
    assert error_db(standard, layers=8, two_step=True) < min(
        -41.8, error_db(standard, layers=8) - 1
    )


def test_unseen_digits(real_data):
    digits = load_digits(real_data)
    test = measure_digits(digits[:500])
    network = unmix.Unfolded(test.a, kind="vamp", layers=8).fit(
        x=digits[500:] / 255, noise=4e-4, steps=40
    )
    assert np.mean((network.predict(test.y) - test.x) ** 2) < 1.5e-4


def test_a_prior_fitted_to_digits_serves_recover(real_data):
    digits = load_digits(real_data)
    test = measure_digits(digits[:300])
    assert (
        np.mean((test.recover(prior=unmix.fit_prior(digits[500:] / 255)).x - test.x) ** 2) < 1.3e-4
    )


def test_fit_prior_finds_the_distribution():
    random = np.random.default_rng(0)
    prior = unmix.fit_prior(
        random.choice([0, 3, -1], (400, 50), p=[0.7, 0.2, 0.1]) * random.normal(1, 0.1, (400, 50))
    )
    np.testing.assert_allclose(
        [prior.weights, prior.means], [[0.7, 0.1, 0.2], [0, -1, 3]], atol=0.02
    )


def soft(r, threshold):
    return np.sign(r) * np.maximum(abs(r) - threshold, 0)


@pytest.mark.parametrize("kind", ["lista", "lamp", "tista"])
def test_the_saved_weights_and_the_equations_give_the_prediction(small, kind, tmp_path, isa):
    network = quickly_trained(small, kind=kind, two_step=(1.1, 0.9))
    network.save(tmp_path / "net")
    saved = safetensors.numpy.load_file(tmp_path / "net")
    a, b, (gain, unit, noise), (omega, psi) = (
        saved["A"],
        saved["B.0"],
        saved["units"][0],
        saved["mixing"][0],
    )
    y = small.y / (gain * unit)
    x = before = np.zeros_like(small.x)
    carried = 0
    for first, second, _ in np.exp(saved["scalars"].astype(float)):
        v = y - x @ a.T + carried
        energy = np.sum(v**2, axis=1, keepdims=True)
        if kind == "lista":
            out = soft(x + first * v @ b.T, second)
        elif kind == "lamp":
            out = first * soft(x + v @ b.T, second * np.sqrt(energy / 30))
            carried = first * np.count_nonzero(out, axis=1, keepdims=True) / 30 * v
        else:
            error = np.maximum((energy - 30 * noise) / 50, 1e-9)
            tau2 = (
                error * np.sum((np.eye(50) - first * b @ a) ** 2) + first**2 * noise * np.sum(b**2)
            ) / 50
            r, kept = x + first * v @ b.T, 10 / (10 + tau2)
            out = kept * r / (1 + 9 * np.sqrt(1 + 10 / tau2) * np.exp(-kept * r**2 / (2 * tau2)))
        before, x = x, (1 - omega) * before + (omega - psi) * x + psi * out
    np.testing.assert_allclose(network.predict(small.y), x * unit, atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("matrix", ["complex", 300])
def test_complex_and_ill_conditioned_problems_in_any_units(kind, matrix):
    problem = draw_problem(matrix, size=(60, 90), count=300)
    network = unmix.Unfolded(problem.a * 1e6, kind=kind, layers=8)
    network.fit(prior=unmix.BernoulliGaussian(0.1, 1e-18), snr_db=40, steps=40)
    assert nmse_db(network.predict(single(problem.y * 1e-3)) * 1e9, problem.x) < (
        -25 if matrix == "complex" else -10
    )


@pytest.mark.parametrize(
    "options", [{"kind": "lista", "tied": False}, {"kind": "vamp", "two_step": True}]
)
def test_threads_change_no_weight(small, options):
    networks = (
        unmix.Unfolded(small.a, layers=3, **options).fit(
            **SPARSE, steps=10, layerwise=True, threads=n
        )
        for n in (1, 2)
    )
    assert len({pickle.dumps(network) for network in networks}) == 1


def test_training_resumes_to_the_same_weights(small, tmp_path):
    def stop_late(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    def new(**options):
        return unmix.Unfolded(small.a, **({"kind": "lamp", "layers": 4} | options))

    options = SPARSE | {"steps": 10, "checkpoint": tmp_path / "checkpoint"}
    interrupted = new()
    with pytest.raises(KeyboardInterrupt):
        interrupted.fit(**options, progress=stop_late)
    with pytest.raises(ValueError, match="differs in its layers"):
        new(layers=5).fit(**options)
    reports = []
    resumed = new().fit(**options, progress=lambda done, total: reports.append(done / total))
    assert reports[0] >= 0.5
    expected = pickle.dumps(quickly_trained(small, kind="lamp"))
    assert pickle.dumps(resumed) == pickle.dumps(interrupted.fit(**SPARSE, steps=10)) == expected


def test_a_wild_learning_rate_is_rolled_back(small):
    network = unmix.Unfolded(small.a, layers=4).fit(**SPARSE, steps=10, learning_rate=100)
    assert nmse_db(network.predict(small.y), small.x) < -10


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_format_1_still_open(kind):
    with np.load(RELEASED / "v1_predictions.npz") as expected:
        network = unmix.Unfolded.load(RELEASED / f"v1_{kind}.safetensors")
        np.testing.assert_allclose(network.predict(expected["y"]), expected[kind], atol=1e-9)
        assert len(network.history) > 0


def test_bad_files_and_inputs(small, tmp_path):
    path = tmp_path / "net.safetensors"
    with pytest.raises(ValueError, match="not trained"):
        unmix.Unfolded(small.a).save(path)
    network = quickly_trained(small)
    network.save(path)
    intact = path.read_bytes()
    for damaged, message in (
        (intact[:-9], "truncated"),
        (intact.replace(b'"version":"1"', b'"version":"2"'), "version 2.*upgrade"),
        (b"not a model at all", "not a safetensors"),
    ):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=message):
            unmix.Unfolded.load(path)
    with pytest.raises(FileNotFoundError):
        network.save(tmp_path / "absent/net")
    with pytest.raises(ValueError, match=r"\(200, 50\).*30"):
        network.predict(small.x)
    y = small.y.copy()
    y[0, 0] = np.nan
    with pytest.warns(unmix.StatusWarning, match="1 of 200"):
        np.testing.assert_array_equal(network.predict(y)[1:], network.predict(small.y[1:]))


@pytest.mark.parametrize("seed", range(3))
def test_learned_vamp_does_not_blow_up_with_few_unknowns(small, seed):
    net = unmix.Unfolded(small.a, kind="vamp", random_state=seed).fit(x=small.x, snr_db=40)
    fresh = draw_problem(size=small.a.shape, count=20_000)
    assert nmse_db(net.predict(fresh.y), fresh.x) < -28


def test_the_commands(cli):
    problem = draw_problem(size=(100, 200), count=200)
    np.savez("problem.npz", A=problem.a, y=problem.y, x=problem.x)
    line = (
        "train problem.npz --examples problem.npz --snr-db 40 --kind vamp -o net.safetensors --json"
    )
    assert json.loads(cli(line))["validation_nmse_db"] < -40
    cli("recover problem.npz --model net.safetensors -o x.npy")
    assert nmse_db(np.load("x.npy"), problem.x) < -40
    assert sorted(path.name for path in Path().iterdir()) == [
        "net.safetensors",
        "problem.npz",
        "x.npy",
    ]
