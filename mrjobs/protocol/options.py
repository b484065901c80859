"""Turns options as users give them, through any interface, into a checked JobSpec."""

import json
import math
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypedDict, Unpack

import msgspec

from mrjobs import limits
from mrjobs.errors import UsageError
from mrjobs.protocol.spec import UNNAMED, JobSpec, ReadOptions, Upload
from mrjobs.protocol.work import BUCKETS

PathLike = str | os.PathLike[str]
Datasets = PathLike | Sequence[PathLike]
NamedBytes = tuple[str, bytes]


class Options(TypedDict, total=False):
    """The keyword form of the options of `run` and `submit`. None means the default."""

    args: Mapping[str, Any] | None
    inputs: Mapping[str, Datasets] | None
    sides: Mapping[str, PathLike] | None
    read: Mapping[str, Any] | None
    modified_since: str | float | date | None
    split_size: int | str | None
    partition_max: int | None
    reducers: int | None
    max_bad_records: int | None
    timeout: float | None
    memory: int | str | None
    output: PathLike | None
    output_format: str | None
    name: str | None
    priority: int | None
    nodes: str | Sequence[str] | None
    locality: str | None
    max_attempts: int | None
    wait_for_nodes: float | None
    allow_missing: bool | None
    reuse: bool | None


_RANGES: dict[str, tuple[float, float]] = {
    "split_size": (1, 2**60),
    "partition_max": (1, limits.FILES_PER_JOB),
    "reducers": (1, BUCKETS),
    "max_bad_records": (0, limits.BAD_RECORDS),
    "timeout": (0.001, 10**8),
    "memory": (1, 2**60),
    "priority": (-1000, 1000),
    "max_attempts": (1, 100),
    "wait_for_nodes": (0, 10**8),
    "modified_since": (0, 2**36),
}
_SIZE_UNITS = {"": 1, "k": limits.KB, "m": limits.MB, "g": limits.GB, "t": 1024 * limits.GB}
_AGE_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_NAME_LENGTH = 200


def read_local(path: PathLike, field: str = "files") -> NamedBytes:
    """A script or a file to ship, from this machine's disk."""
    file = Path(path).expanduser()
    try:
        _check_size(file.name, file.stat().st_size, field)
        return file.name, file.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}", field) from None


def build_spec(
    job: str | NamedBytes,
    datasets: Datasets,
    files: Iterable[NamedBytes] = (),
    **options: Unpack[Options],
) -> tuple[JobSpec, dict[str, bytes]]:
    """The spec of `job`, a built-in's name or a script, and its uploads by digest."""
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() - Options.__annotations__.keys():
        raise UsageError(f"there is no option {name!r}", name)
    fields = {name: _convert(name, value) for name, value in given.items()}
    fields["inputs"] = _inputs(datasets, fields.get("inputs", {}))
    uploads: dict[str, bytes] = {}
    if isinstance(job, str):
        fields["builtin"] = job
    else:
        fields["script"] = _upload(job, "script", uploads)
    fields["files"] = tuple(_upload(file, "files", uploads) for file in files)
    if len(fields["files"]) > limits.SHIPPED_FILES:
        problem = f"a job ships at most {limits.SHIPPED_FILES} files"
        raise UsageError(f"{problem}; put them in a folder of a root and use --side", "files")
    spec = JobSpec(**fields)
    _check_names(spec)
    _check_size("the shipped files", sum(file.size for file in spec.files), "files")
    return spec, uploads


def with_sides(spec: JobSpec, paths: Mapping[str, Any]) -> JobSpec:
    """`spec` with arguments that name dataset paths as side inputs, in place of any so named."""
    sides = {name: _text(path, "args") for name, path in paths.items()}
    spec = msgspec.structs.replace(spec, sides=spec.sides | sides)
    _check_names(spec)
    return spec


def check_node_name(name: str) -> str:
    """It also names a queue and a folder."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise UsageError(f"the node name {name!r} must be letters, digits, '.', '-' or '_'", "name")
    return name


def build_spec_here(
    job: str | NamedBytes,
    datasets: Iterable[Datasets],
    files: PathLike | Iterable[PathLike],
    **options: Unpack[Options],
) -> tuple[JobSpec, dict[str, bytes]]:
    """`build_spec` for a Python caller, whose `files` are on this machine."""
    patterns = [pattern for dataset in datasets for pattern in _each(dataset)]
    return build_spec(job, patterns, map(read_local, _each(files)), **options)


def parse_size(size: int | str, field: str = "") -> int:
    """Bytes, from a number or from text such as `64MB`. Units are powers of 1,024."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d{1,9})?) ?(?:([kmgt])i?)?b?", str(size).strip().lower())
    if not match:
        raise UsageError(f"{size!r} is not a size; write 65536, 512KB or 1.5GB", field)
    return int(float(match[1]) * _SIZE_UNITS[match[2] or ""])


def parse_read(options: Mapping[str, Any]) -> ReadOptions:
    """`--read` options, given as text or as values."""
    for name in options.keys() - set(ReadOptions.__struct_fields__):
        known = ", ".join(ReadOptions.__struct_fields__)
        raise UsageError(f"there is no read option {name!r}; choose from {known}", "read")
    given = dict(options)
    if isinstance(given.get("na"), str):
        given["na"] = given["na"].split(",")
    if isinstance(given.get("separator"), str):
        given["separator"] = _SEPARATOR_NAMES.get(given["separator"], given["separator"])
    if isinstance(given.get("header"), str):
        given["header"] = {"yes": True, "no": False}.get(given["header"].lower(), given["header"])
    try:
        read = msgspec.convert(given, ReadOptions, strict=False)
        "".encode(read.encoding)
        msgspec.msgpack.encode(read)
    except (msgspec.ValidationError, LookupError, ValueError, OverflowError) as error:
        raise UsageError(f"bad read option: {error}".replace("`$.", "`"), "read") from None
    if read.separator is not None and not re.fullmatch(r'[\x01-\x7f](?<![\r\n"])', read.separator):
        raise UsageError("the separator must be one ASCII character, or `tab`", "read")
    if read.comment is not None and not re.fullmatch(r"[^\r\n]+", read.comment):
        raise UsageError("the comment marker must be some text within one line", "read")
    return read


def _convert(name: str, value: Any) -> Any:
    match name, value:
        case "args", Mapping():
            return _args_text(value)
        case "read", Mapping():
            return parse_read(value)
        case "inputs", Mapping():
            return {_label(key, name): _patterns(each, name) for key, each in value.items()}
        case "sides", Mapping():
            return {_label(key, name): _text(path, name) for key, path in value.items()}
        case (("args" | "read" | "inputs" | "sides"), _):
            raise UsageError(f"{name} must map names to values", name)
        case "nodes", _:
            names = value.split(",") if isinstance(value, str) else _typed(name, value)
            return tuple(_text(node.strip(), name) for node in names if node.strip())
        case "name", _:
            return _text(value, name)[:_NAME_LENGTH] if value != "" else ""
        case "output", _:
            return _text(value, name)
    return _in_range(name, _typed(name, _from_text(name, value)))


def _from_text(name: str, value: Any) -> Any:
    if name in ("split_size", "memory"):
        return parse_size(value, name)
    return _moment(value) if name == "modified_since" else value


def _typed(name: str, value: Any) -> Any:
    try:
        return msgspec.convert(value, JobSpec.__annotations__[name], strict=False)
    except (msgspec.ValidationError, ValueError) as error:
        raise UsageError(f"bad {name.replace('_', '-')}: {error}", name) from None


def _in_range(name: str, value: Any) -> Any:
    low, high = _RANGES.get(name, (-math.inf, math.inf))
    if name in _RANGES and not low <= value <= high:
        raise UsageError(f"{name.replace('_', '-')} must be from {low:,} to {high:,}", name)
    return value


def _moment(value: Any) -> Any:
    """Seconds since the epoch, from a date, a time or an age such as `36h`."""
    if not isinstance(value, str | date):
        return value
    text = value.strip() if isinstance(value, str) else value.isoformat()
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhdw])", text):
        return max(0.0, time.time() - float(age[1]) * _AGE_UNITS[age[2]])
    try:
        return max(0.0, datetime.fromisoformat(text).timestamp())
    except (ValueError, OverflowError):
        problem = f"{text!r} is not a time; write 2027-01-31, 2027-01-31T08:00 or an age like 36h"
        raise UsageError(problem, "modified_since") from None


def _args_text(args: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):  # NumPy arrays and scalars.
            return value.tolist()
        raise TypeError(f"a {type(value).__name__} cannot be written as JSON")

    try:
        text = json.dumps(dict(args), default=plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"bad argument: {error}", "args") from None
    if len(text) > limits.ARGS_BYTES:
        limit = limits.ARGS_BYTES // limits.MB
        raise UsageError(f"the arguments are over {limit} MB; ship the data as a file", "args")
    return text


def _inputs(datasets: Datasets, named: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    unnamed = _patterns(datasets, "datasets")
    inputs = {UNNAMED: unnamed, **named} if unnamed else named
    if not inputs or not all(inputs.values()):
        raise UsageError("name a dataset to read: a file, a folder or a glob", "datasets")
    if sum(map(len, inputs.values())) > limits.PATTERNS_PER_JOB:
        problem = f"a job takes at most {limits.PATTERNS_PER_JOB:,} patterns; use a glob"
        raise UsageError(problem, "datasets")
    return inputs


def _patterns(datasets: Any, field: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_text(one, field) for one in _each(datasets)))


def _each(given: Any) -> Iterable[Any]:
    """One path where several may stand."""
    return given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def _text(value: Any, field: str) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or re.search(r"[\x00\ud800-\udfff]", text):
        raise UsageError(f"{field}: {value!r} must be UTF-8 text, and not empty", field)
    return text


def _label(name: Any, field: str) -> str:
    """A name that will also be a file's."""
    text = _text(name, field)
    if "/" in text or text in (".", "..") or len(text.encode()) > _NAME_LENGTH:
        raise UsageError(f"{field}: {text!r} must be a short name without slashes", field)
    return text


def _upload(file: NamedBytes, field: str, uploads: dict[str, bytes]) -> Upload:
    name, content = file
    _check_size(name, len(content), field)
    upload = Upload.of(_label(name, field), content)
    uploads[upload.digest] = content
    return upload


def _check_size(name: str, size: int, field: str) -> None:
    limit = limits.SCRIPT_BYTES if field == "script" else limits.UPLOAD_BYTES
    if size > limit:
        fix = "ship data with --file" if field == "script" else "put it in a root and use --side"
        raise UsageError(f"{name}: over the limit of {limit // limits.MB} MB; {fix}", field)


def _check_names(spec: JobSpec) -> None:
    script = spec.script.name if spec.script else f"{spec.builtin}.py"
    seen = {script}
    for name in (*(file.name for file in spec.files), *spec.sides):
        if name in seen:
            raise UsageError(f"two files or side inputs are both named {name!r}", "files")
        seen.add(name)
