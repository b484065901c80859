import sys
from collections import Counter

import pytest

from mrjobs import builtin
from mrjobs.errors import UsageError

SPACES = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace() and code != 10]


def script(name):
    return builtin.source(name).decode()


@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize("lower", [False, True])
def test_wordcount_splits_as_python_does(make, repeats, lower):
    text = ("".join(f"Wörd{space}" for space in SPACES) + "\n\n  a\u200bb ΟΔΟΣ  İ\r\n") * repeats
    result = make(script("wordcount"), text, args={"lower": lower}).run()
    assert result.to_dict() == Counter((text.lower() if lower else text).split())


def test_wordcount_reads_tables_as_text(make):
    files = {"a.csv": 'a,b "c\nd\n', "b.jsonl": "{} d\n"}
    result = make(script("wordcount"), files).run(split_size=3)
    assert result.to_dict() == {"a,b": 1, '"c': 1, "d": 2, "{}": 1}


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"pattern": "^a."}, [("one", "ab"), ("two", "a.")]),
        ({"pattern": "a.", "fixed": "true"}, [("two", "a.")]),
        ({"pattern": "ab", "ignore_case": True, "count": "true"}, [("one", 2)]),
        ({"pattern": "a", "invert": "true"}, [("one", "AB")]),
    ],
)
def test_grep(make, args, expected):
    assert list(make(script("grep"), {"one": "ab\nAB\n", "two": "a."}, args=args).run()) == expected


def test_grep_refuses_a_broken_pattern(make):
    assert "--arg fixed=true" in make(script("grep"), args={"pattern": "("}).inspect().message


@pytest.mark.parametrize(
    ("name", "args", "said"),
    [
        ("wordcount", {"x": 1}, "has no argument 'x'; it takes lower"),
        ("grep", {}, "needs --arg pattern="),
        ("grep", {"pattern": "a", "invert": "yes"}, "one of false, true"),
        ("moments", {"column": "x", "order": 5}, "one of 2, 3, 4"),
        ("../engine/task", {}, "no built-in job"),
    ],
)
def test_wrong_arguments_are_refused(name, args, said):
    with pytest.raises(UsageError, match=said):
        builtin.check_arguments(name, args)


def test_choices_may_be_json():
    assert builtin.check_arguments("moments", {"column": ["x"], "order": 3}) is None
    assert builtin.check_arguments("wordcount", {"lower": True}) is None
