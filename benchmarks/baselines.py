"""Nonlinearities that Chao and Douglas compare with, run on our engine."""

import numpy as np

from sklearn_bss._engine.covariance import probe_rows
from sklearn_bss._engine.equations import Free, Symmetric
from sklearn_bss._engine.iterate import Progress
from sklearn_bss._engine.route import Recipe, separate
from sklearn_bss._engine.samples import Rows
from sklearn_bss._engine.updates import QuasiNewton, ScaledNaturalGradient
from sklearn_bss._engine.whitening import Reduction
from sklearn_bss.nonlinearities import Cubic, Nonlinearity


class CubeOrTanh(Nonlinearity):
    def __init__(self, is_cube):
        self.is_cube = is_cube

    def _h(self, t):
        return np.where(self.is_cube, t * t * t, np.tanh(t))

    def _dh(self, t):
        return np.where(self.is_cube, 3 * t * t, 1 - np.tanh(t) ** 2)

    def _H(self, t):
        return np.where(self.is_cube, np.square(t * t) / 4, np.logaddexp(t, -t) - np.log(2))


TANH = CubeOrTanh(False)


class InverseMuLaw(Nonlinearity):
    """The expander that undoes eq. 14."""

    def __init__(self, mu):
        self.scale, self.gain = 1 / np.log1p(mu), 1 / mu

    def _h(self, t):
        return np.sign(t) * np.expm1(np.abs(t))

    def _dh(self, t):
        return np.exp(np.abs(t))

    def _H(self, t):
        return np.expm1(np.abs(t)) - np.abs(t)


def unmixing(X, recipe):
    rows, reduction = Rows(X), Reduction()
    whitening = reduction.whiten(rows, reduction.measure(rows, probe_rows(rows)))
    start = np.random.default_rng(0).standard_normal((X.shape[1],) * 2)
    solution = separate(rows, whitening, recipe, start, 1e-4, Progress(500), np.inf)
    return solution.point.W @ whitening.matrix


def fast_ica(X, nonlinearity):
    return unmixing(X, Recipe(Symmetric(nonlinearity), QuasiNewton()))


def natural_gradient(X, nonlinearity=None):
    """Without a nonlinearity, each output takes the more stable of the cube and tanh."""

    def adapt(marginals):
        is_cube = marginals.describe(Cubic()).tau > marginals.describe(TANH).tau
        return Free(nonlinearity or CubeOrTanh(is_cube))

    return unmixing(X, Recipe(Free(TANH), ScaledNaturalGradient(0.35), adapt))
