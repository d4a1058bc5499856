"""What a fitted estimator shows of its model, and all that it can do with it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._engine import maps
from .._engine.data.arrays import Array, beside, is_on_device, namespace
from .._engine.likelihood import log_likelihood, mean_log_likelihood
from .._engine.model import Model
from .._engine.sources.nonlinearities import Nonlinearity
from . import storage
from .containers import as_array, in_container_of, named
from .inputs import apply_to_rows, as_rows, component_indices


class Demixer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A linear map to sources, with a density for each."""

    components_: Array
    mixing_: Array
    mean_: Array
    whitening_: Array
    explained_variance_ratio_: Array
    kurtosis_: Array
    outlier_spans_: np.ndarray
    n_components_: int
    n_features_in_: int
    nonlinearity_: Nonlinearity
    _model: Model

    def transform(self, X: ArrayLike) -> Array:
        """Recover the sources, ``(X - mean_) @ components_.T``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features) or (n_epochs, n_features, n_times)

        Returns
        -------
        S : ndarray of shape (n_samples, n_components) or (n_epochs, n_components, n_times)
            The sources, or with ``compand=True`` their companded values.
        """
        data = checked_input(self, X, "transform")
        return apply_to_rows(data, maps.unmixer(self._model, self._compander()), self.n_components_)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Mix sources back into the original features.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components) or (n_epochs, n_components, n_times)
            Sources, as `transform` returns them.

        Returns
        -------
        X_original : ndarray of shape (n_samples, n_features) or (n_epochs, n_features, n_times)
        """
        check_is_fitted(self)
        sources = as_array(X)
        if sources.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {sources.shape[1]} columns, but {type(self).__name__} has "
                f"{self.n_components_} components."
            )
        mix = maps.mixer(self._model, self._compander())
        return apply_to_rows(sources, mix, self.n_features_in_)

    def remove_components(self, X: ArrayLike, exclude: Any) -> Any:
        """Subtract some components from X and keep all else, the discarded subspace included.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features) or (n_epochs, n_features, n_times)
        exclude : int, array-like of int, or array-like of bool of shape (n_components,)
            The components to remove.

        Returns
        -------
        X_clean : of the shape of X
            In the kind of container that X came in, except that sparse data become dense.
        """
        data = checked_input(self, X, "remove_components")
        return in_container_of(X, without_components(self._model, data, exclude))

    def score_samples(self, X: ArrayLike) -> Array:
        """The log-likelihood of each row.

        The sources' densities are estimated in one way whatever the estimator and its
        nonlinearity, and directions that ``n_components`` discards are Gaussian. So scores compare
        across estimators and parameters.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features) or (n_epochs, n_features, n_times)

        Returns
        -------
        log_likelihood : ndarray of shape (n_samples,)
            For epochs, the mean over each one's times.
        """
        data, of_rows = checked_input(self, X, "score_samples"), log_likelihood(self._model)
        scores = apply_to_rows(data, lambda values: of_rows(values)[:, None], 1)[:, 0, ...]
        return scores if data.ndim == 2 else namespace(scores).mean(scores, axis=1)

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean of `score_samples`. It needs no labels, and higher is better.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features) or (n_epochs, n_features, n_times)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        score : float
        """
        rows = as_rows(checked_input(self, X, "score"), sample_weight)
        return mean_log_likelihood(self._model, rows)

    @property
    def identifiable_(self) -> np.ndarray:
        """False for the components that cannot be told from Gaussian, if two or more are so."""
        return model_of(self).diagnostics.identifiable

    @property
    def interference_(self) -> np.ndarray:
        """For each component, the power of all other sources in it, relative to its own."""
        return model_of(self).diagnostics.interference

    def _compander(self) -> Any:
        """The function that `transform` applies to the sources, if any."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        return storage.stored(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(storage.restored(state))

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.array_api_support = True
        return tags


def model_of(estimator: Demixer) -> Model:
    check_is_fitted(estimator)
    return estimator._model


def model_attributes(model: Model) -> dict[str, Any]:
    return {
        "components_": model.components,
        "mixing_": model.mixing,
        "mean_": model.whitening.mean,
        "whitening_": model.whitening.leading,
        "explained_variance_ratio_": model.explained_variance_ratio,
        "kurtosis_": model.histograms.fourth - 3,
        "outlier_spans_": model.outlier_spans,
        "n_components_": len(model.components),
        "nonlinearity_": model.nonlinearity,
        "_model": model,
        "_format": storage.FORMAT,
    }


def placed(attributes: dict[str, Any], like: Array) -> dict[str, Any]:
    """By scikit-learn's convention, fitted arrays live where the training data do."""
    if not is_on_device(like):
        return attributes
    xp = namespace(like)
    arrays = {name: value for name, value in attributes.items() if isinstance(value, np.ndarray)}
    return attributes | {
        name: beside(a, like, getattr(xp, a.dtype.name)) for name, a in arrays.items()
    }


def checked_input(estimator: Demixer, X: Any, method: str) -> Array:
    """X as an array, if it has the features that the estimator was fitted to."""
    check_is_fitted(estimator)
    data, has_names = as_array(X), hasattr(X, "columns")
    is_plain = not has_names and not hasattr(estimator, "feature_names_in_")
    if not is_plain or data.shape[1] != estimator.n_features_in_:
        validate_data(estimator, named(X, data), reset=False, skip_check_array=True)
    if get_config()["array_api_dispatch"] and _home(data) != _home(estimator.mean_):
        raise ValueError(
            f"Inputs passed to {type(estimator).__name__}.{method}() must use the same namespace "
            "and the same device as those passed to fit()."
        )
    return data


def sources_of(model: Model, data: Array) -> Array:
    """Never companded."""
    return apply_to_rows(data, maps.unmixer(model), len(model.components))


def without_components(model: Model, data: Array, exclude: Any) -> Array:
    chosen = component_indices(exclude, len(model.components))
    return apply_to_rows(data, maps.remover(model, chosen), len(model.mixing))


def _home(array: Array) -> Any:
    return (namespace(array), array.device) if is_on_device(array) else None
