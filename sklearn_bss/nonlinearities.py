"""Output nonlinearities g, each with its derivative and its integral.

Parameters are numbers, or arrays with one entry for each source. Sources lie along the last axis
of ``y``, as ``transform`` returns them, and ``nonlinearity[k]`` is the one for source ``k``.
"""

from ._engine.sources.nonlinearities import Cubic, Learned, MuLaw, Nonlinearity, PiecewiseLinear

__all__ = ["Cubic", "Learned", "MuLaw", "Nonlinearity", "PiecewiseLinear"]
