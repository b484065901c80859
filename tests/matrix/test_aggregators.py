"""`agg.moments` and `agg.covariance` in users' scripts."""

import textwrap
from decimal import Decimal

import pytest

import mrjobs
from mrjobs import MrjobsError


@pytest.fixture
def aggregate(tmp_path):
    """Runs a job that emits each line's Python value under its key."""

    def run(reducer, pairs, **options):
        (tmp_path / "in.txt").write_text("".join(f"{pair!r}\n" for pair in pairs))
        script = f"""
            from decimal import Decimal
            from mrjobs import agg

            def map_line(line, emit):
                emit(*eval(line))

            reducer = {reducer}
        """
        (tmp_path / "job.py").write_text(textwrap.dedent(script))
        return mrjobs.run(tmp_path / "job.py", tmp_path / "in.txt", debug=True, **options).to_dict()

    return run


@pytest.mark.parametrize("split_size", [1, 30, None])
def test_values_of_every_numeric_type(aggregate, split_size):
    pairs = [("k", 1), ("k", 2.0), ("k", None), ("k", Decimal(6)), ("empty", None)]
    result = aggregate("agg.moments", pairs, split_size=split_size)
    assert result["k"] == pytest.approx(
        {"count": 3, "missing": 1, "weight": 3, "min": 1, "max": 6, "mean": 3}
        | {"m2": 14 / 3, "m3": 6, "m4": 98 / 3, "variance": 7, "sd": 7**0.5}
        | {"skewness": 6 / (14 / 3) ** 1.5, "kurtosis": -1.5}
    )
    assert (result["empty"]["count"], result["empty"]["mean"]) == (0, None)


@pytest.mark.parametrize("split_size", [1, None])
def test_a_value_without_a_weight_counts_once(aggregate, split_size):
    pairs = [("k", 1), ("k", (5, 3)), ("k", (9, 0)), ("k", (7, None)), ("k", None)]
    figures = aggregate("agg.moments", pairs, split_size=split_size)["k"]
    names = ("count", "missing", "mean", "m2", "m3", "m4")
    assert [figures[name] for name in names] == [2, 2, 4, 3, -6, 21]


@pytest.mark.parametrize("split_size", [1, None])
def test_covariance(aggregate, split_size):
    pairs = [("k", (1, 2)), ("k", (3, 6, 2)), ("k", (4, None)), ("k", None)]
    assert aggregate("agg.covariance", pairs, split_size=split_size)["k"] == pytest.approx(
        {"count": 2, "missing": 2, "weight": 3, "mean_x": 7 / 3, "mean_y": 14 / 3}
        | {"covariance": 8 / 3, "population_covariance": 16 / 9, "correlation": 1}
    )


def test_configured_among_other_aggregators(aggregate):
    reducer = (
        "{'m2': agg.moments(order=2).of('x'), 'm3': agg.moments(order=3).of('x'), 'n': agg.count}"
    )
    result = aggregate(reducer, [("k", {"x": 1}), ("k", {"x": 3})])
    assert result == {"k": {"m2": 1, "m3": 0, "n": 2}}


@pytest.mark.parametrize("reducers", [1, 7])
def test_only_keys_with_fractional_weights_get_a_note(aggregate, reducers):
    pairs = [(key, (x, weight)) for key, weight in [("whole", 2), ("part", 0.75)] for x in (1, 2)]
    result = aggregate("agg.moments", pairs, reducers=reducers)
    assert "note" not in result["whole"]
    assert result["part"]["variance"] is None
    assert "weight_kind" in result["part"]["note"]


@pytest.mark.parametrize(
    ("reducer", "value", "message"),
    [
        ("agg.moments", "5", "agg.moments.*str"),
        ("agg.moments", (1, 2, 3), r"x or \(x, weight\)"),
        ("agg.moments", (1, -2), "negative"),
        ("agg.covariance", 1, r"\(x, y\)"),
        ("agg.covariance", (1,), r"\(x, y\)"),
        ("agg.moments(order=5)", 1, "2, 3 or 4"),
        ("agg.covariance(weight_kind='heavy')", (1, 2), "frequency or reliability"),
    ],
)
def test_wrong_values(aggregate, reducer, value, message):
    with pytest.raises(MrjobsError, match=message):
        aggregate(reducer, [("good", (1, 2)), ("k", value)])
