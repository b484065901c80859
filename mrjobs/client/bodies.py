"""A job, as the body of a request."""

import html
import json
import os
from collections.abc import Iterable, Sequence
from typing import Any, Unpack
from urllib.parse import quote

import msgspec

from mrjobs.builtin.resolve import resolve
from mrjobs.client.connection import Request, json_request
from mrjobs.protocol.options import Datasets, Options, PathLike, build_spec_here
from mrjobs.protocol.spec import UNNAMED, JobSpec, Upload


def job_request(
    path: str,
    job: PathLike,
    datasets: Sequence[Datasets],
    files: Iterable[PathLike],
    **options: Unpack[Options],
) -> Request:
    """Checked here first, so that a mistake costs no upload and a date is in the caller's zone."""
    spec, uploads = build_spec_here(resolve(job), datasets, files, **options)
    fields = _fields(spec, options)
    if not uploads:
        return json_request(path, fields)
    boundary = os.urandom(16).hex()
    body = _part(boundary, 'name="options"', json.dumps(fields).encode())
    for name, attached in (("script", [spec.script]), ("files", list(spec.files))):
        for upload in filter(None, attached):
            body += _part(boundary, _disposition(name, upload), uploads[upload.digest])
    headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
    return Request("POST", path, {}, [*body, f"--{boundary}--\r\n".encode()], headers)


def _fields(spec: JobSpec, given: Options) -> dict[str, Any]:
    fields = {name: msgspec.to_builtins(getattr(spec, name)) for name in given}
    inputs = dict(spec.inputs)
    return fields | {
        "builtin": spec.builtin,
        "script_name": spec.script.name if spec.script else "",
        "datasets": inputs.pop(UNNAMED, ()),
        "inputs": inputs,
        "args": json.loads(spec.args),
    }


def _disposition(field: str, upload: Upload) -> str:
    # Django undoes HTML escapes in a file's name.
    return f"name=\"{field}\"; filename*=UTF-8''{quote(html.escape(upload.name), safe='')}"


def _part(boundary: str, disposition: str, content: bytes) -> list[bytes]:
    head = f"--{boundary}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n"
    return [head.encode(), content, b"\r\n"]
