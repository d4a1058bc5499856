"""How much of a fit can use many cores, measured on one.

Each tile of each pass is timed. A pass on many cores then takes as long as its busiest core, and
all that lies between the passes stays serial. Memory bandwidth is not modelled.
"""

import heapq
import time
from contextlib import ExitStack
from unittest.mock import patch

from common import report, run, seconds, synthetic
from threadpoolctl import threadpool_limits

from sklearn_bss import AdaptiveNaturalGradientICA, PiecewiseFastICA
from sklearn_bss._engine.data import summing, threads
from sklearn_bss._engine.diagnostics import blocks, coherence
from sklearn_bss._engine.sources import gaussianity

CORES = 16
SHAPES = [(32, 30_000), (64, 120_000), (64, 1_000_000)]


def tile_times(estimator, X):
    """The time of a fit on one thread, and the times of each pass's tiles."""
    passes = []

    def timed_fold(function, tiles, combine):
        def timed(tile):
            start, result = time.perf_counter(), function(tile)
            passes[-1].append(time.perf_counter() - start)
            return result

        passes.append([])
        return threads.fold(timed, tiles, combine)

    with threadpool_limits(1), ExitStack() as stack:
        for module in (summing, blocks, coherence, gaussianity):
            stack.enter_context(patch.object(module, "fold", timed_fold))
        start = time.perf_counter()
        estimator.fit(X)
        return time.perf_counter() - start, passes


def busiest_core(times):
    cores = [0.0] * CORES
    for each in times:
        heapq.heapreplace(cores, cores[0] + each)
    return max(cores)


def cores(arguments):
    def rows():
        for shape in SHAPES:
            X = synthetic(*shape, arguments.seed)[0]
            for estimator in PiecewiseFastICA(), AdaptiveNaturalGradientICA():
                total, passes = tile_times(estimator.fit(X), X)
                serial = total - sum(map(sum, passes))
                gain = total / (serial + sum(map(busiest_core, passes)))
                yield ["{} x {:,}".format(*shape), type(estimator).__name__, seconds(total),
                       f"{serial / total:.0%}", f"{gain:.1f}"]  # fmt: skip

    header = ["Data", "Estimator", "One thread", "Serial", f"Projected gain on {CORES} cores"]
    report(arguments, "cores", header, rows())


if __name__ == "__main__":
    run(__doc__, [cores])
