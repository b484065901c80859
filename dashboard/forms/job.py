"""The new-job form: a script or a built-in, its dataset, its arguments and its options."""

import json
from collections.abc import Iterator
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from dashboard import scripts
from dashboard.forms.options import (
    GROUPS,
    OptionsForm,
    PairsField,
    as_lines,
    lines_box,
    lines_of,
    options_of,
)
from mrjobs import limits
from mrjobs.builtin import CATALOGUE, Argument, Builtin
from mrjobs.errors import UsageError
from mrjobs.jobs import store
from mrjobs.protocol.options import NamedBytes, build_spec
from mrjobs.protocol.spec import UNNAMED, JobSpec

SCRIPT = "script"
_FOR_SCRIPTS = ("script", "script_name", "args", "files", "kept_files")


class _ManyFiles(forms.FileInput):
    allow_multiple_selected = True


class JobForm(OptionsForm):
    """Holds every built-in's arguments at once, so that changing one's mind loses nothing."""

    program = forms.ChoiceField(choices=[(name, name) for name in (SCRIPT, *CATALOGUE)])
    script = forms.CharField(required=False, strip=False, widget=lines_box("", rows=18))
    script_name = forms.CharField(label="File name", required=False)
    datasets = forms.CharField(
        label="Dataset",
        required=False,
        widget=lines_box("logs/2027/**/*.gz"),
        help_text="Files, folders or globs, one a line.",
    )
    args = PairsField("Arguments", "year=2026", "Text, one a line. The script sees `job.args`.")
    args_json = forms.CharField(
        label="JSON arguments",
        required=False,
        widget=lines_box('{"limit": 10}'),
        help_text="An object, for numbers, lists and so on.",
    )
    files = forms.Field(  # type: ignore[assignment]  # Django takes it off the class.
        label="Files to ship",
        required=False,
        widget=_ManyFiles({"data-limit": limits.UPLOAD_BYTES}),
        help_text="Opened with `job.side(name)`. A `.py` file can be imported.",
    )
    kept_files = forms.MultipleChoiceField(
        label="Files to ship again", required=False, widget=forms.CheckboxSelectMultiple()
    )

    def __init__(self, *args: Any, earlier: JobSpec | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._earlier_files = {file.name: file for file in earlier.files} if earlier else {}
        kept: Any = self.fields["kept_files"]
        kept.choices = [(name, name) for name in self._earlier_files]
        for job in CATALOGUE.values():
            for argument in job.arguments:
                self.fields[f"{job.name}-{argument.name}"] = _argument_field(argument)

    def groups(self) -> list[tuple[str, list[forms.BoundField], bool]]:
        """Each with whether it holds something, and so should start open."""
        untouched = (None, "", False, "parquet", "prefer")
        chosen = {field.name for field in self if field.errors or field.value() not in untouched}
        return [
            (title, [self[name] for name in names], bool(chosen & {*names}))
            for title, names in GROUPS.items()
        ]

    def builtins(self) -> list[tuple[Builtin, list[forms.BoundField]]]:
        return [
            (job, [self[f"{job.name}-{argument.name}"] for argument in job.arguments])
            for job in CATALOGUE.values()
        ]

    def with_a_place_for_errors(self) -> list[forms.BoundField]:
        absent = {"script_name"} if self._earlier_files else {"script_name", "kept_files"}
        return [field for field in self if field.name not in absent]

    def clean_args_json(self) -> dict[str, Any]:
        try:
            args = json.loads(self.cleaned_data["args_json"] or "{}")
        except (ValueError, RecursionError) as error:
            raise forms.ValidationError(f"This is not JSON: {error}.") from None
        if not isinstance(args, dict):
            raise forms.ValidationError('Write an object, such as {"limit": 10}.')
        return args

    def clean(self) -> None:
        if self.cleaned_data.get("program") != SCRIPT:
            for name in _FOR_SCRIPTS:  # Out of sight, so an error there could not be corrected.
                self.errors.pop(name, None)

    def build(self) -> tuple[JobSpec, dict[str, bytes]]:
        """The spec and uploads of a valid form. Raises UsageError."""
        data = self.cleaned_data
        job: str | NamedBytes = data["program"]
        files: list[NamedBytes] = []
        if job == SCRIPT:
            job = (data["script_name"] or "job.py", scripts.to_bytes(data["script"]))
            files = list(self._shipped())
        patterns = lines_of(data["datasets"])
        return build_spec(job, patterns, files, args=self._arguments(), **self.options())

    def blame(self, message: str, field: str) -> None:
        """Put a service's refusal beside the field it names, if that one is on show."""
        if field in _FOR_SCRIPTS and self.cleaned_data["program"] != SCRIPT:
            field = "args_json" if field == "args" else ""
        self.add_error(field if field in self.fields else None, message)

    def _arguments(self) -> dict[str, Any]:
        data = self.cleaned_data
        if data["program"] == SCRIPT:
            typed = dict(data["args"])
        else:
            job = CATALOGUE[data["program"]]
            given = {each.name: data[f"{job.name}-{each.name}"] for each in job.arguments}
            typed = {name: value for name, value in given.items() if value}
            for each in job.arguments:
                if each.required and each.name not in typed | data["args_json"]:
                    raise UsageError(f"{job.name} needs its {each.name}", f"{job.name}-{each.name}")
        for name in typed.keys() & data["args_json"].keys():
            raise UsageError(f"the argument {name!r} is given twice", "args_json")
        return {**typed, **data["args_json"]}

    def _shipped(self) -> Iterator[NamedBytes]:
        fresh: list[UploadedFile] = self.cleaned_data["files"] or []
        if sum(file.size or 0 for file in fresh) > limits.UPLOAD_BYTES:
            limit = limits.UPLOAD_BYTES // limits.MB
            raise UsageError(f"the files are over {limit} MB; use a side input instead", "files")
        yield from ((file.name or "", file.read()) for file in fresh)
        replaced = {file.name for file in fresh}
        for name in self.cleaned_data["kept_files"]:
            if name not in replaced:
                try:
                    yield name, store.read_upload(self._earlier_files[name])
                except OSError:
                    raise UsageError(f"{name} is gone from the server", "files") from None


def filled_from(spec: JobSpec) -> dict[str, Any]:
    """What to type into the form to get `spec` again."""
    args = json.loads(spec.args)
    if spec.script:
        plain = {name: value for name, value in args.items() if _fits_a_line(name, value)}
        typed: dict[str, Any] = {
            "program": SCRIPT,
            "script": scripts.text_of(spec),
            "script_name": spec.script.name,
            "args": as_lines(plain.items()),
            "kept_files": [file.name for file in spec.files],
        }
    else:
        known = {a.name: a for a in CATALOGUE[spec.builtin or ""].arguments}
        plain = {n: v for n, v in args.items() if n in known and _fits_its_field(known[n], v)}
        typed = {"program": spec.builtin, **{f"{spec.builtin}-{n}": v for n, v in plain.items()}}
    rest = {name: value for name, value in args.items() if name not in plain}
    typed["args_json"] = json.dumps(rest) if rest else ""
    return typed | options_of(spec) | {"datasets": "\n".join(spec.inputs.get(UNNAMED, ()))}


def _is_switch(argument: Argument) -> bool:
    return argument.choices == ("false", "true") and argument.default == "false"


def _argument_field(argument: Argument) -> forms.Field:
    label = argument.name.replace("_", " ").capitalize()
    shared: dict[str, Any] = {"label": label, "help_text": argument.help, "required": False}
    if _is_switch(argument):
        return forms.BooleanField(label=argument.help, required=False)
    if argument.choices:
        blank = "Not set" if argument.default is None else f"Default ({argument.default})"
        return forms.ChoiceField(
            choices=[("", blank), *((c, c) for c in argument.choices)], **shared
        )
    hint = "Required" if argument.required else argument.default or "Optional"
    widget = forms.TextInput({"placeholder": hint, "spellcheck": "false", "class": "code"})
    # A space at either end of a pattern is part of it.
    return forms.CharField(strip=False, widget=widget, **shared)


def _fits_a_line(name: str, value: Any) -> bool:
    texts = (name, value)
    tidy = all(isinstance(t, str) and t.isprintable() and t == t.strip() for t in texts)
    return tidy and bool(name) and "=" not in name


def _fits_its_field(argument: Argument, value: Any) -> bool:
    if _is_switch(argument):
        return value is True or value == "true"
    if argument.choices:
        return value in argument.choices and isinstance(value, str)
    return isinstance(value, str) and value.isprintable() and value != ""
