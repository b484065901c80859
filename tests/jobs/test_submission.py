"""What the catalogue says of a built-in is applied when the job is submitted."""

import pytest

from mrjobs.errors import UsageError
from mrjobs.jobs import loading, submission
from mrjobs.jobs.models import Job
from mrjobs.protocol.options import build_spec


def submit(owner, name, **options):
    return submission.submit(owner, *build_spec(name, "d/x", **options))[0]


@pytest.mark.parametrize(
    ("name", "options", "field", "fix"),
    [
        ("matrix", {}, "output", "add --output FOLDER"),
        ("matmul", {"sides": {"right": "d/w"}}, "output", "add --output FOLDER"),
        ("matmul", {"output": "d/out"}, "sides", "add --side right=PATH"),
        ("moments", {"args": {"column": 0, "weight_matrix": ""}}, "args", "not empty"),
    ],
)
def test_a_built_in_that_lacks_something_is_never_stored(owner, name, options, field, fix):
    with pytest.raises(UsageError, match=fix) as refusal:
        submit(owner, name, **options)
    assert refusal.value.field == field
    assert not Job.objects.exists()


@pytest.mark.parametrize(
    ("path", "earlier", "sides"),
    [
        ("./d/new", {}, {"weight_matrix": "d/new"}),
        ("d/new", {"weight_matrix": "d/old"}, {"weight_matrix": "d/new"}),  # An edited copy.
        (None, {}, {}),
    ],
)
def test_an_argument_that_names_a_dataset_becomes_a_side_input(owner, path, earlier, sides):
    job = submit(owner, "moments", args={"column": 0, "weight_matrix": path}, sides=earlier)
    assert job.spec.sides == sides


def test_only_the_built_in_that_asks_for_it_looks_for_a_sidecar(owner):
    assert loading.request_of(submit(owner, "matrix", output="d/out")).reads_sidecar
    assert not loading.request_of(submit(owner, "wordcount")).reads_sidecar
