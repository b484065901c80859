import io
import json
import math
from urllib.parse import urlencode

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import encode_multipart

from dashboard.api.submissions import Submission
from mrjobs import limits
from mrjobs.jobs import store
from mrjobs.jobs.models import Job
from mrjobs.protocol.options import Options

SCRIPT = "def map_line(line, emit):\n    emit(line, 1)\n\nreducer = None\n"
WORDCOUNT = {"builtin": "wordcount", "datasets": ["data"]}


def spec_of(response):
    assert response.status_code == 201, response.content
    return Job.objects.get(id=response.json()["id"]).spec


def test_every_option_can_be_given():
    assert set(Options.__annotations__) <= set(Submission.__struct_fields__)


def test_a_script_as_text_in_json(owner):
    body = {"script": SCRIPT, "datasets": "data/*", "split_size": "2KB", "files": {"a.txt": "é"}}
    response = owner.post("/api/jobs/", body)
    spec = spec_of(response)
    assert (spec.patterns, spec.split_size) == (("data/*",), 2048)
    assert store.read_upload(spec.files[0]) == "é".encode()
    assert owner.get(f"{response['Location']}script/").content.decode() == SCRIPT
    assert owner.get(response["Location"]).json()["state"] == "queued"


def test_the_most_files_that_a_job_may_ship(owner):
    def ship(count):
        files = [SimpleUploadedFile(f"{n}.txt", b"x") for n in range(count)]
        script = SimpleUploadedFile("job.py", SCRIPT.encode())
        form = {"script": script, "files": files, "datasets": "data"}
        return owner.post("/api/jobs/", form, format="multipart")

    assert len(spec_of(ship(limits.SHIPPED_FILES)).files) == limits.SHIPPED_FILES
    refused = ship(limits.SHIPPED_FILES + 1)
    assert refused.status_code == 400 and "--side" in refused.json()["detail"]


def test_a_form_with_attached_files(owner):
    form = {
        "script": SimpleUploadedFile("count.py", SCRIPT.encode()),
        "files": [SimpleUploadedFile("a.bin", b"\xff\0"), SimpleUploadedFile("empty", b"")],
        "datasets": ["data/a", "data/b"],
        "args": '{"year": 2026}',
        "allow_missing": "true",
        "options": '{"reducers": 3}',
    }
    spec = spec_of(owner.post("/api/jobs/", form, format="multipart"))
    assert (spec.script.name, spec.patterns) == ("count.py", ("data/a", "data/b"))
    assert (json.loads(spec.args), spec.reducers, spec.allow_missing) == ({"year": 2026}, 3, True)
    assert [store.read_upload(file) for file in spec.files] == [b"\xff\0", b""]


@pytest.mark.parametrize("body", [json.dumps(WORDCOUNT), "builtin=wordcount&datasets=data"])
@pytest.mark.parametrize("address", ["/api/jobs/", "/api/jobs"])
def test_what_plain_curl_sends(owner, body, address):
    response = owner.post(address, body, content_type="application/x-www-form-urlencoded")
    assert spec_of(response).builtin == "wordcount"


def test_arguments_arrive_unchanged(owner):
    args = {"wide": 2**80, "nan": math.nan, "text": "7", "half": "\ud800", "whole": 1.0}
    body = json.dumps({"script": SCRIPT, "datasets": ["data"], "args": args})
    spec = spec_of(owner.post("/api/jobs/", body, content_type="application/json"))
    assert spec.args == json.dumps(args)


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"builtin": None}, "script", "either"),
        ({"script": SCRIPT}, "script", "either"),
        ({"datasets": []}, "datasets", "name a dataset"),
        ({"datasets": ["../x"]}, "datasets", ".."),
        ({"datasets": [1]}, "datasets", "Expected `str`"),
        ({"reducers": 0}, "reducers", "from 1"),
        ({"reducers": "many"}, "reducers", "Expected `int"),
        ({"split_size": "big"}, "split_size", "not a size"),
        ({"read": {"colour": "red"}}, "read", "no read option"),
        ({"name": "a\0"}, "name", "UTF-8 text"),
        ({"args": {"unheard_of": 1}}, "args", "unheard_of"),
        ({"reducer": 2}, None, "unknown field `reducer`"),
    ],
)
def test_a_wrong_call_names_its_field(owner, change, field, words):
    response = owner.post("/api/jobs/", WORDCOUNT | change)
    assert (response.status_code, response.json().get("field")) == (400, field)
    assert words in response.json()["detail"]
    assert not Job.objects.exists()


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b"null",
        b"\xff\xfe\xfd",
        b"[" * 100_000,
        b'{"\\ud800": 1}',
        b'{"script": "\\ud800", "datasets": "d"}',
        b'{"builtin": "\\ud800", "datasets": "d"}',
        b'{"builtin": "grep", "datasets": "d", "timeout": 1' + b"0" * 400 + b"}",
    ],
    ids=lambda body: repr(body[:40]),
)
def test_a_malformed_body_is_refused(owner, body):
    assert owner.post("/api/jobs/", body, content_type="application/json").status_code == 400


def test_scripts_need_the_permission_and_builtins_do_not(outsider):
    response = outsider.post("/api/jobs/", {"script": SCRIPT, "datasets": ["data"]})
    assert response.status_code == 403
    assert "built-in" in response.json()["detail"]
    assert outsider.submit()


def test_an_idempotency_key_makes_one_job_for_each_user(owner, outsider):
    def post(caller, **change):
        return caller.post("/api/jobs/", WORDCOUNT | change, headers={"Idempotency-Key": "k"})

    first, again, other = post(owner), post(owner), post(outsider)
    assert (first.status_code, again.status_code, other.status_code) == (201, 200, 201)
    assert first.json()["id"] == again.json()["id"] != other.json()["id"]
    assert post(owner, reducers=2).status_code == 409


class Unread:
    def read(self, *_):
        raise AssertionError("the body was read")

    readline = read


@pytest.mark.parametrize(
    ("kind", "size"),
    [("application/json", 64 * limits.MB), ("multipart/form-data; boundary=x", limits.GB)],
)
@pytest.mark.parametrize("by_session", [False, True])
def test_a_large_body_is_refused_unread(owner, kind, size, by_session):
    if by_session:
        owner.credentials()
        owner.force_login(owner.user)
    body = {"CONTENT_TYPE": kind, "CONTENT_LENGTH": str(size), "wsgi.input": Unread()}
    response = owner.request(REQUEST_METHOD="POST", PATH_INFO="/api/jobs/", **body)
    assert response.status_code == 413
    assert "MB" in response.json()["detail"]


@pytest.mark.parametrize("kind", ["multipart", "urlencoded"])
def test_a_form_that_breaks_off_is_not_taken_for_a_shorter_one(owner, kind):
    form = {"builtin": "wordcount", "datasets": ["data/one", "data/two"]}
    body = encode_multipart("edge", form) if kind == "multipart" else urlencode(form, True).encode()
    types = {"multipart": "multipart/form-data; boundary=edge"}
    request = {
        "CONTENT_TYPE": types.get(kind, "application/x-www-form-urlencoded"),
        "CONTENT_LENGTH": str(len(body)),
        "wsgi.input": io.BytesIO(body[: body.index(b"two")]),
    }
    response = owner.request(REQUEST_METHOD="POST", PATH_INFO="/api/jobs/", **request)
    assert response.json() == {"detail": "the request broke off before its end"}


def test_an_anonymous_body_is_refused_unread(client, db):
    body = {"CONTENT_TYPE": "application/json", "CONTENT_LENGTH": "100", "wsgi.input": Unread()}
    assert client.request(REQUEST_METHOD="POST", PATH_INFO="/api/jobs/", **body).status_code == 401


def test_too_many_submissions_are_told_when_to_return(owner, monkeypatch):
    monkeypatch.setattr(limits, "SUBMISSIONS_PER_MINUTE", 1)
    owner.submit()
    response = owner.post("/api/jobs/", WORDCOUNT)
    assert response.status_code == 429 and response["Retry-After"]


def test_a_repeat_is_answered_even_at_the_rate_limit(owner, monkeypatch):
    monkeypatch.setattr(limits, "SUBMISSIONS_PER_MINUTE", 1)
    codes = [
        owner.post("/api/jobs/", WORDCOUNT, headers={"Idempotency-Key": key}).status_code
        for key in "aab"
    ]
    assert codes == [201, 200, 429]
