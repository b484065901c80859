"""The blocked format, and the lazy matrix that reads it."""

import json
import shutil
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mrjobs.errors import InputError, UsageError
from mrjobs.matrix import cells
from mrjobs.matrix.blocked import BlockedMatrix
from mrjobs.matrix.layout import Layout
from mrjobs.matrix.stripes import StripeReader
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.work import Piece
from tests.matrix.stored import opened, random_matrix, store


@pytest.fixture(scope="module")
def mixed():
    """Three block rows and three block columns; one block is dense and one is empty."""
    values = random_matrix(2100, 2010, density=0.01)
    values[:1000, :1000] = 7
    values[2000:, 2000:] = 0
    values[1500, 1500], values[1501, 3] = np.nan, -np.inf
    return values


@pytest.mark.parametrize(("partition", "files"), [("rows", 2), ("columns", 2), ("none", 1)])
def test_a_matrix_comes_back_as_written(tmp_path, mixed, partition, files):
    matrix = opened(store(tmp_path / "m", mixed, partition, rows_at_once=777))
    assert len(list((tmp_path / "m").glob("part-*.mrblocks"))) == files
    assert (matrix.shape, matrix.grid) == ((2100, 2010), (3, 3))
    assert matrix.nonzeros == np.count_nonzero(mixed)
    assert_array_equal(matrix.to_numpy(), mixed)
    assert_array_equal(matrix.block(1, 2), mixed[1000:2000, 2000:])
    assert_array_equal(matrix.block(1, 1, sparse=True).toarray(), mixed[1000:2000, 1000:2000])
    assert_array_equal(matrix.row_vector(1501), mixed[1501])
    assert_array_equal(matrix.column_vector(2009), mixed[:, 2009])
    assert isinstance(matrix.block(0, 0, sparse=None), np.ndarray)
    assert sparse.issparse(matrix.block(0, 1, sparse=None))


@pytest.mark.parametrize(
    ("shape", "partition", "partitions"),
    [
        ((40_000, 1000), "rows", 10),
        ((1000, 40_000), "columns", 10),
        ((10_000_000, 1), "rows", 3),
        ((3000, 50_000), "rows", 3),
        ((10_000_000, 1000), "none", 1),
    ],
)
def test_partitions_hold_about_four_million_cells(shape, partition, partitions):
    assert Layout.plan(*shape, partition).partitions == partitions


def test_only_the_partition_that_is_touched_is_asked_for(tmp_path):
    folder = store(tmp_path / "m", sparse.eye_array(40_000, 1000, k=-21_000, format="csr"))
    asked = set()
    matrix = BlockedMatrix(lambda name: asked.add(name) or folder / name, "m")
    assert matrix.shape == (40_000, 1000)
    assert asked == {"shape.mrmatrix"}
    assert_array_equal(matrix.block(21, 0), np.eye(1000))
    assert asked == {"shape.mrmatrix", "part-00005.mrblocks"}


def test_vectors(tmp_path):
    values = np.arange(2500.0)
    column = opened(store(tmp_path / "c", values[:, None], names=["Weight"]))
    row = opened(store(tmp_path / "r", values[None, :], "columns"))
    for found in (column.column_vector(), column.column_vector("weight"), row.row_vector()):
        assert_array_equal(found, values)
    with pytest.raises(UsageError, match="2500 x 1, not a row vector"):
        column.row_vector()
    with pytest.raises(InputError, match=r"no column 'w'.*Weight"):
        column.column_vector("w")


def test_a_block_is_the_callers_to_change(tmp_path):
    matrix = opened(store(tmp_path / "m", np.ones((2, 2))))
    matrix.block(0, 0)[0, 0] = 5
    assert matrix.block(0, 0).sum() == 4


@pytest.mark.parametrize("place", [(-1, 0), (0, 1), (1, 0)])
def test_places_outside_the_matrix(tmp_path, place):
    matrix = opened(store(tmp_path / "m", np.ones((2, 2))))
    with pytest.raises(IndexError, match="no block"):
        matrix.block(*place)
    with pytest.raises(IndexError, match="no region"):
        matrix.row_vector(2)


def test_the_documented_bytes(tmp_path):
    """What docs/statistics.md promises to other programs, and to later releases."""
    folder = store(tmp_path / "m", np.array([[0.0, 5, 0], [0, 0, 6]]))
    layout = {"version": 1, "rows": 2, "cols": 3, "partition": "rows", "thickness": 1333}
    layout["names"] = None
    assert json.loads((folder / "shape.mrmatrix").read_text()) == layout | {"nonzeros": 2}
    content = (folder / "part-00000.mrblocks").read_bytes()
    magic, offset, length, _ = struct.unpack_from("<8s3Q", content)
    index = json.loads(content[offset : offset + length])
    [(i, j, start, size, _)] = index.pop("blocks")
    assert (magic, i, j, index) == (b"MRBLOCKS", 0, 0, layout | {"number": 0})
    block = struct.unpack("<4I2d3I2H", content[start : start + size])
    assert block == (1, 2, 3, 2, 5.0, 6.0, 0, 1, 2, 1, 2)


def test_any_damaged_or_missing_byte_is_noticed(tmp_path):
    folder = store(tmp_path / "m", np.array([[1.0, 2.0]]))
    part = folder / "part-00000.mrblocks"
    whole = part.read_bytes()
    for at in range(len(whole)):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            part.write_bytes(content)
            with pytest.raises(InputError, match=r"part-00000.*damaged"):
                opened(folder).to_numpy()


def test_a_missing_or_foreign_partition_is_noticed(tmp_path):
    folder, other = store(tmp_path / "a", np.ones((2, 2))), store(tmp_path / "b", np.ones((3, 2)))
    shutil.move(other / "part-00000.mrblocks", folder / "part-00000.mrblocks")
    with pytest.raises(InputError, match="another matrix"):
        opened(folder).block(0, 0)
    with pytest.raises(InputError, match="missing"):
        opened(other).block(0, 0)


def test_a_later_version_is_refused(tmp_path):
    (tmp_path / "shape.mrmatrix").write_text('{"version": 2, "tiles": []}')
    with pytest.raises(InputError, match="format version 2"):
        opened(tmp_path)


def test_a_folder_that_is_no_matrix(tmp_path):
    with pytest.raises(InputError, match="as a blocked matrix"):
        opened(tmp_path)


@pytest.mark.parametrize("split_size", [500, 9000, 10**9])
def test_splits_share_out_every_row_once(tmp_path, split_size):
    values = random_matrix(5500, 2, density=0.3)
    part = store(tmp_path / "m", values) / "part-00000.mrblocks"
    listed = DataFile(str(part), part.stat().st_size, {})
    found = []
    with part.open("rb") as file:
        for start in range(0, listed.size, split_size):
            piece = Piece(listed, "", start, min(start + split_size, listed.size), 0)
            found += [batch.data.column(1) for batch in StripeReader(file, piece).frames()]
    assert_array_equal(np.concatenate(found), values[:, 1])


def test_a_product_does_not_depend_on_how_blocks_are_stored():
    left, right = np.array([[0.0, 1.0]]), np.array([[np.inf, 1.0], [2.0, 3.0]])
    assert_array_equal(cells.multiply(cells.to_sparse(left), right), [[np.nan, 3]])
