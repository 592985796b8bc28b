"""The variational models without scikit-learn, which is slow to import."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import (
    Progress,
    as_array,
    as_choice,
    as_count,
    as_number,
    as_real_array,
    as_seed,
    thread_limit,
)


def _optional(name: str, value: object) -> float | None:
    return None if value is None else as_number(name, value)


def _flat(name: str, values: ArrayLike | None) -> NDArray[np.float64] | None:
    return None if values is None else np.ascontiguousarray(as_real_array(name, values), float)


def _weights(weights: ArrayLike | None, samples: int) -> NDArray[Any] | None:
    values = None if weights is None else as_real_array("sample_weight", weights)
    return np.broadcast_to(values, samples) if values is not None and values.ndim == 0 else values


def cluster(
    table: NDArray[Any],
    sample_weight: ArrayLike | None = None,
    *,
    n_components: int | None = None,
    covariance_type: str = "full",
    tol: float = 1e-3,
    reg_covar: float = 1e-6,
    max_iter: int = 1000,
    n_init: int = 1,
    weight_concentration_prior_type: str = "dirichlet_process",
    weight_concentration_prior: float | None = None,
    mean_precision_prior: float | None = None,
    mean_prior: ArrayLike | None = None,
    degrees_of_freedom_prior: float | None = None,
    covariance_prior: ArrayLike | None = None,
    moves: bool = True,
    start: dict[str, Any] | None = None,
    elbo_before: float = -np.inf,
    random_state: object = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """The fields of the core's fit of a mixture."""
    kind = as_choice("covariance_type", covariance_type, _core.CovarianceType)
    scalars = (
        _optional("weight_concentration_prior", weight_concentration_prior),
        _optional("mean_precision_prior", mean_precision_prior),
        _optional("degrees_of_freedom_prior", degrees_of_freedom_prior),
    )
    found = _core.cluster(
        table,
        _weights(sample_weight, len(table)),
        None if n_components is None else as_count("n_components", n_components),
        kind,
        as_choice(
            "weight_concentration_prior_type", weight_concentration_prior_type, _core.WeightPrior
        ),
        scalars,
        _flat("mean_prior", mean_prior),
        _flat("covariance_prior", covariance_prior),
        as_number("reg_covar", reg_covar),
        bool(moves),
        _core.AscentOptions(
            as_count("max_iter", max_iter, least=0),
            as_number("tol", tol),
            as_count("n_init", n_init),
            elbo_before,
        ),
        start,
        as_seed(random_state),
        thread_limit(threads, progress),
        progress,
    )
    count, size = len(found["weights"]), table.shape[1]
    shapes = {
        "full": (count, size, size),
        "tied": (size, size),
        "diag": (count, size),
        "spherical": (count,),
    }
    found["means"] = found["means"].reshape(count, size)
    found["covariances"] = found["covariances"].reshape(shapes[kind.name])
    found["type"] = kind.name
    found["n_clusters"] = int(np.sum(found["counts"] >= min(0.5, found["counts"].max())))
    found["groups"] = found["groups"].astype(np.intp)
    return found


def responsibilities(
    found: dict[str, Any], table: NDArray[Any], threads: int | None = None
) -> NDArray[np.float64]:
    """``[samples, components]``, under a fit of `cluster`."""
    kind = _core.CovarianceType[found["type"]]
    return _core.apply_clusters(kind, found, table, False, thread_limit(threads, None)).reshape(
        len(table), len(found["weights"])
    )


def group_responsibilities(
    shares: NDArray[np.float64], groups: NDArray[np.intp]
) -> NDArray[np.float64]:
    """``[samples, groups]``, from the `responsibilities` of their components."""
    return shares @ np.eye(groups.max() + 1)[groups]


def log_density(
    found: dict[str, Any], table: NDArray[Any], threads: int | None = None
) -> NDArray[np.float64]:
    """The posterior predictive, under a fit of `cluster`."""
    return _core.apply_clusters(
        _core.CovarianceType[found["type"]], found, table, True, thread_limit(threads, None)
    )


def regress(
    table: NDArray[Any],
    target: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    sparse: bool,
    fit_intercept: bool = True,
    max_iter: int = 1000,
    tol: float = 1e-3,
    alpha_1: float = 1e-6,
    alpha_2: float = 0.0,
    lambda_1: float = 1e-6,
    lambda_2: float = 1e-6,
    alpha_init: float | None = None,
    lambda_init: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """The fields of the core's fit of a regression."""
    y = as_array("y", target)
    found = _core.regress(
        table,
        y,
        _weights(sample_weight, len(table)),
        sparse,
        bool(fit_intercept),
        (as_number("alpha_1", alpha_1), as_number("alpha_2", alpha_2)),
        (as_number("lambda_1", lambda_1), as_number("lambda_2", lambda_2)),
        (_optional("alpha_init", alpha_init), _optional("lambda_init", lambda_init)),
        _core.AscentOptions(as_count("max_iter", max_iter), as_number("tol", tol), 1, -np.inf),
        thread_limit(threads, progress),
        progress,
    )
    kept = len(found["kept"])
    for name in ("covariance", "reduction"):
        found[name] = found[name].reshape(kept, found[name].size // max(kept, 1))
    if "c" not in (table.dtype.kind, y.dtype.kind):
        found["intercept"] = found["intercept"].real
        for name in ("coefficients", "covariance", "reduction", "column_means"):
            found[name] = found[name].real.copy()
    return found
