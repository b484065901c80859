"""`read_matrix`."""

import gzip
import io
import json
import os
import threading
import tracemalloc

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from scipy import sparse

from mrjobs import UsageError, read_matrix
from mrjobs.errors import InputError
from mrjobs.matrix import parallel, stack
from tests.matrix.stored import csv_text, random_matrix, store


@pytest.fixture(params=[1, 5, 2**20], ids=lambda size: f"split{size}")
def any_split_size(request, monkeypatch):
    monkeypatch.setattr(parallel, "SPLIT_BYTES", request.param)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1,2\n3,4\n", {}, [[1, 2], [3, 4]]),
        ("a,b\n1,2\n3,4", {}, [[1, 2], [3, 4]]),
        ("\ufeffa,b\r\n\r\n1,2\r\n3,4\r\n\r\n", {}, [[1, 2], [3, 4]]),
        ('"a\nb",c\n"1", 2 \n', {}, [[1, 2]]),
        ("2020,2021\n1,2\n", {"header": True}, [[1, 2]]),
        ("id,2021\n1,2\n", {"header": True}, [[1, 2]]),
        ("a;b\n1,5;2\n", {"decimal": ","}, [[1.5, 2]]),
        ("1\t2\n", {}, [[1, 2]]),
        ("1 2\n", {"separator": " "}, [[1, 2]]),
        ("NA,NA\n1e3,-inf\n", {}, [[nan, nan], [1000, -np.inf]]),
        ("1,\nNA,4\n", {}, [[1, nan], [nan, 4]]),
        ("1,\nNA,4\n", {"fill": 0}, [[1, 0], [nan, 4]]),
        ("1,2\n,\n3,4\n", {"fill": 9}, [[1, 2], [9, 9], [3, 4]]),
        ("1,?\n", {"na": "?", "fill": None}, [[1, nan]]),
        ("1,-999\n", {"na": ["-999"]}, [[1, nan]]),
        ("title\n# note\n1,2\n", {"skip_rows": 1, "comment": "#"}, [[1, 2]]),
        ("1,2\n", {"rows": 1, "cols": 2}, [[1, 2]]),
    ],
)
def test_spellings(save, any_split_size, text, options, expected):
    for source in (save(text), io.BytesIO(text.encode()), io.StringIO(text)):
        matrix = read_matrix(source, **options)
        assert matrix.dtype == np.float64
        assert_array_equal(matrix, np.array(expected, dtype=float), strict=True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,2\n3\n", {}, "line 3"),
        ("a,b\n1,2\n3,4\n5,6,7\n", {}, "line 4"),
        ("a,b\n1,2\n\n3,four\n", {}, "line 4.*four"),
        ("id,2021\n1,2\n", {}, "line 1.*id"),
        ("a,b\n1,2\n", {"header": False}, "line 1"),
        ("1,2\n3,4\n5,\n", {"fill": None}, "line 3: column 2 is empty"),
        ("", {}, "no rows"),
        ("a,b\n", {}, "no rows"),
        ("1,2\n3,4\n", {"rows": 1}, "2 x 2.*1 x 2"),
        ("1,2\n3,4\n", {"rows": 5, "cols": 1}, "2 x 2.*5 x 1"),
    ],
)
def test_errors_give_the_position(save, any_split_size, text, options, message):
    with pytest.raises(InputError, match=rf"x\.csv.*{message}"):
        read_matrix(save(text), **options)
    with pytest.raises(InputError, match=message):
        read_matrix(io.StringIO(text), **options)


@pytest.mark.parametrize(
    "options",
    [{"rows": -1}, {"cols": 1.5}, {"fill": "zero"}, {"sparse": "yes"}, {"separator": "::"}],
)
def test_wrong_options(save, options):
    with pytest.raises(UsageError, match=next(iter(options))):
        read_matrix(save("1\n"), **options)


def test_nothing_to_read(tmp_path):
    for source in (tmp_path / "absent.csv", tmp_path / "*.csv", tmp_path):
        with pytest.raises(InputError, match=r"no such file|no files"):
            read_matrix(source)
    with pytest.raises(UsageError, match="a path or an open stream"):
        read_matrix([[1, 2]])


@pytest.mark.parametrize("as_sparse", [False, True])
def test_a_larger_declared_shape_pads_and_warns(save, as_sparse):
    with pytest.warns(UserWarning, match="1 x 2.*2 x 3"):
        matrix = read_matrix(save("1,2\n"), rows=2, cols=3, sparse=as_sparse)
    assert_array_equal(matrix.toarray() if as_sparse else matrix, [[1, 2, 0], [0, 0, 0]])


def test_empty_rows_at_the_end_are_kept_with_a_warning(save, recwarn):
    path = save("a,b\n1,2\n,\n")
    assert_array_equal(read_matrix(path, fill=nan), [[1, 2], [nan, nan]])
    assert not recwarn
    with pytest.warns(UserWarning, match="last row has no values"):
        assert_array_equal(read_matrix(path), [[1, 2], [nan, nan]])


@pytest.mark.filterwarnings("error")
def test_one_column_may_end_in_a_missing_value(save):
    assert_array_equal(read_matrix(save("1\nNA\n")), [[1], [nan]])


def test_advice_names_keyword_arguments(save):
    with pytest.raises(InputError, match="add na="):
        read_matrix(save("1,2\n?,4\n"))


def test_sparse_means_under_forty_percent(save):
    assert isinstance(read_matrix(save("1,NA,0,0,0\n")), np.ndarray)
    thin = save("1,1,0,0,0\n1,0,0,0,0\n")
    assert read_matrix(thin).format == "csr"
    assert read_matrix(thin).nnz == 3
    assert isinstance(read_matrix(thin, sparse=False), np.ndarray)
    assert read_matrix(save("1,2\n"), sparse=True).format == "csr"


@pytest.mark.parametrize("densities", [(1, 1), (0.01, 0.01), (1, 0.01), (0.01, 1), (0.5, 0, 0)])
def test_row_order_survives_changes_of_density(save, monkeypatch, densities):
    monkeypatch.setattr(parallel, "SPLIT_BYTES", 50_000)
    values = np.vstack([random_matrix(1200, 50, each, seed) for seed, each in enumerate(densities)])
    matrix = read_matrix(save(csv_text(values)))
    assert sparse.issparse(matrix) == (np.mean(densities) < 0.4)
    assert_array_equal(matrix.toarray() if sparse.issparse(matrix) else matrix, values)


def test_a_large_sparse_matrix_is_never_dense(save, monkeypatch):
    monkeypatch.setattr(parallel, "SPLIT_BYTES", 200_000)
    monkeypatch.setattr(parallel.pl, "thread_pool_size", lambda: 2)
    # tracemalloc sees NumPy's memory, but not a mapping.
    monkeypatch.setattr(stack, "_reserve", lambda *shape: np.empty(shape))
    path = save(("1" + ",0" * 99 + "\n") * 60_000)
    tracemalloc.start()
    try:
        matrix = read_matrix(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (matrix.shape, matrix.nnz) == ((60_000, 100), 60_000)
    assert peak < 60_000 * 100 * 8 / 3


@pytest.mark.parametrize("expected_rows", [0, 30_000, 10**15])
def test_a_large_result_is_an_ordinary_array_however_its_size_was_guessed(expected_rows):
    values = np.arange(1.0, 1_200_001).reshape(-1, 50)
    rows = stack.Stack(50, None)
    for run in np.split(values, 8):
        rows.add(run, run.size, expected_rows)
    matrix = rows.finish(values.shape)
    assert type(matrix) is np.ndarray
    assert matrix.flags.c_contiguous
    matrix += 1
    assert_array_equal(matrix, values + 1)


def test_floats_come_back_exactly(save):
    values = np.random.default_rng(0).normal(size=(200, 3)) * 10.0 ** np.array([-300, 0, 300])
    path = save("".join(",".join(map(repr, row)) + "\n" for row in values.tolist()))
    assert_array_equal(read_matrix(path), values)


@pytest.mark.parametrize(
    ("parts", "options"),
    [
        (["a,b\n1,2\n", "3,4\n", "5,6\n"], {}),
        (["a,b\n1,2\n", "3,4\n", "5,6\n"], {"header": True}),
        (["a,b\n", "", "1,2\n3,4\n", "a,b\n5,6\n"], {"header": True}),
        (["a,b\n1,2\n", "B,a\n4,3\n6,5\n"], {}),
        (["0,1\n1,2\n", "0,1\n3,4\n5,6\n"], {"header": True}),
        (["3,4\n1,2\n", "3,4\n", "5,6\n"], {"header": True}),
        (["", "1,2\n3,4", "5,6"], {}),
    ],
)
def test_parts(save, tmp_path, any_split_size, parts, options):
    save("", "m/_SUCCESS")
    for number, text in enumerate(parts):
        save(text, f"m/part-{number}")
    for source in (tmp_path / "m", f"{tmp_path}/m/part-*"):
        assert_array_equal(read_matrix(source, **options), [[1, 2], [3, 4], [5, 6]])


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["1,2\n", "1,2,3\n"], "3 columns, but .*part-0 has 2"),
        (["a,b\n1,2\n", "a,c\n1,2\n"], "'a,c', but .*part-0 begins with 'a,b'"),
        (["1\n", "oops\n2\n"], "'oops', but .*part-0 has no header"),
        (["1\n2\n3\n", "4\nx\n"], "line 2"),
    ],
)
def test_parts_that_disagree(save, tmp_path, any_split_size, parts, message):
    for number, text in enumerate(parts):
        save(text, f"m/part-{number}")
    with pytest.raises(InputError, match=f"part-1.*{message}"):
        read_matrix(tmp_path / "m")


def test_compressed_files_and_pipes(save):
    path = save(gzip.compress(b"a,b\n1,2\n"), "x.csv.gz")
    assert_array_equal(read_matrix(path), [[1, 2]])
    with gzip.open(path, "rt") as stream:
        assert_array_equal(read_matrix(stream), [[1, 2]])

    reading, writing = os.pipe()

    def feed():
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(b"1,2\n" * 50_000)

    threading.Thread(target=feed).start()
    with os.fdopen(reading, "rb", buffering=0) as pipe:
        assert read_matrix(pipe).sum(axis=0).tolist() == [50_000, 100_000]


class TestSidecar:
    def test_defaults_are_no_header_and_zero_for_empty(self, save):
        save("{}", "x.csv.mtd")
        assert_array_equal(read_matrix(save("1,\n3,4\n")), [[1, 0], [3, 4]])
        with pytest.raises(InputError, match="line 1"):
            read_matrix(save("a,b\n3,4\n"))

    @pytest.mark.parametrize("na", [["?", "none"], "?·none"])
    def test_every_field(self, save, tmp_path, na):
        fields = {"data_type": "matrix", "format": "csv", "rows": 2, "cols": 2, "nnz": 3}
        fields |= {"sep": ":", "header": True, "fill": True, "default": 7, "naStrings": na}
        save(json.dumps(fields), "x.csv.mtd")
        for source in (save("1:2\n?:\n3:none\n"), tmp_path / "*.csv", tmp_path):
            assert_array_equal(read_matrix(source), [[nan, 7], [3, nan]])

    def test_arguments_win(self, save):
        save('{"rows": 1, "header": true, "default": 7}', "x.csv.mtd")
        matrix = read_matrix(save("1,\n3,4\n"), rows=2, header=False, fill=nan)
        assert_array_equal(matrix, [[1, nan], [3, 4]])

    def test_of_a_folder(self, save, tmp_path):
        save('{"rows": 2, "cols": -1, "header": true}', "m.mtd")
        save("C1,C2\n1,2\n", "m/0-m-00000")
        save("3,4\n", "m/0-m-00001")
        assert_array_equal(read_matrix(f"{tmp_path}/m/"), [[1, 2], [3, 4]])

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ('{"fill": false}', "column 2 is empty"),
            ('{"rows": 1}', "2 x 2.*1 x 2"),
            ('{"format": "text"}', "mtd.*'text'"),
            ('{"rows": "many"}', "mtd.*rows"),
            ("rows=2", "mtd.*not a valid"),
        ],
    )
    def test_errors(self, save, text, message):
        save(text, "x.csv.mtd")
        with pytest.raises(InputError, match=message):
            read_matrix(save("1,\n3,4\n"))

    def test_several_are_not_ignored(self, save, tmp_path):
        for name in ("a.csv", "b.csv"):
            save("1,\n", name)
            save("{}", f"{name}.mtd")
        with pytest.raises(InputError, match="read each by its own name"):
            read_matrix(tmp_path / "*.csv")


@pytest.mark.parametrize("density", [0.05, 0.9])
def test_a_blocked_matrix(tmp_path, density):
    values = random_matrix(1100, 1050, density)
    folder = store(tmp_path / "m", values, "columns")
    assert sparse.issparse(read_matrix(folder)) == (density < 0.4)
    assert_array_equal(read_matrix(folder, sparse=False), values)
    assert_array_equal(read_matrix(folder, sparse=True).toarray(), values)
    with pytest.raises(InputError, match="as a blocked matrix"):
        read_matrix(folder / "part-00000.mrblocks")
