"""Blocked matrices for tests, written by the same functions that jobs use."""

from collections import defaultdict
from itertools import chain

import numpy as np

from mrjobs.matrix import writing
from mrjobs.matrix.blocked import BlockedMatrix
from mrjobs.matrix.layout import Layout


def store(folder, values, partition="rows", names=None, rows_at_once=1000):
    folder.mkdir(parents=True)
    layout = Layout.plan(*values.shape, partition)
    rows = range(0, values.shape[0], rows_at_once)
    pairs = [writing.scatter(layout, row, 0, values[row : row + rows_at_once]) for row in rows]
    grouped = defaultdict(list)
    for key, value in chain(*pairs, writing.scatter_names(layout, names) if names else ()):
        grouped[key].append(value)
    for key, patches in grouped.items():
        writing.gather(key, patches, folder.joinpath)
    return folder


def opened(folder):
    return BlockedMatrix(folder.joinpath, folder.name)


def random_matrix(rows, cols, density=1.0, seed=0):
    """Small whole numbers, so that sums and products are exact."""
    random = np.random.default_rng(seed)
    values = random.integers(1, 10, (rows, cols), dtype=np.int8)
    return np.where(random.random((rows, cols), dtype=np.float32) < density, values, 0.0)


def csv_text(values, header=None):
    rows = [",".join(f"{cell:g}" for cell in row) for row in values.tolist()]
    return "\n".join([*([header] if header else []), *rows]) + "\n"
