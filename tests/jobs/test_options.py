import time

import pytest

from mrjobs import limits
from mrjobs.errors import UsageError
from mrjobs.protocol.options import build_spec


def spec_of(**options):
    return build_spec("wordcount", "d/*", **options)[0]


def test_options_are_read_as_people_write_them():
    read = {"separator": "tab", "header": "no", "na": "NA,-", "skip_rows": "2"}
    spec = spec_of(split_size="1.5 MB", memory="2GiB", nodes="a, b", read=read, reducers="3")
    assert (spec.split_size, spec.memory, spec.nodes) == (1_572_864, 2**31, ("a", "b"))
    assert (spec.read.separator, spec.read.header, spec.read.na) == ("\t", False, ("NA", "-"))
    assert (spec.read.skip_rows, spec.reducers) == (2, 3)


def test_modified_since_takes_a_time_or_an_age():
    assert spec_of(modified_since="2027-01-01T00:00:00Z").modified_since == 1_798_761_600
    assert spec_of(modified_since="2h").modified_since == pytest.approx(time.time() - 7200, abs=600)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split_size": "big"}, "not a size"),
        ({"split_size": 0}, "split-size must be from 1"),
        ({"reducers": 1025}, "reducers must be from 1 to 1,024"),
        ({"timeout": float("nan")}, "timeout must be from"),
        ({"locality": "near"}, "bad locality"),
        ({"modified_since": "03/04/2026"}, "not a time"),
        ({"read": {"sep": ";"}}, "no read option 'sep'"),
        ({"read": {"encoding": "klingon"}}, "unknown encoding"),
        ({"read": {"separator": "::"}}, "one ASCII character"),
        ({"read": {"errors": "surrogateescape"}}, "Invalid enum value"),
        ({"read": {"skip_rows": -1}}, "skip_rows"),
        ({"args": {"x": object()}}, "cannot be written as JSON"),
        ({"args": {"x": "x" * limits.ARGS_BYTES}}, "ship the data as a file"),
        ({"sides": {"../x": "d/x"}}, "without slashes"),
        ({"name": "a\0b"}, "must be UTF-8 text"),
        ({"colour": "red"}, "no option 'colour'"),
    ],
)
def test_a_wrong_option_is_refused_by_name(options, message):
    with pytest.raises(UsageError, match=message) as refusal:
        spec_of(**options)
    assert refusal.value.field in options


def test_an_oversized_script_and_clashing_names_are_refused():
    with pytest.raises(UsageError, match="over the limit of 1 MB"):
        build_spec(("job.py", bytes(limits.SCRIPT_BYTES + 1)), "d")
    with pytest.raises(UsageError, match=r"both named 'job\.py'"):
        build_spec(("job.py", b""), "d", [("job.py", b"")])


def test_too_many_shipped_files_are_refused():
    files = [(str(n), b"") for n in range(limits.SHIPPED_FILES + 1)]
    assert build_spec("wordcount", "d/*", files[1:])
    with pytest.raises(UsageError, match="at most 500 files"):
        build_spec("wordcount", "d/*", files)
