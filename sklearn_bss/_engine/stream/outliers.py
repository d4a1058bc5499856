"""The outliers of a batch, judged by the sources that the stream has learned."""

from functools import partial

import numpy as np

from ..data.arrays import to_host
from ..data.products import squared_lengths
from ..data.rows import LocalRows, Rows
from ..data.tiles import Sums, Tile
from ..maps import RowMap, unmixer
from ..model import Model
from ..outliers.bulk import BULK, FAR
from ..outliers.events import SAMPLE_ROWS, runs_of
from ..outliers.verdict import NO_SPANS


def find_outliers(model: Model, rows: Rows, power: np.ndarray) -> np.ndarray:
    """The spans of the rows that are far even without their largest source.

    A source's scale is the larger of its long-run and its recent one, given by `power`. What lasts
    for more than a small share of the batch is a change of loudness, and sets the scale itself.
    """
    unmix, scale = unmixer(model), np.sqrt(np.maximum(power, 1))
    numbers = _far_rows(rows, unmix, scale)
    if len(numbers) and (1 - BULK) * rows.n_rows >= 1:
        own_scale = rows.on_sample(SAMPLE_ROWS, partial(_bulk_sizes, unmix))
        numbers = _far_rows(rows, unmix, np.maximum(scale, own_scale))
    return runs_of(numbers) if len(numbers) else NO_SPANS


def _bulk_sizes(unmix: RowMap, sample: LocalRows) -> np.ndarray:
    return np.quantile(np.abs(unmix(sample.gather()[0])), BULK, axis=0, method="lower")


def _far_rows(rows: Rows, unmix: RowMap, scale: np.ndarray) -> np.ndarray:
    # The radius of a Gaussian bulk is about one more than the root of the dimension.
    limit = (FAR * (len(scale) ** 0.5 + 1)) ** 2

    def kernel(tile: Tile) -> Sums:
        y = to_host(unmix(tile.values)) / scale
        is_far = ~(squared_lengths(y) < limit)
        rest = np.sort(y[is_far] ** 2)[:, :-1].sum(axis=1)
        is_far[is_far] = ~(rest < limit)
        return ([tile.numbers_where(is_far)],)

    with np.errstate(all="ignore"):  # Overflow counts as far.
        return np.concatenate(rows.sum(kernel)[0])
