"""The built-ins `moments` and `covariance`, on tables and on blocked matrices."""

import json

import numpy as np
import polars as pl
import pytest

import mrjobs
from mrjobs import MrjobsError
from tests.matrix.exact import exact_moments
from tests.matrix.stored import csv_text, random_matrix, store
from tests.matrix.test_states import NIST, X
from tests.support.public import public_file

SYSTEMDS = np.column_stack([X, X * X, np.arange(1.0, 11)])


def run(name, dataset, options=(), **args):
    return mrjobs.run(name, dataset, args=args, debug=True, **dict(options)).to_dict()


@pytest.fixture(params=["csv", "jsonl", "parquet", "blocked"])
def systemds(request, tmp_path):
    path = tmp_path / f"x.{request.param}"
    if request.param == "blocked":
        return store(path, SYSTEMDS, names=["x", "y", "w"])
    frame = pl.DataFrame(SYSTEMDS, ["x", "y", "w"]).cast({"w": int})
    getattr(frame, f"write_{request.param.replace('jsonl', 'ndjson')}")(path)
    return path


@pytest.mark.parametrize(
    ("weight", "expected"),
    [
        ({}, (2.916, -1.0728, 16.6962, 32.504)),
        (
            {"weight": "w"},
            (1.9186975206611567, -1.9315446671675431, 10.879834447832797, 21.81742895622895),
        ),
    ],
)
def test_values_from_systemds(systemds, weight, expected):
    figures = run("moments", systemds, {"split_size": 100}, column="x", **weight)["x"]
    paired = run("covariance", systemds, x="x", y="y", **weight)["x,y"]
    found = (figures["m2"], figures["m3"], figures["m4"], paired["covariance"])
    assert found == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("name", NIST)
def test_nist_sets(name):
    path = public_file(f"nist/{name}.csv")
    certified = json.loads(public_file("nist/certified.json").read_text())[name]
    exact = exact_moments(np.loadtxt(path, skiprows=1))
    size = path.stat().st_size
    for split_size in (size // 17 + 1, size // 3, size):
        figures = run("moments", path, {"split_size": split_size}, column="x")["x"]
        assert figures["count"] == int(certified["n"])
        assert figures["mean"] == pytest.approx(exact["mean"], rel=1e-14, abs=0)
        assert figures["sd"] == pytest.approx(exact["sd"], rel=1e-13, abs=0)
        assert figures["sd"] == pytest.approx(float(certified["sd"]), rel=1e-8)


@pytest.mark.parametrize("split_size", [1, None])
@pytest.mark.parametrize(
    ("text", "args", "expected"),
    [
        ("x\n" + "0.1\n" * 7, {}, {"variance": 0}),
        ("x\n1000000001\n1000000002\n1000000003\n", {}, {"variance": 1}),
        ("x\nNA\nNA\n1e200\n1e200\n", {}, {"mean": 1e200, "m2": 0, "m4": 0, "missing": 2}),
        ("x,w\n9,0\n1,1\n5,3\n", {"weight": "w"}, {"mean": 4, "m2": 3, "m3": -6, "m4": 21}),
        ("x\n5\n", {}, {"m2": 0, "variance": None}),
    ],
)
def test_exact_cases(save, split_size, text, args, expected):
    figures = run("moments", save(text), {"split_size": split_size}, column="x", **args)["x"]
    assert {name: figures[name] for name in expected} == expected


def test_normalised_weights(save):
    path = save("x,w\n" + "".join(f"{x},{1 / 9}\n" for x in range(1, 10)))
    figures = run("moments", path, column="x", weight="w")["x"]
    assert (figures["m2"], figures["variance"]) == (pytest.approx(20 / 3), None)
    assert "weight_kind" in figures["note"]
    figures = run("moments", path, column="x", weight="w", weight_kind="reliability")["x"]
    assert figures["variance"] == pytest.approx(7.5)


@pytest.mark.parametrize("columns", [["a", "b"], '["a", "b", "a"]'])
def test_groups_of_several_columns(save, columns):
    path = save("g,a,b\n007,1,10\n7,5,\n007,3,30\n7,5,2\n")
    result = run("moments", path, column=columns, by="g", order="2")
    assert result == {("007", "a"): 1, ("007", "b"): 100, ("7", "a"): 0, ("7", "b"): 0}


def test_groups_keep_their_type_in_parquet(tmp_path):
    pl.DataFrame({"g": [1, 1, None], "a": [1, 3, 5]}).write_parquet(tmp_path / "x.parquet")
    result = run("moments", tmp_path / "x.parquet", column="a", by="g", order=2)
    assert result == {(1, "a"): 1, (None, "a"): 0}


def test_penguins():
    result = run("moments", public_file("real/penguins.csv"), column="body_mass_g", by="species")
    adelie = result["Adelie", "body_mass_g"]
    assert (adelie["count"], adelie["missing"]) == (151, 1)
    assert adelie["mean"] == pytest.approx(3700.662251655629)


@pytest.mark.parametrize("partition", ["rows", "columns"])
def test_unstored_zeros_are_values(tmp_path, partition):
    values = random_matrix(4200, 1003, density=0.02)
    folder = store(tmp_path / "m", values, partition)
    result = run("moments", folder, {"split_size": 200_000}, column=[0, "1002"])
    for key, figures in result.items():
        column = values[:, int(key)]
        assert (figures["count"], figures["min"]) == (4200, 0)
        assert figures["variance"] == pytest.approx(column.var(ddof=1), rel=1e-12)
    assert len(result) == 2


def test_columns_of_different_blocks(tmp_path):
    values = random_matrix(4200, 1003, density=0.02)
    by_rows = run("covariance", store(tmp_path / "r", values), x="1", y="1001")["1,1001"]
    assert by_rows["covariance"] == pytest.approx(np.cov(values[:, 1], values[:, 1001])[0, 1])
    with pytest.raises(MrjobsError, match="partition=rows"):
        run("covariance", store(tmp_path / "c", values, "columns"), x="1", y="1001")


@pytest.mark.parametrize("weight_columns", [1, 2])
def test_weights_from_a_second_matrix(tmp_path, weight_columns):
    values, weights = random_matrix(2500, 2), random_matrix(2500, weight_columns, 0.2, seed=1)
    data, side = store(tmp_path / "x", values), store(tmp_path / "w", weights, "columns")
    result = run("moments", data, {"split_size": 9000}, column=1, weight_matrix=str(side))
    exact = exact_moments(values[:, 1], weights[:, -1])
    assert {name: result[1][name] for name in exact} == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((11, 1), "10 rows, but weight_matrix has 11"), ((9, 1), "has 9"), ((10, 2), "2 columns")],
)
def test_weights_of_another_shape(tmp_path, shape, message):
    data, side = store(tmp_path / "x", SYSTEMDS), store(tmp_path / "w", np.ones(shape))
    with pytest.raises(MrjobsError, match=message):
        run("covariance", data, x=0, y=1, weight_matrix=str(side))


def test_wrong_calls(save, tmp_path):
    table = save(csv_text(np.array([[1, 1], [2, -1]]), "x,w"))
    matrix = str(store(tmp_path / "m", np.ones((2, 1))))
    for dataset, args, message in [
        (table, {}, "column"),
        (table, {"column": "x", "colour": "red"}, "colour"),
        (table, {"column": "x", "order": "5"}, "order"),
        (table, {"column": []}, "empty list"),
        (table, {"column": [1.5]}, "name or position"),
        (table, {"column": "z"}, "z"),
        (table, {"column": "x", "weight": "w"}, "a weight is negative"),
        (table, {"column": "x", "weight": "w", "weight_matrix": matrix}, "not both"),
        (table, {"column": "x", "weight_matrix": matrix}, "is a table"),
        (matrix, {"column": "1"}, "position from 0 to 0"),
        (matrix, {"column": "0", "weight_matrix": str(table)}, "as a blocked matrix"),
    ]:
        with pytest.raises(MrjobsError, match=message):
            run("moments", dataset, **args)
