"""The form's own work. What needs a node to answer is in the browser tests."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from dashboard import previews, scripts
from dashboard.forms.job import JobForm, filled_from
from dashboard.forms.options import GROUPS
from mrjobs import limits
from mrjobs.jobs import store
from mrjobs.jobs.models import Job
from mrjobs.protocol.options import Options, build_spec
from mrjobs.storage.patterns import could_match
from tests.pages.records import SCRIPT, store_job, store_node

TYPED = {"program": "script", "script": SCRIPT, "datasets": "logs/a\r\n\r\n logs/b "}
EVERY_OPTION = {
    "args": {"year": "2026", "n": 2**70, "lines": "a\nb", "a=b": "c", " pad": " x", "no": None},
    "inputs": {"orders": ["shop/a", "shop/b"], "people": "crm/*.csv"},
    "sides": {"rates": "ref/rates.csv"},
    "read": {"separator": "\t", "header": False, "na": ["-", "?"], "skip_rows": 2},
    "modified_since": 1_800_000_000.25,
    "split_size": "3MB",
    "partition_max": 4,
    "reducers": 5,
    "max_bad_records": 6,
    "timeout": 7.5,
    "memory": "1GB",
    "output": "out/today",
    "output_format": "csv",
    "name": "everything",
    "priority": -3,
    "nodes": ["a", "b"],
    "locality": "strict",
    "max_attempts": 9,
    "wait_for_nodes": 0,
    "allow_missing": True,
    "reuse": False,
}


def test_a_job_is_submitted_as_typed_and_waits_when_there_is_no_node(owner):
    helper = SimpleUploadedFile("helper.py", b"X = 1")
    typed = {"script": SCRIPT.replace("\n", "\r\n"), "args": "a = b=c", "files": [helper]}
    response = owner.post("/jobs/new/", TYPED | typed | {"args_json": '{"n": [1]}'})
    job = Job.objects.get()
    assert response.url == f"/jobs/{job.id}/"
    expected, _ = build_spec(
        ("job.py", SCRIPT.encode()),
        ["logs/a", "logs/b"],
        [("helper.py", b"X = 1")],
        args={"a": "b=c", "n": [1]},
    )
    assert job.spec == expected


def test_the_form_offers_every_option():
    assert EVERY_OPTION.keys() == Options.__annotations__.keys()
    offered = {name.removeprefix("no_") for names in GROUPS.values() for name in names}
    assert offered | {"args", "name"} == EVERY_OPTION.keys()


@pytest.mark.parametrize(
    ("program", "files", "options"),
    [
        (("mine.py", SCRIPT.encode()), [("stop.txt", b"the")], EVERY_OPTION),
        (("old.py", "# coding: latin-1\nX = 'é'\n".encode("latin-1")), [], {}),
        ("grep", [], {"args": {"pattern": " a+ ", "invert": True, "fixed": "false"}}),
        ("moments", [], {"args": {"column": ["x", "y"], "order": 3, "by": "city"}}),
    ],
)
def test_edit_and_resubmit_gives_the_same_job_until_something_is_changed(program, files, options):
    spec, uploads = build_spec(program, "logs/**", files, **options)
    store.keep_uploads(uploads)
    form = JobForm(filled_from(spec), earlier=spec)
    assert form.errors == {}
    again, uploads_again = form.build()
    assert filled_from(again) == filled_from(spec)
    assert uploads_again == uploads
    for name in set(spec.__struct_fields__) - {"args"}:
        assert getattr(again, name) == getattr(spec, name), name
    assert json.loads(again.args) == json.loads(spec.args)


def test_a_shipped_file_is_kept_replaced_or_dropped(owner):
    earlier = store_job(owner, files=[("kept", b"1"), ("replaced", b"2"), ("dropped", b"3")])
    typed = {"kept_files": ["kept", "replaced"], "files": [SimpleUploadedFile("replaced", b"4")]}
    owner.post(f"/jobs/{earlier.id}/edit/", TYPED | typed)
    shipped = Job.objects.get(state="queued").spec.files
    assert {f.name: store.read_upload(f) for f in shipped} == {"kept": b"1", "replaced": b"4"}


@pytest.mark.parametrize(
    ("typed", "field", "message"),
    [
        ({"datasets": ""}, "datasets", "name a dataset"),
        ({"datasets": "/var/log"}, "datasets", "name of a root"),
        ({"args": "year"}, "args", "NAME=VALUE"),
        ({"args": "a=1", "args_json": '{"a": 1}'}, "args_json", "twice"),
        ({"args_json": "[" * 100_000}, "args_json", "not JSON"),
        ({"read": "sep=;"}, "read", "no read option"),
        ({"split_size": "huge"}, "split_size", "not a size"),
        ({"reducers": "0"}, "reducers", "must be from 1"),
        ({"timeout": "nan"}, "timeout", "timeout"),
        ({"output": "out/*"}, "output", "without wildcards"),
        ({"script_name": "../job.py"}, "script", "without slashes"),
        ({"program": "grep"}, "grep-pattern", "pattern"),
    ],
)
def test_an_error_is_beside_its_field_and_nothing_typed_is_lost(owner, typed, field, message):
    response = owner.post("/jobs/new/", TYPED | {"name": "typed with care"} | typed)
    errors = response.context["form"].errors
    assert list(errors) == [field]
    assert message in errors[field][0].lower() or message in errors[field][0]
    assert "typed with care" in response.text
    assert "1 / len(line)" in response.text
    assert not Job.objects.exists()


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"output": "logs//new/"}, "output"),
        ({"nodes": "absent"}, "nodes"),
        ({"datasets": "absent/*"}, "datasets"),
    ],
)
def test_what_the_cluster_refuses_is_beside_its_field_too(owner, typed, field):
    store_node(state="offline")
    assert list(owner.post("/jobs/new/", TYPED | typed).context["form"].errors) == [field]
    assert not Job.objects.exists()


@pytest.mark.parametrize("action", ["submit", "sample", "plan"])
def test_a_new_user_may_not_run_a_script_by_any_button(outsider, action):
    assert "built-in jobs only" in outsider.post("/jobs/new/", TYPED | {"action": action}).text
    assert not Job.objects.exists()


def test_a_new_user_starts_on_a_built_in_and_may_run_it(outsider):
    program = outsider.get("/jobs/new/").context["form"]["program"].value()
    outsider.post("/jobs/new/", TYPED | {"program": program, "args": "left over from a script"})
    spec = Job.objects.get().spec
    assert (spec.builtin, spec.script, spec.args) == ("wordcount", None, "{}")


def test_an_oversized_form_is_refused_unread(owner, client):
    for browser, length in ((owner, 2 * limits.UPLOAD_BYTES), (client, limits.UPLOAD_BYTES)):
        assert browser.post("/jobs/new/", TYPED, CONTENT_LENGTH=str(length)).status_code == 413


def test_the_examples_on_offer_are_job_scripts():
    offered = {example.name: example for example in scripts.examples()}
    assert "def map_line" in offered["wordcount.py"].text
    assert not any("Client(" in example.text for example in offered.values())


@pytest.mark.parametrize("name", ["a[1].csv", "what?", "*", "{a,b}", "ends in a space "])
def test_a_job_can_be_started_from_a_file_of_any_name(name):
    pattern = previews.as_pattern(f"logs/{name}").strip()
    assert could_match(pattern, f"logs/{name}")
    assert not any(could_match(pattern, f"logs/{other}") for other in ("a1.csv", "whats", "a"))
