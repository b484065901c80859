"""A job as a request states it: JSON with the script as text, or a form with files attached."""

from typing import Annotated, Any, Literal

from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from msgspec import Meta, Struct
from msgspec.structs import asdict
from rest_framework.request import Request

from dashboard.api.parsing import convert, from_form, parse_json
from mrjobs import limits
from mrjobs.errors import UsageError
from mrjobs.protocol.options import NamedBytes, build_spec
from mrjobs.protocol.spec import JobSpec, TableFormat

ATTACHED_BYTES = limits.SCRIPT_BYTES + limits.UPLOAD_BYTES

Patterns = list[str] | str
Size = Annotated[int | str | None, Meta(description="Bytes, or text such as `64MB`.")]


class Submission(Struct, forbid_unknown_fields=True):
    """Give `script` or `builtin`. The rest are the options of `mrjobs submit`."""

    script: Annotated[str | None, Meta(description="The script's text.")] = None
    script_name: str = ""
    builtin: str | None = None
    datasets: Annotated[Patterns, Meta(description="Globs, folders or files.")] = []
    inputs: Annotated[dict[str, Patterns], Meta(description="Datasets by name.")] = {}
    args: Annotated[dict[str, Any], Meta(description="What `job.args` holds.")] = {}
    files: Annotated[dict[str, str], Meta(description="Text files to ship, by name.")] = {}
    sides: Annotated[dict[str, str], Meta(description="Dataset paths by name.")] = {}
    read: Annotated[dict[str, Any], Meta(description="As `--read`.")] = {}
    modified_since: Annotated[
        float | str | None, Meta(description="A date, a time, an age (`36h`) or epoch seconds.")
    ] = None
    split_size: Size = None
    partition_max: int | None = None
    reducers: int | None = None
    max_bad_records: int | None = None
    timeout: float | None = None
    memory: Size = None
    output: str | None = None
    output_format: TableFormat | None = None
    name: str | None = None
    priority: int | None = None
    nodes: list[str] | str = []
    locality: Literal["prefer", "strict"] | None = None
    max_attempts: int | None = None
    wait_for_nodes: float | None = None
    allow_missing: bool | None = None
    reuse: bool | None = None


_FILE = {"type": "string", "format": "binary"}

BODIES = {
    "application/json": Submission,
    "multipart/form-data": {
        "type": "object",
        "properties": {
            "script": _FILE,
            "files": {"type": "array", "items": _FILE},
            "datasets": {"type": "array", "items": {"type": "string"}},
            "builtin": {"type": "string"},
            "options": {"type": "string", "description": "Any other fields, as a JSON object."},
        },
    },
}


def read_submission(request: Request) -> tuple[JobSpec, dict[str, bytes]]:
    """The request's checked spec, and its uploads by digest."""
    data: Any = request.data
    script = None
    files: list[NamedBytes] = []
    if isinstance(data, QueryDict):
        data, script, files = _split_form(data)
    fields = asdict(convert(data, Submission))
    name, text, builtin = (fields.pop(key) for key in ("script_name", "script", "builtin"))
    if text is not None:
        script = ("job.py", _encoded(text, "script"))
    if (script is None) == (builtin is None):
        raise UsageError("give either `script` or `builtin`", "script")
    files += [(label, _encoded(text, "files")) for label, text in fields.pop("files").items()]
    job = (name or script[0], script[1]) if script else builtin
    return build_spec(job, fields.pop("datasets"), files, **fields)


def _split_form(form: QueryDict) -> tuple[dict[str, Any], NamedBytes | None, list[NamedBytes]]:
    """A form's text fields, its script and its shipped files."""
    text = QueryDict(mutable=True)
    attached: dict[str, list[NamedBytes]] = {"script": [], "files": []}
    for name, values in form.lists():
        for value in values:
            if not isinstance(value, UploadedFile):
                text.appendlist(name, value)
            elif name in attached:
                attached[name].append((value.name or "", value.read()))
            else:
                raise UsageError(f"attach files as `script` or `files`, not {name!r}", name)
    fields = dict(from_form(text, Submission))
    options = parse_json(fields.pop("options", "{}"), "options")
    if not isinstance(options, dict):
        raise UsageError("options must be a JSON object", "options")
    if len(attached["script"]) + ("script" in fields or "script" in options) > 1:
        raise UsageError("a job has one script; attach its helpers as `files`", "script")
    return options | fields, next(iter(attached["script"]), None), attached["files"]


def _encoded(text: str, field: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{field} must be valid Unicode", field) from None
