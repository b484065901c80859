"""The built-ins `matrix` and `matmul`."""

import gzip
import itertools
import re

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import mrjobs
from mrjobs import MrjobsError, read_matrix
from tests.matrix.stored import csv_text, opened, random_matrix, store


@pytest.fixture
def write(tmp_path):
    """Runs a built-in into a new folder, and returns the folder."""
    numbers = itertools.count()

    def run(name, *datasets, debug=True, **options):
        output = tmp_path / f"output-{next(numbers)}"
        assert len(mrjobs.run(name, *datasets, output=output, debug=debug, **options)) == 0
        return output

    return run


@pytest.mark.parametrize("partition", ["rows", "columns", "none"])
def test_rows_keep_their_order_across_splits_and_blocks(save, write, partition):
    values = np.arange(2500.0 * 3).reshape(-1, 3)
    path = save(csv_text(values, "a,b,c"))
    matrix = opened(write("matrix", path, args={"partition": partition}, split_size=7000))
    assert (matrix.shape, matrix.nonzeros, matrix.names) == ((2500, 3), 7499, ("a", "b", "c"))
    assert matrix.layout.partition == partition
    assert_array_equal(matrix.to_numpy(), values)


def test_a_wide_sparse_matrix(save, write):
    values = random_matrix(30, 2100, density=0.01)
    folder = write("matrix", save(csv_text(values)), split_size=50_000)
    assert_array_equal(read_matrix(folder).toarray(), values)


@pytest.mark.parametrize("split_size", [3, None])
@pytest.mark.parametrize(
    ("parts", "read"),
    [
        (["a,b\n1,2\n", "3,4\n\n", "5,6"], {}),
        (["a,b\n", "", "1,2\n3,4\n", "a,b\n5,6\n"], {"header": True}),
        (["a,b\n1,2\n", "b,a\n4,3\n6,5\n"], {}),
        (["\n\n\n\n0,1\n1,2\n", "0,1\n3,4\n5,6\n"], {"header": True}),
    ],
)
def test_parts(save, write, tmp_path, parts, read, split_size):
    for number, text in enumerate(parts):
        save(text, f"in/part-{number}")
    folder = write("matrix", tmp_path / "in", read=read, split_size=split_size)
    assert_array_equal(read_matrix(folder), [[1, 2], [3, 4], [5, 6]])


@pytest.mark.parametrize("split_size", [9000, None])
def test_both_rounds_find_the_same_rows_in_an_untidy_file(save, write, split_size):
    path = save('1,5;2\n;\n\nNA;"4"\r\n5;\n' * 1500)
    folder = write("matrix", path, split_size=split_size)
    assert_array_equal(read_matrix(folder), [[1.5, 2], [nan, nan], [nan, 4], [5, nan]] * 1500)


def test_empty_cells(save, write):
    path = save(gzip.compress(b"1,\nNA,4\n"), "x.csv.gz")
    assert_array_equal(read_matrix(write("matrix", path)), [[1, nan], [nan, 4]])
    assert_array_equal(read_matrix(write("matrix", path, args={"fill": "2"})), [[1, 2], [nan, 4]])


def test_a_larger_declared_shape_pads_and_warns(save, write, capfd):
    folder = write(
        "matrix", save("a,b\n1,2\n3,4\n"), args={"rows": "1500", "cols": 3}, split_size=4
    )
    expected = np.zeros((1500, 3))
    expected[:2, :2] = [[1, 2], [3, 4]]
    assert_array_equal(opened(folder).to_numpy(), expected)
    assert "2 x 2, but its declared shape is 1500 x 3" in "".join(capfd.readouterr())


def test_a_sidecar_as_a_side_input(save, write):
    sidecar = save('{"rows": 1, "header": true, "sep": ":", "default": 7}', "x.csv.mtd")
    folder = write("matrix", save("1:2\n3:\n"), sides={"mtd": sidecar})
    assert_array_equal(read_matrix(folder), [[3, 7]])


@pytest.mark.parametrize("dataset", ["m/x.csv", "m"])
def test_the_datasets_own_sidecar_is_honoured(save, write, tmp_path, dataset):
    save("1,2\n3,\n", "m/x.csv"), save('{"default": 7}', f"{dataset}.mtd")
    assert_array_equal(read_matrix(write("matrix", tmp_path / dataset)), [[1, 2], [3, 7]])


@pytest.mark.parametrize(("dataset", "name"), [("m", "m/x.csv.mtd"), ("m/x.csv", "m.mtd")])
def test_a_sidecar_of_more_or_less_than_the_dataset_must_be_named(
    save, write, tmp_path, dataset, name
):
    _, sidecar = save("1,2\n3,\n", "m/x.csv"), save('{"default": 7}', name)
    with pytest.raises(MrjobsError, match=f"add --side mtd={re.escape(str(sidecar))}"):
        write("matrix", tmp_path / dataset, max_bad_records=5)


def test_skipped_rows_leave_no_gap(save, write):
    folder = write("matrix", save("1,2\n3,x\n5\nx,6\n7,8\n"), max_bad_records=3, split_size=4)
    assert_array_equal(read_matrix(folder), [[1, 2], [7, 8]])


@pytest.mark.parametrize(
    ("text", "args", "message"),
    [
        ("1,2\n3,4\n5\n", {}, "line 3"),
        ("1,2\n3,4\n5,x\n", {}, "line 3"),
        ("1,2\n3,4\nx,6\n", {}, "line 3"),
        ("1,2\n3,4\n5,\n", {"fill": "none"}, "(?s)column 2 is empty.*line 3"),
        ("a,b\n", {}, "no rows"),
        ("", {}, "no rows"),
        ("1,2\n3,4\n", {"rows": 1}, "2 x 2.*1 x 2"),
        ("1,2\n", {"rows": 10**15}, "over the limit"),
        ("1,2\n", {"rows": "few"}, "whole number"),
        ("1,2\n", {"fill": "zero"}, "a number, nan or none"),
        ("1,2\n", {"partition": "diagonal"}, "rows, columns"),
        ("1,2\n", {"blocks": 5}, "blocks"),
    ],
)
def test_errors_leave_no_output(save, write, tmp_path, text, args, message):
    with pytest.raises(MrjobsError, match=message):
        write("matrix", save(text), args=args, split_size=4, debug="line" not in message)
    assert [path.name for path in tmp_path.iterdir()] == ["x.csv"]


@pytest.mark.parametrize(
    ("shape", "densities", "partition"),
    [
        ((2500, 3, 2), (1, 1), "rows"),
        ((2100, 3, 1002), (1, 0.1), "columns"),
        ((4100, 1010, 3), (0.01, 1), "columns"),
        ((1010, 1020, 1030), (0.002, 0.002), "rows"),
        ((3, 1001, 1002), (1, 0.1), "none"),
    ],
)
def test_products(write, tmp_path, shape, densities, partition):
    left = random_matrix(*shape[:2], densities[0])
    right = random_matrix(*shape[1:], densities[1], seed=1)
    folder = write(
        "matmul",
        store(tmp_path / "left", left, partition),
        sides={"right": store(tmp_path / "right", right, "columns")},
        args={"partition": partition},
        split_size=100_000,
    )
    product = left @ right
    assert_array_equal(opened(folder).to_numpy(), product)
    assert opened(folder).nonzeros == np.count_nonzero(product)


def test_wrong_products(save, write, tmp_path):
    square = store(tmp_path / "square", np.ones((2, 2)))
    twin = store(tmp_path / "twin", np.ones((2, 2)))
    wide = store(tmp_path / "wide", random_matrix(2, 5000, 0.01))
    large = store(tmp_path / "large", np.broadcast_to(0.0, (2000, 5000)))
    tall = store(tmp_path / "tall", np.ones((5000, 1)))
    for datasets, right, message in [
        ([wide], square, "cannot multiply 2 x 5000 by 2 x 2"),
        ([save("1,2\n3,4\n")], square, "not part of a blocked matrix"),
        ([square], save("1,2\n", "y.csv"), "as a blocked matrix"),
        ([square, twin], square, "one whole"),
        ([wide, store(tmp_path / "other", np.ones((2, 5000)))], tall, "one whole"),
        ([large / "part-00001.mrblocks"], tall, "one whole|too few"),
    ]:
        with pytest.raises(MrjobsError, match=message):
            write("matmul", *datasets, sides={"right": right})
    with pytest.raises(MrjobsError, match="right"):
        write("matmul", square)


@pytest.mark.parametrize("name", ["matrix", "matmul"])
def test_an_output_folder_is_asked_for_before_any_reading(save, tmp_path, name):
    sides = {"right": store(tmp_path / "right", np.ones((2, 2)))}
    with pytest.raises(MrjobsError, match="--output"):
        mrjobs.run(name, save("not,numbers\nat,all\n"), sides=sides, debug=True)
