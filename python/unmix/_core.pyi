import enum
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def set_instruction_set(name: str, /) -> None: ...

class Constellation:
    def __init__(self, points: Sequence[complex], /) -> None: ...
    @staticmethod
    def named(name: str, /) -> Constellation: ...
    @property
    def points(self) -> list[complex]: ...

class DetectMethod(enum.Enum):
    auto = 0

class Demap(enum.Enum):
    app = 0

class EpVariant(enum.Enum):
    calibrated = 0

class Device(enum.Enum):
    cpu = 0

class DetectOptions:
    def __init__(
        self,
        method: DetectMethod,
        demap: Demap,
        variant: EpVariant,
        iterations: int | None,
        damping: float | None,
        paths: int | None,
        device: Device,
        effort: int | None,
        llr_step: float | None,
    ) -> None: ...

def detect_block(
    y: object,
    y_pilots: object,
    pilots: object,
    noise: object,
    modulation: Sequence[Constellation],
    options: DetectOptions,
    threads: int,
    progress: object,
) -> dict[str, Any]: ...

class Ldpc:
    max_llr: float
    k: int
    n: int
    length: int
    bits_per_symbol: int
    base_graph: int
    lifting_size: int
    state_size: int
    def __init__(
        self, k: int, n: int, bits_per_symbol: int, base_graph: int | None, versions: Sequence[int]
    ) -> None: ...
    def encode(
        self,
        bits: NDArray[np.uint8],
        codewords: NDArray[np.uint8],
        threads: int,
        progress: Callable[[int, int], object] | None,
    ) -> None: ...
    def decode(
        self,
        llr: NDArray[Any],
        item_size: int,
        arrays: tuple[NDArray[Any] | None, ...],
        iterations: int,
        stop_early: bool,
        llr_step: float | None,
        threads: int,
        progress: Callable[[int, int], object] | None,
    ) -> int: ...

class Detector:
    def __init__(self, modulation: Sequence[Constellation], options: DetectOptions, /) -> None: ...
    def run(
        self,
        inputs: tuple[Any, ...],
        wanted: int,
        result: object,
        supply: Callable[..., object] | None,
        threads: int,
        progress: Callable[[int, int], object] | None,
    ) -> int: ...

class Mixture:
    def __init__(
        self,
        components: int,
        weights: object,
        means: object,
        variances: object,
        bounds: tuple[float, float],
        learn: bool,
        /,
    ) -> None: ...
    def parameters(
        self,
    ) -> tuple[int, NDArray[Any], NDArray[Any], NDArray[Any], tuple[float, float]]: ...

class Laplace:
    def __init__(self, scale: float, bounds: tuple[float, float], /) -> None: ...

class SoftThreshold:
    def __init__(self, alpha: float, /) -> None: ...

class Denoiser:
    def __init__(self, function: Callable[..., object], /) -> None: ...

class Quantiser:
    def __init__(self, thresholds: Sequence[float], /) -> None: ...

class Transform(enum.Enum):
    fourier = 0
    dct = 1
    hadamard = 2

class Draft:
    path: Path
    def __init__(self, target: Path, /) -> None: ...
    def commit(self) -> None: ...
    def close(self) -> None: ...

class Operator:
    rows: int
    columns: int
    is_complex: bool
    def entries(self) -> NDArray[np.float64]: ...
    @staticmethod
    def dense(matrix: NDArray[Any], /) -> Operator: ...
    @staticmethod
    def sparse(columns: int, starts: object, column_of: object, values: object, /) -> Operator: ...
    @staticmethod
    def matrix_free(
        rows: int, columns: int, is_complex: bool, forward: object, adjoint: object, /
    ) -> Operator: ...
    @staticmethod
    def sampling(
        kind: Transform,
        shape: Sequence[int],
        mask: object,
        centred: bool,
        coils: object,
        function: object,
    ) -> Operator: ...
    def in_basis(
        self, taps: Sequence[float], levels: int, shape: Sequence[int], function: object, /
    ) -> Operator: ...
    def apply(self, vectors: NDArray[Any], adjoint: bool, /) -> NDArray[Any]: ...

class RecoverMethod(enum.Enum):
    auto = 0

class RecoverOptions:
    def __init__(
        self,
        method: RecoverMethod,
        prior: object,
        quantiser: Quantiser | None,
        pooled: bool,
        lam: float | None,
        textbook: bool,
        damping: float | None,
        max_iter: int | None,
        tol: float | None,
        joint: bool,
        bounds: tuple[float, float],
    ) -> None: ...

class Solver(enum.Enum):
    vamp = 0

class PriorForm(enum.Enum):
    given = 0

class Recovery32:
    def fill(
        self,
        y: object,
        noise: object,
        x0: object,
        a: Operator,
        options: RecoverOptions,
        threads: int,
        progress: object,
    ) -> int: ...
    def field(self, name: str, /) -> NDArray[Any]: ...
    def priors(self) -> list[Mixture]: ...
    def attempts(self) -> list[list[tuple[Solver, PriorForm, int, int, float]]]: ...

Recovery64 = Recovery32

def state_evolution(
    rate: float,
    prior: object,
    snr_db: float,
    complex: bool,
    quantiser: Quantiser | None,
    singular_values: Sequence[float],
    method: RecoverMethod,
    iterations: int,
) -> list[float]: ...
def fit_prior(
    examples: NDArray[Any],
    gaussians: int | None,
    per_element: bool | None,
    threads: int,
    progress: Callable[[int, int], object] | None,
    /,
) -> Mixture: ...

class NetworkKind(enum.Enum):
    lista = 0

class NetworkOptions:
    kind: NetworkKind
    layers: int
    two_step: bool
    omega: float
    psi: float
    def __init__(
        self,
        kind: NetworkKind,
        layers: int,
        tied: bool,
        two_step: bool,
        omega: float,
        psi: float,
        ridge: float | None,
        seed: int,
    ) -> None: ...

class TrainingOptions:
    def __init__(
        self,
        layerwise: bool,
        steps: int,
        batch_size: int,
        learning_rate: float,
        trains_matrices: bool,
        checkpoint: object,
        /,
    ) -> None: ...

class Unfolded:
    rows: int
    columns: int
    is_complex: bool
    options: NetworkOptions
    def __init__(self, a: Operator, options: NetworkOptions, /) -> None: ...
    def fit(
        self,
        prior: object,
        examples: object,
        snr_db: float | None,
        noise: float | None,
        options: TrainingOptions,
        threads: int,
        progress: object,
    ) -> None: ...
    def predict(
        self, y: object, single: bool, x: object, status: object, threads: int, progress: object
    ) -> int: ...
    def save(self, path: object, /) -> None: ...
    @staticmethod
    def load(path: object, /) -> Unfolded: ...
    def history(self) -> NDArray[np.float64]: ...

class IcaAlgorithm(enum.Enum):
    auto = 0

class Contrast(enum.Enum):
    logcosh = 0

def separate(
    data: object,
    components: int | None,
    algorithm: IcaAlgorithm,
    contrast: Contrast,
    alpha: float,
    score: object,
    whiten: bool,
    adaptive: bool,
    differences: bool,
    streams: bool,
    max_iter: int,
    tol: float | None,
    start: object,
    keeps_order: bool,
    restarts: int,
    seed: int,
    variance_share: float | None,
    channel_types: list[int],
    robust: bool | None,
    threads: int,
    progress: object,
) -> dict[str, Any]: ...
def separate_convolutive(
    data: object,
    components: int | None,
    frame: int | None,
    iterations: int,
    threads: int,
    progress: object,
) -> tuple[NDArray[np.float64], NDArray[np.float64], bool]: ...
def apply_filters(filters: object, data: object, threads: int, /) -> NDArray[np.float64]: ...
def performance_index(gains: object, /) -> float: ...
def signal_to_interference(gains: object, /) -> NDArray[np.float64]: ...

class CovarianceType(enum.Enum):
    full = 0

class WeightPrior(enum.Enum):
    dirichlet_process = 0

class AscentOptions:
    def __init__(self, max_iter: int, tol: float, starts: int, elbo_before: float, /) -> None: ...

def cluster(
    data: object,
    weights: object,
    components: int | None,
    type: CovarianceType,
    weight_prior: WeightPrior,
    scalars: tuple[float | None, ...],
    mean: object,
    covariance: object,
    regularisation: float,
    moves: bool,
    ascent: AscentOptions,
    start: object,
    seed: int,
    threads: int,
    progress: object,
) -> dict[str, Any]: ...
def apply_clusters(
    type: CovarianceType, fields: dict[str, Any], data: object, density: bool, threads: int, /
) -> NDArray[np.float64]: ...
def regress(
    x: object,
    y: object,
    weights: object,
    sparse: bool,
    intercept: bool,
    noise_prior: tuple[float, float],
    coefficient_prior: tuple[float, float],
    start: tuple[float | None, float | None],
    ascent: AscentOptions,
    threads: int,
    progress: object,
) -> dict[str, Any]: ...
def channel_level(channels: object) -> float: ...
def simulate_link(
    antennas: int,
    streams: int,
    modulation: Constellation,
    snr_db: float,
    correlation: tuple[float, float],
    channels: object,
    level: float,
    coding: tuple[Ldpc, int, int, int] | None,
    methods: Sequence[DetectOptions],
    key: tuple[int, int, int],
    trials: int,
    progress: Callable[[int, int], object],
) -> NDArray[np.float64]: ...
def simulate_sensing(
    rows: int,
    columns: int,
    density: float,
    snr_db: float,
    is_complex: bool,
    success_db: float,
    methods: Sequence[RecoverMethod],
    key: tuple[int, int, int],
    trials: int,
    progress: Callable[[int, int], object],
    /,
) -> NDArray[np.float64]: ...
