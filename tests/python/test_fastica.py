import numpy as np
import pytest
import sklearn.decomposition
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import check_estimator

import unmix
from links import complex_normal
from mixtures import draw_sources, load_audio, load_eeg, load_images, mix

X, MIXING = mix(draw_sources(3001, 5))


def worst_sir_db(x, mixing, **options):
    return unmix.signal_to_interference(unmix.FastICA(**options).fit(x).components_, mixing).min()


def cube(u):
    return u**3, (3 * u**2).mean(axis=-1)


@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fun": "exp"},
        {"fun": "cube", "whiten": "arbitrary-variance"},
        {"fun": cube},
        {"fun_args": {"alpha": 1.5}, "n_components": 3},
    ],
)
def test_the_same_start_gives_scikit_learns_result(algorithm, options, isa):
    count = options.get("n_components", 5)
    shared = {
        "algorithm": algorithm,
        "w_init": np.random.default_rng(1).normal(size=(count, count)),
        "tol": 1e-11,
        "max_iter": 500,
    } | options
    ours, theirs = unmix.FastICA(**shared).fit(X), sklearn.decomposition.FastICA(**shared).fit(X)
    for name in ("components_", "mixing_", "mean_", "whitening_"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), atol=1e-4 * abs(getattr(theirs, name)).max()
        )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks():
    check_estimator(
        unmix.FastICA(), expected_failed_checks={"check_complex_data": "complex input is accepted"}
    )


@pytest.mark.parametrize("algorithm", ["auto", "picard"])
def test_it_stops_on_the_true_gradient(algorithm, isa):
    u = unmix.FastICA(algorithm=algorithm, tol=1e-7).fit_transform(X)
    g = np.tanh(u)
    signed = np.sign(np.mean(1 - g**2 - u * g, axis=0))[:, None] * (g.T @ u) / len(u)
    assert abs(signed - signed.T).max() / 2 < 2e-7
    np.testing.assert_allclose(u.T @ u / len(u), np.eye(5), atol=1e-9)


def test_seeds_and_units_give_the_same_sources_in_the_same_order():
    expected = unmix.FastICA().fit_transform(X)
    changed = X * [1e-9, 1, 1e9, 1, 1] + [0, 1e4, 0, 0, 0]
    np.testing.assert_allclose(
        unmix.FastICA(random_state=5).fit_transform(changed), expected, atol=5e-3
    )


def test_threads_strides_and_streaming_change_no_bit(tmp_path):
    x = mix(draw_sources(60_000, 7))[0].astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    expected = unmix.FastICA(threads=1).fit(x).components_
    for form in (x, np.asfortranarray(x), np.load(tmp_path / "x.npy", mmap_mode="r")):
        np.testing.assert_array_equal(unmix.FastICA().fit(form).components_, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_constant_and_duplicated_channels_survive_the_round_trip(dtype):
    x = np.column_stack([X, X[:, 0], np.full(len(X), 0.1), X[:, 1] - X[:, 2]]).astype(dtype)
    ica = unmix.FastICA().fit(x)
    assert ica.components_.shape == (5, 8)
    np.testing.assert_allclose(
        ica.inverse_transform(ica.transform(x)), x, atol=3000 * np.finfo(dtype).eps
    )


def test_no_false_convergence_on_two_uniform_sources():
    random = np.random.default_rng(0)
    assert (
        min(
            worst_sir_db(*mix(random.uniform(size=(1000, 2)), seed), random_state=seed)
            for seed in range(2000)
        )
        > 15
    )


def test_a_finished_fit_as_the_start_stays_as_it_is():
    x = mix(np.c_[draw_sources(4000, 2), np.random.default_rng(0).normal(size=(4000, 6))])[0]
    first = unmix.FastICA(tol=1e-7).fit(x)
    start = first.components_ @ np.linalg.pinv(first.whitening_)
    again = unmix.FastICA(w_init=start).fit(x)
    np.testing.assert_allclose(again.transform(x), first.transform(x), atol=1e-3)


def test_a_start_on_a_saddle():
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 40)] * 2), axis=-1).reshape(-1, 2)
    assert worst_sir_db(grid / grid.std(), np.eye(2), whiten=False, w_init=[[1, 1], [1, -1]]) > 60


@pytest.mark.parametrize(
    "options",
    [{}, {"fun": "exp"}, {"fun": "cube", "algorithm": "parallel"}, {"algorithm": "deflation"}],
)
def test_complex_sources(options, isa):
    random = np.random.default_rng(0)
    sources = np.exp(2j * np.pi * random.random((5000, 4)))
    sources[:, :2] *= random.exponential(size=(5000, 2)) / 2**0.5
    mixing = complex_normal(random, 4, 4)
    x = sources @ mixing.T + 1j
    ica = unmix.FastICA(**options).fit(x)
    assert unmix.signal_to_interference(ica.components_, mixing).min() > 20
    np.testing.assert_allclose(ica.inverse_transform(ica.transform(x)), x, atol=1e-9)
    np.testing.assert_allclose(ica.transform(x).std(axis=0), 1)


@pytest.mark.parametrize("fun", ["logcosh", "exp", "cube"])
@pytest.mark.parametrize("seed", range(3))
def test_complex_sources_that_converge_slowly(seed, fun):
    phases = np.exp(2j * np.pi * np.random.default_rng(1).random((50_000, 13)))
    assert worst_sir_db(*mix(draw_sources(50_000, 13, seed) * phases), fun=fun) > 20


@pytest.mark.parametrize("algorithm", ["auto", "parallel", "deflation", "picard"])
def test_complex_sources_that_are_not_circular(algorithm):
    random = np.random.default_rng(0)
    bpsk = random.choice([-1.0, 1], (10_000, 5))
    sources = np.c_[bpsk[:, :3], (bpsk[:, 3] + 1j * bpsk[:, 4]) / 2**0.5]
    mixing = complex_normal(random, 4, 4)
    assert worst_sir_db(sources @ mixing.T, mixing, algorithm=algorithm) > 28


def mean_interference(draw, **options):
    problems = [mix(draw(np.random.default_rng(seed), size=(5000, 4)), seed) for seed in range(20)]
    fits = [(unmix.FastICA(**options).fit(x), mixing) for x, mixing in problems]
    real = np.mean(
        [
            10 ** (-unmix.signal_to_interference(ica.components_, mixing) / 10)
            for ica, mixing in fits
        ]
    )
    return real, np.mean([ica.interference_ for ica, _ in fits])


@pytest.mark.parametrize(
    ("draw", "gain_db"), [(np.random.Generator.uniform, 5), (np.random.Generator.laplace, 1)]
)
def test_predicted_errors_and_adaptive_scores(draw, gain_db):
    real, predicted = mean_interference(draw)
    assert predicted == pytest.approx(real, rel=0.3)
    assert 10 * np.log10(real / mean_interference(draw, adaptive=True)[0]) > gain_db


def test_gaussian_sources_are_not_identifiable():
    sources = np.column_stack(
        [draw_sources(20_000, 2), np.random.default_rng(1).normal(size=(20_000, 4))]
    )
    ica = unmix.FastICA(restarts=4).fit(mix(sources)[0])
    assert ica.identifiable_.sum() == 2
    assert ica.stability_[ica.identifiable_].min() > 0.999 > ica.stability_.min()


@pytest.mark.parametrize("units", [np.repeat([1e-13, 1e-5], 12), np.geomspace(1e-6, 1e6, 24)])
def test_faint_channels_count_when_components_are_cut(units):
    random = np.random.default_rng(0)
    sources, mixing = draw_sources(6000, 4), random.normal(size=(24, 4))
    mixing[12:, 0] = 0
    x = (sources @ mixing.T + random.normal(0, 0.02, (6000, 24))) * units
    found = unmix.FastICA(4).fit_transform(x)
    assert abs(np.corrcoef(sources.T, found.T)[:4, 4:]).max(axis=1).min() > 0.99


@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_a_share_of_the_variance_keeps_what_pca_keeps(share):
    x = mix(draw_sources(5000, 12))[0]
    expected = sklearn.decomposition.PCA(share).fit(x).n_components_
    assert len(unmix.FastICA(share).fit(x).components_) == expected


@pytest.mark.parametrize("field", [1, 1 + 1j])
def test_rows_with_nan_are_left_out(field, isa):
    x = X * field
    gaps = np.r_[0, 5, 7, 900:1500, 3000]
    x[gaps], x[2000, 1] = np.nan, np.nan
    ica = unmix.FastICA().fit(x)
    expected = unmix.FastICA().fit(np.delete(x, [*gaps, 2000], axis=0))
    np.testing.assert_array_equal(ica.components_, expected.components_)
    assert np.flatnonzero(np.isnan(ica.transform(x)[:, 0])).tolist() == sorted([*gaps, 2000])


def test_differences_do_not_span_a_gap():
    x = X.cumsum(axis=0)
    x[1500], x[1501:] = np.nan, x[1501:] + 1e3
    ica = unmix.FastICA(differences=True, robust=False).fit(x)
    gains = (ica.components_ @ MIXING) ** 2
    assert np.all(gains.max(axis=1) > 0.99 * gains.sum(axis=1))


def test_the_measures():
    gains = [[0.1, -2], [1, 0]]
    assert unmix.performance_index(gains, np.eye(2)) == pytest.approx((0.01 / 4 + 0.01) / 4)
    assert unmix.signal_to_interference(gains, np.eye(2))[1] == pytest.approx(10 * np.log10(400))


def test_mistakes():
    with pytest.raises(ValueError, match="channels x samples"):
        unmix.FastICA().fit(X.T)
    with pytest.raises(ValueError, match="constant"):
        unmix.FastICA().fit(np.ones((9, 2)))
    with pytest.raises(ValueError, match="rows of channel 2; leave"):
        unmix.FastICA().fit(X * [1, 1, np.nan, 1, 1])
    with pytest.raises(ValueError, match="infinity, in row 0 of channel 1"):
        unmix.FastICA().fit(X * [1, np.inf, 1, 1, 1])
    with pytest.raises(ValueError, match="share of the variance"):
        unmix.FastICA(1.5).fit(X)
    with pytest.warns(ConvergenceWarning):
        unmix.FastICA(max_iter=1).fit(X)


def test_average_referenced_eeg(real_data):
    eeg = load_eeg(real_data).astype(np.float32)
    eeg -= eeg.mean(axis=1, keepdims=True)
    ica = unmix.FastICA().fit(eeg)
    sources = ica.transform(eeg)
    assert sources.shape[1] == 63
    assert abs(ica.inverse_transform(sources) - eeg).max() < 1e-4 * abs(eeg).max()


def test_the_foetal_heartbeat(real_data):
    sources = unmix.FastICA().fit_transform(
        np.loadtxt(real_data / "separation/foetal_ecg.dat")[:, 1:]
    )
    power = sources**2 - 1
    lags = np.arange(75, 215)
    echoes = np.array([np.mean(power[lag:] * power[:-lag], axis=0) for lag in lags]) / np.mean(
        power**2, axis=0
    )
    beats_a_minute = 60 * 250 / lags[echoes.argmax(axis=0)]
    assert np.any((abs(beats_a_minute - 134) < 4) & (echoes.max(axis=0) > 0.4))


def test_audio_and_images(real_data):
    audio, images = mix(load_audio(real_data)), mix(load_images(real_data))
    assert worst_sir_db(*audio) > 38
    assert worst_sir_db(*audio, adaptive=True) > 38
    assert worst_sir_db(*images) > 24
    assert worst_sir_db(*images, differences=True) > 40


@pytest.mark.parametrize("model", [unmix.FastICA, unmix.ConvolutiveICA])
def test_a_failed_fit_leaves_it_unfitted(model):
    estimator = model()
    with pytest.raises(ValueError, match="sample"):
        estimator.fit(np.ones((1, 2)))
    with pytest.raises(NotFittedError):
        estimator.transform(np.ones((9, 2)))
