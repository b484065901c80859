import fnmatch
import random

import pytest

from mrjobs.errors import UsageError
from mrjobs.protocol.files import RootInfo
from mrjobs.storage.patterns import could_match, is_literal, normalise, root_of


def test_normalise_gives_one_spelling():
    assert normalise("./logs//2027/./") == "logs/2027"
    assert normalise("logs/caf\udce9") == "logs/caf\\xe9"


@pytest.mark.parametrize(
    "pattern",
    [
        *("", ".", "/var/log", "~/logs", "logs/../etc", "logs/{a,..}/x", "logs/{a,b/..}"),
        *("a\0b", "a\ud800", "webhdfs://nn/x", "a/{1..99999999999}", "a" * 5000, "{a,b}/" * 20),
    ],
    ids=lambda pattern: ascii(pattern[:20]),
)
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(UsageError):
        normalise(pattern)


def test_is_literal():
    assert all(map(is_literal, ["a/b.txt", "a[b", "{a}", "a\\b", "webhdfs://[::1]/a?user.name=x"]))
    assert not any(map(is_literal, ["a/*", "a?", "a[1]", "{a,b}", "{1..3}", "a{,b}"]))


@pytest.mark.parametrize(
    ("pattern", "expected"),
    {
        "logs": True,
        "logs/web1/a.log": True,
        "logs/*/access.log": True,
        "l*": True,
        "**/*.gz": True,
        "{logs/web1,other}/x": True,
        "logs/web{1..3}": True,
        "log": False,
        "logs/web10": False,
        "logs/web2/*": False,
        "logs/*.gz": False,
        "Logs/*": False,
    }.items(),
)
def test_could_match(pattern, expected):
    assert could_match(pattern, "logs/web1") is expected


def test_root_of_takes_the_innermost():
    roots = [RootInfo("logs", "/a"), RootInfo("logs/web1", "/b")]
    assert root_of("logs/web1/x", roots) == roots[1]
    assert root_of("logs/web10/x", roots) == root_of("logs", roots) == roots[0]
    assert root_of("logs2/x", roots) is None


def test_classes_ranges_and_empty_alternatives(write, paths):
    write("a1", "ab", "d/a2", "08", "09", "10")
    assert paths("r/a[[:digit:]]") == paths("r/a[^b]") == paths("r/a[!b]") == ["r/a1"]
    assert paths("r/{09..11}") == ["r/09", "r/10"]
    assert paths("r/{,d}/a[0-9]") == ["r/a1", "r/d/a2"]


def test_many_stars_do_not_take_for_ever(write, paths):
    write("a" * 200, "/".join("a" * 30))
    assert paths("r/" + "*a" * 30 + "b", "r/" + "**/a/" * 20 + "b") == []


def matches(parts, names):
    if not parts:
        return not any(name.startswith(".") for name in names)
    if parts[0] == "**":
        return matches(parts[1:], names) or (
            bool(names) and not names[0].startswith(".") and matches(parts, names[1:])
        )
    if not names or (names[0].startswith(".") and not parts[0].startswith(".")):
        return False
    return fnmatch.fnmatchcase(names[0], parts[0]) and matches(parts[1:], names[1:])


def test_listings_agree_with_a_plain_matcher(write, namespace):
    rng = random.Random(3)
    folders, leaves = ["a", "b", "ab", ".h"], ["a.x", "b.x", "b.y", ".h.x"]
    files = {
        "/".join([*rng.choices(folders, k=rng.randrange(4)), rng.choice(leaves)]) for _ in range(90)
    }
    write(*files)
    parts = [*folders, *leaves, "*", "**", "**", "?", "a*", "*.x", "[ab].?", ".*"]
    for _ in range(150):
        patterns = [rng.choices(parts, k=rng.randint(1, 4)) for _ in range(rng.randint(1, 4))]
        expected = {
            f"r/{file}": found
            for file in files
            if (found := tuple(i for i, p in enumerate(patterns) if matches(p, file.split("/"))))
        }
        listing = namespace.list(["/".join(["r", *pattern]) for pattern in patterns])
        assert {file.path: file.patterns for file in listing.files} == expected, patterns
