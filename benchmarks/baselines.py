"""Nonlinearities that Chao and Douglas compare with, run on our engine."""

import numpy as np

from sklearn_bss._engine.data.rows import LocalRows
from sklearn_bss._engine.fit import Settings, fit
from sklearn_bss._engine.solve.constraints import Deflation, Symmetric, Unconstrained
from sklearn_bss._engine.solve.fixed_point import FixedPoint
from sklearn_bss._engine.solve.natural_gradient import ScaledNaturalGradient
from sklearn_bss._engine.solve.problem import Algorithm
from sklearn_bss._engine.solve.quasi_newton import QuasiNewton
from sklearn_bss._engine.sources.models import SourceModel
from sklearn_bss.nonlinearities import Cubic, Nonlinearity


class CubeOrTanh(Nonlinearity):
    def __init__(self, is_cube):
        self.is_cube = is_cube

    def h(self, t):
        return np.where(self.is_cube, t * t * t, np.tanh(t))

    def dh(self, t):
        return np.where(self.is_cube, 3 * t * t, 1 - np.tanh(t) ** 2)

    def H(self, t):
        return np.where(self.is_cube, np.square(t * t) / 4, np.logaddexp(t, -t) - np.log(2))


TANH = CubeOrTanh(False)


class InverseMuLaw(Nonlinearity):
    """The expander that undoes eq. 14."""

    def __init__(self, mu):
        self.scale, self.gain = 1 / np.log1p(mu), 1 / mu

    def h(self, t):
        return np.sign(t) * np.expm1(np.abs(t))

    def dh(self, t):
        return np.exp(np.abs(t))

    def H(self, t):
        return np.expm1(np.abs(t)) - np.abs(t)


class Given(SourceModel):
    """A fixed nonlinearity, from the same untangled start as the adaptive ones."""

    adapts = True


class Switched(Given):
    """Each output takes the more stable of the cube and tanh."""

    def fitted_to(self, histograms):
        is_cube = histograms.describe(Cubic()).tau > histograms.describe(TANH).tau
        return Switched(CubeOrTanh(is_cube))


def unmixing(X, *algorithm):
    return fit(LocalRows(X), Algorithm(*algorithm), Settings()).model.components


def fast_ica(X, nonlinearity):
    return unmixing(X, Symmetric(), SourceModel(nonlinearity), QuasiNewton())


def natural_gradient(X, nonlinearity=None):
    sources = Switched(TANH) if nonlinearity is None else Given(nonlinearity)
    return unmixing(X, Unconstrained(), sources, ScaledNaturalGradient(0.35))


def deflation(X, **settings):
    """Douglas's plain QR iteration, with the units in the order of their extraction."""
    algorithm = Algorithm(Deflation(), SourceModel(Cubic()), FixedPoint(), is_plain=True)
    result = fit(LocalRows(X), algorithm, Settings(**settings))
    return result.model.components[result.order.argsort()]
