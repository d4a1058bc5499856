"""What a fitted estimator stores, and all that it can do with it."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._engine import density
from .._engine.arrays import (
    Array,
    Constant,
    Floats,
    add_to_rows,
    beside,
    is_on_device,
    namespace,
    times,
    to_host,
    total,
)
from .._engine.covariance import check_finite
from .._engine.marginals import Marginals
from .._engine.samples import Sums, Tile, centred
from .._engine.threads import tile_threads
from .._engine.whitening import Whitening
from ..nonlinearities import Nonlinearity
from .inputs import apply_to_rows, as_array, as_rows, in_container_of

FORMAT = 1  # Of the stored attributes. A change of them needs a migration in __setstate__.


def canonical_order(W: Floats, whitening: Whitening, fourth: Floats) -> tuple[Floats, Floats]:
    """Sort by explained variance, then kurtosis; make each pattern's largest entry positive."""
    mixing = whitening.inverse[:, : len(W)] / whitening.deviation.max() @ np.linalg.inv(W)
    size = np.abs(mixing)
    # Rounding must not break exact ties, such as the equal variances of white input.
    largest = (size >= (1 - 1e-6) * size.max(axis=0)).argmax(axis=0)
    variance = np.vecdot(mixing.T, mixing.T)
    order = np.argsort(-variance)
    variance = variance[order]
    tied_groups = np.cumsum(variance < (1 - 1e-9) * np.concatenate([variance[:1], variance[:-1]]))
    order = order[np.lexsort((-fourth[order].round(9), tied_groups))]
    return order, np.copysign(1.0, mixing[largest[order], order])


def model_attributes(whitening: Whitening, W: Floats, marginals: Marginals) -> dict[str, Any]:
    """The attributes of a demixer with these parts."""
    k, deviation = len(W), whitening.deviation
    mixing, unit = whitening.inverse[:, :k] @ np.linalg.inv(W), deviation.max()
    loadings, sizes = mixing.T / unit, deviation / unit
    return {
        "components_": W @ whitening.matrix[:k],
        "mixing_": mixing,
        "mean_": whitening.mean,
        "whitening_": whitening.matrix[:k].copy(),
        "explained_variance_ratio_": np.vecdot(loadings, loadings) / (sizes @ sizes),
        "kurtosis_": marginals.fourth - 3,
        "n_components_": k,
        "_format": FORMAT,
        "_rest_whitening": whitening.matrix[k:].copy(),
        "_rest_mixing": whitening.inverse[:, k:].copy(),
        "_residual_deviation": float(whitening.residual_deviation),
        "_deviation": deviation,
        "_log_det": float(whitening.log_det + np.linalg.slogdet(W)[1]),
        "_histograms": marginals.mass,
        "_grid_scale": marginals.scale,
        "_histogram_count": float(marginals.n_samples),
    }


def placed(attributes: dict[str, Any], like: Array) -> dict[str, Any]:
    """By scikit-learn's convention, fitted arrays live where the training data do."""
    if not is_on_device(like):
        return attributes
    xp = namespace(like)
    return {
        name: beside(value, like, getattr(xp, value.dtype.name))
        if isinstance(value, np.ndarray)
        else value
        for name, value in attributes.items()
    }


class Demixer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A linear map to sources, with a density for each."""

    components_: Array
    mixing_: Array
    mean_: Array
    whitening_: Array
    explained_variance_ratio_: Array
    kurtosis_: Array
    n_components_: int
    n_features_in_: int
    nonlinearity_: Nonlinearity
    _rest_whitening: Floats
    _rest_mixing: Floats
    _residual_deviation: float
    _deviation: Floats
    _log_det: float
    _histograms: Floats
    _grid_scale: Floats
    _histogram_count: float

    def transform(self, X: ArrayLike) -> Array:
        """Recover the sources, ``(X - mean_) @ components_.T``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        S : ndarray of shape (n_samples, n_components)
            The sources, or with ``compand=True`` their companded values.
        """
        return self._sources(self._read(X, "transform"), self._compander())

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Mix sources back into the original features.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Sources, as `transform` returns them.

        Returns
        -------
        X_original : ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        sources = as_array(X)
        if sources.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {sources.shape[1]} columns, but {type(self).__name__} has "
                f"{self.n_components_} components."
            )
        mixing, mean, law = _constant(self.mixing_.T), _constant(self.mean_), self._compander()
        if law is not None:
            law.inverse(np.zeros(self.n_components_))  # Fail now, though Dask's result is lazy.

        def mix(y: Array) -> Array:
            y = namespace(y).astype(y, namespace(y).float64, copy=False)
            x = times(y if law is None else law.inverse(y), mixing.like(y))
            add_to_rows(x, mean)
            return x

        return apply_to_rows(sources, mix, self.n_features_in_)

    def remove_components(self, X: ArrayLike, exclude: Any) -> Any:
        """Subtract some components from X and keep all else, the discarded subspace included.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        exclude : int, array-like of int, or array-like of bool of shape (n_components,)
            The components to remove.

        Returns
        -------
        X_clean : of shape (n_samples, n_features)
            In the kind of container that X came in.
        """
        return in_container_of(X, self._without(self._read(X, "remove_components"), exclude))

    def score_samples(self, X: ArrayLike) -> Array:
        """The log-likelihood of each row.

        The sources' densities are estimated in one way whatever the estimator and its
        nonlinearity, and directions that ``n_components`` discards are Gaussian. So scores compare
        across estimators and parameters.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        log_likelihood : ndarray of shape (n_samples,)
        """
        data, log_likelihood = self._read(X, "score_samples"), self._on_host()._log_likelihood()
        return apply_to_rows(data, lambda values: log_likelihood(values)[:, None], 1)[:, 0]

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean of `score_samples`. It needs no labels, and higher is better.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        score : float
        """
        rows = as_rows(self._read(X, "score"), sample_weight)
        with tile_threads():
            log_likelihood = self._on_host()._log_likelihood()

            def kernel(tile: Tile) -> Sums:
                check_finite(tile.values)
                return (total(log_likelihood(tile.values), tile.weights),)

            return float(rows.sum(kernel)[0] / rows.total_weight)

    @property
    def identifiable_(self) -> Floats:
        """False for the components that cannot be told from Gaussian, if two or more are so."""
        return density.identifiable(self._on_host()._marginals())

    def _compander(self) -> Any:
        """The function that `transform` applies to the sources, if any."""
        return None

    def _on_host(self) -> Self:
        """This fit, with NumPy arrays for attributes."""
        check_is_fitted(self)
        if not is_on_device(self.mean_):
            return self
        twin = copy(self)
        twin.__dict__.update(
            {name: to_host(a) for name, a in vars(self).items() if is_on_device(a)}
        )
        return twin

    def _read(self, X: Any, method: str) -> Array:
        check_is_fitted(self)
        data = as_array(X)
        has_names = hasattr(X, "columns")
        if has_names or hasattr(self, "feature_names_in_") or data.shape[1] != self.n_features_in_:
            validate_data(self, X if has_names else data, reset=False, skip_check_array=True)
        if get_config()["array_api_dispatch"] and _home(data) != _home(self.mean_):
            raise ValueError(
                f"Inputs passed to {type(self).__name__}.{method}() must use the same namespace "
                "and the same device as those passed to fit()."
            )
        return data

    def _sources(self, X: Array, law: Nonlinearity | None = None) -> Array:
        mean, unmixing = _constant(self.mean_), _constant(self.components_.T)

        def unmix(values: Array) -> Array:
            x = centred(values, mean)
            y = times(x, unmixing.like(x))
            return y if law is None else law.g(y)

        return apply_to_rows(X, unmix, self.n_components_)

    def _without(self, X: Array, exclude: Any) -> Array:
        chosen = component_indices(exclude, self.n_components_)
        mean, unmixing = _constant(self.mean_), Constant(to_host(self.components_)[chosen].T)
        mixing = Constant(to_host(self.mixing_)[:, chosen].T)

        def remove(values: Array) -> Array:
            x, xp = centred(values, mean), namespace(values)
            return xp.astype(values, x.dtype, copy=False) - x @ unmixing.like(x) @ mixing.like(x)

        return apply_to_rows(X, remove, self.n_features_in_)

    def _parts(self) -> tuple[Whitening, Floats]:
        """The whitening and the W that `model_attributes` was given."""
        leading, mixing = self.whitening_, self.mixing_
        W = np.linalg.inv(leading @ mixing)
        whitening = Whitening(
            self.mean_,
            np.vstack([leading, self._rest_whitening]),
            np.hstack([mixing @ W, self._rest_mixing]),
            len(W),
            self._deviation,
            self._log_det - np.linalg.slogdet(W)[1],
        )
        return whitening, W

    def _marginals(self) -> Marginals:
        fourth = self.kurtosis_ + 3
        return Marginals(self._histograms, self._grid_scale, fourth, self._histogram_count)

    def _log_likelihood(self) -> Callable[[Array], Array]:
        mean, scale = Constant(self.mean_), self._grid_scale
        unmixing, mixing = Constant(self.components_.T / scale), Constant((self.mixing_ * scale).T)
        rest = Constant(self._rest_whitening.T)
        of_sources = density.source_log_density(self._marginals())
        noise, n_rest = self._residual_deviation, len(self._rest_whitening)
        constant = self._log_det
        if noise:
            n_rest = int(np.count_nonzero(self._deviation)) - self.n_components_
            constant -= n_rest * float(np.log(noise))

        def log_likelihood(values: Array) -> Array:
            x = centred(values, mean)
            y = times(x, unmixing.like(x))
            result = of_sources(y) + constant
            if n_rest:
                white = (x - y @ mixing.like(x)) / noise if noise else x @ rest.like(x)
                result += density.gaussian_log_density(white, n_rest)
            return result

        return log_likelihood

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.array_api_support = True
        return tags


def _home(array: Array) -> Any:
    return (namespace(array), array.device) if is_on_device(array) else None


def _constant(array: Array) -> Constant:
    return Constant(to_host(array))


def component_indices(selection: Any, n_components: int) -> Floats:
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
