"""Check what the caller passes, without copying it, and walk it whatever holds it."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._engine.data.arrays import Array, detached, is_on_device, namespace, to_host
from .._engine.data.epochs import end_to_end
from .._engine.data.mapping import map_rows
from .._engine.data.rows import LocalRows, Rows
from .._engine.prepare.covariance import check_finite


def is_a(X: Any, module: str, name: str) -> bool:
    """`isinstance` for a class of an optional library, without importing that library."""
    return module in sys.modules and isinstance(X, getattr(sys.modules[module], name))


def is_dask(X: Any) -> bool:
    return is_a(X, "dask.array", "Array")


def as_array(X: Any) -> Array:
    """Real rows, dense or in CSR format, or epochs.

    NaN and infinity are found later, in passes that are made anyway.
    """
    if is_a(X, "dask.dataframe", "DataFrame"):
        X = X.to_dask_array(lengths=True)
    _refuse_masked(X)
    if "complex" in str(getattr(getattr(X, "dtype", None), "type", getattr(X, "dtype", ""))):
        raise ValueError(
            "Complex data not supported. You can pass the real and imaginary parts as separate "
            "columns, but each complex source then comes back as two components."
        )
    if is_dask(X):
        return _whole_rows(_with_checked_shape(X))
    if is_on_device(X) and get_config()["array_api_dispatch"]:
        return detached(_with_checked_shape(X))
    if isinstance(X, np.ndarray) and X.ndim >= 2 and X.size and X.dtype.kind in "fiub":
        return np.asarray(_with_checked_shape(X))
    dtype = None if issparse(X) else [np.float64, np.float32, np.float16]
    options = {"ensure_all_finite": False, "allow_nd": True, "input_name": "X"}
    return _with_checked_shape(check_array(X, "csr", dtype=dtype, **options))


def _refuse_masked(X: Any) -> None:
    if np.ma.is_masked(X):
        raise ValueError(
            "X has masked entries. Pass X.filled(0), with a sample_weight of 0 for each row that "
            "has one, or drop those rows."
        )


def _with_checked_shape(X: Array) -> Array:
    if X.ndim not in (2, 3) or 0 in X.shape:
        raise ValueError(
            "X must have shape (n_samples, n_features), or (n_epochs, n_features, n_times); "
            f"got {tuple(X.shape)}."
        )
    return X


def _whole_rows(X: Array) -> Array:
    """A Dask array whose chunks are plain arrays of whole rows, or of whole epochs."""
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    dtype = X.dtype if X.dtype.kind in "fiub" else float
    X = X.map_blocks(_plain_chunk, dtype, meta=np.empty((0,) * X.ndim, dtype))
    return X if max(X.numblocks[1:]) == 1 else X.rechunk(("auto", -1, -1)[: X.ndim])


def _plain_chunk(chunk: Any, dtype: Any) -> np.ndarray:
    _refuse_masked(chunk)
    try:
        return to_host(chunk).astype(dtype, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must hold only numbers, with none missing: {error}") from error


def named(X: Any, data: Array) -> Any:
    """What scikit-learn should read the features' names and number from."""
    if is_a(X, "dask.dataframe", "DataFrame"):
        return sys.modules["pandas"].DataFrame(columns=X.columns)
    return X if hasattr(X, "columns") else data


def feature_attributes(X: Any, data: Array) -> dict[str, Any]:
    """`n_features_in_` and any `feature_names_in_`, found without touching an estimator."""
    if isinstance(X, np.ndarray):
        return {"n_features_in_": data.shape[1]}
    blank = BaseEstimator()
    validate_data(blank, named(X, data), skip_check_array=True)
    return vars(blank)


def as_rows(X: Array, sample_weight: Any) -> Rows:
    weights = None if sample_weight is None else _checked_weights(sample_weight, X)
    rows, epoch_length = end_to_end(X), X.shape[2] if X.ndim == 3 else None
    if weights is not None and epoch_length:
        weights = weights.repeat(epoch_length, axis=0)
    if not is_dask(X):
        return LocalRows(rows, weights, epoch_length=epoch_length)
    import dask.array as da

    from .._engine.data.dask_rows import DaskRows

    weights = None if weights is None else da.asarray(weights).rechunk(rows.chunks[:1])
    return DaskRows(rows, weights, epoch_length=epoch_length)


def _checked_weights(weights: Any, X: Array) -> Array:
    if is_a(weights, "dask.dataframe", "Series"):
        weights = weights.to_dask_array(lengths=True)
    if is_dask(X) and is_dask(weights):
        if np.isnan(weights.shape).any():
            weights = weights.copy().compute_chunk_sizes()
    else:
        weights = to_host(weights)
    if weights.dtype.kind == "c":
        raise ValueError("sample_weight must be real; got complex numbers.")
    weights = weights.astype(float, copy=False)
    if weights.ndim == 0:
        weights = np.broadcast_to(weights, X.shape[:1])
    if weights.shape != (X.shape[0],):
        raise ValueError(
            f"sample_weight needs one weight for each {'row' if X.ndim == 2 else 'epoch'}, "
            f"shape ({X.shape[0]},); got {weights.shape}."
        )
    smallest, largest = np.asarray(np.stack([weights.min(), weights.max()]))
    if not np.isfinite(largest):
        raise ValueError("sample_weight contains NaN or infinity. Give such rows a weight of 0.")
    if smallest < 0:
        raise ValueError("sample_weight has negative values. Use 0 to leave a row out.")
    if largest == 0:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def apply_to_rows(X: Array, function: Callable[[Array], Array], width: int) -> Array:
    """Apply a function of finite rows, tile by tile. Only float32 input gives float32."""

    def checked(values: Array) -> Array:
        check_finite(values)
        return function(values)

    is_single = X.dtype == namespace(X).float32
    precision = "float32" if is_single else "float64"
    if is_dask(X):
        from .._engine.data.dask_rows import map_chunks

        return map_chunks(X, checked, width, precision)
    return map_rows(X, checked, width, precision)


def in_container_of(original: Any, values: Array) -> Any:
    """Give a data frame back for a data frame, with its labels."""
    if is_a(original, "pandas", "DataFrame"):
        return type(original)(values, index=original.index, columns=original.columns, copy=False)
    if is_a(original, "dask.dataframe", "DataFrame"):
        return values.to_dask_dataframe(columns=original.columns, index=original.index)
    if is_a(original, "polars", "DataFrame"):
        return type(original)(values, schema=original.columns, orient="row")
    return values


def component_indices(selection: Any, n_components: int) -> np.ndarray:
    """Sorted, distinct indices from an index, a list of them or a mask."""
    chosen = np.atleast_1d(to_host(list(selection) if isinstance(selection, set) else selection))
    if chosen.dtype == bool and chosen.shape == (n_components,):
        return np.flatnonzero(chosen)
    are_indices = chosen.ndim == 1 and (chosen.dtype.kind in "iu" or not chosen.size)
    if not are_indices or ((chosen < -n_components) | (chosen >= n_components)).any():
        raise ValueError(
            f"Components are named by integers from 0 to {n_components - 1}, or by a mask of "
            f"{n_components} booleans; got {selection!r}."
        )
    return np.unique(chosen.astype(int) % n_components)
