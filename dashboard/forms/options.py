"""The options of `mrjobs submit` as form fields, both ways. `build_spec` does the checking."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec
from django import forms

from mrjobs.protocol.spec import UNNAMED, JobSpec, ReadOptions

_DEFAULTS = JobSpec(inputs={})
_SPELT_OUT = {"\t": "tab", " ": "space"}
_SWITCHES = ("allow_missing", "no_reuse")

GROUPS = {
    "Input": ("inputs", "read", "modified_since", "max_bad_records", "allow_missing", "no_reuse"),
    "Side inputs and output": ("sides", "output", "output_format"),
    "Tasks": ("split_size", "partition_max", "reducers", "timeout", "memory", "max_attempts"),
    "Placement": ("nodes", "locality", "priority", "wait_for_nodes"),
}


def lines_box(placeholder: str, rows: int = 2) -> forms.Textarea:
    attrs = {"rows": rows, "placeholder": placeholder, "spellcheck": "false", "class": "code"}
    return forms.Textarea(attrs | {"autocapitalize": "off"})


def lines_of(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


class PairsField(forms.CharField):
    """Lines of `NAME=VALUE`, as a list of pairs."""

    def __init__(self, label: str, example: str, help_text: str, *, repeats: bool = False) -> None:
        super().__init__(
            label=label, required=False, help_text=help_text, widget=lines_box(example)
        )
        self._repeats = repeats

    def clean(self, value: Any) -> list[tuple[str, str]]:
        pairs: list[tuple[str, str]] = []
        names: set[str] = set()
        for line in lines_of(super().clean(value)):
            name, equals, text = (part.strip() for part in line.partition("="))
            if not (name and equals):
                raise forms.ValidationError(f"Write NAME=VALUE on each line, not {line[:80]!r}.")
            if name in names and not self._repeats:
                raise forms.ValidationError(f"{name!r} is given twice.")
            names.add(name)
            pairs.append((name, text))
        return pairs


def _text(label: str, placeholder: object, help_text: str = "") -> forms.CharField:
    shown = f"{placeholder:g}" if isinstance(placeholder, float) else placeholder
    widget = forms.TextInput({"placeholder": shown, "spellcheck": "false"})
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


def _choice(label: str, choices: dict[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices=list(choices.items()))


class OptionsForm(forms.Form):
    name = _text("Name", "Optional")
    inputs = PairsField(
        "Named inputs", "orders=shop/orders/*.csv", "For joins. The script sees `job.input`.",
        repeats=True,
    )  # fmt: skip
    read = PairsField("Read options", "separator=;", ", ".join(ReadOptions.__struct_fields__))
    modified_since = _text("Modified since", "Any time", "A date, a time, or an age such as 36h.")
    max_bad_records = _text("Bad records allowed", 0, "They are set aside, for you to look at.")
    allow_missing = forms.BooleanField(label="Go on without files out of reach", required=False)
    no_reuse = forms.BooleanField(label="Do not reuse earlier map output", required=False)
    sides = PairsField("Side inputs", "rates=ref/rates.csv", "Opened with `job.side(name)`.")
    output = _text("Output folder", "None", "A new folder in a `:rw` root, in place of a result.")
    output_format = _choice(
        "Output format", {"parquet": "Parquet", "csv": "CSV", "jsonl": "JSON Lines"}
    )
    split_size = _text("Split size", "Automatic", "Such as 64MB.")
    partition_max = _text("Files a partition", "Automatic", "At most this many in a task.")
    reducers = _text("Reducers", "Automatic")
    timeout = _text("Timeout", _DEFAULTS.timeout, "Seconds a task.")
    memory = _text("Memory", "The node's limit", "For one task, such as 2GB.")
    max_attempts = _text("Attempts a task", _DEFAULTS.max_attempts)
    nodes = _text("Nodes", "Any", "Where tasks may run, with commas between.")
    locality = _choice("Locality", {"prefer": "Prefer local reads", "strict": "Local reads only"})
    priority = _text("Priority", _DEFAULTS.priority, "Higher runs first.")
    wait_for_nodes = _text("Wait for nodes", _DEFAULTS.wait_for_nodes, "Seconds.")

    def options(self) -> dict[str, Any]:
        given = {name: self.cleaned_data[name] or None for name in OptionsForm.base_fields}
        inputs: dict[str, list[str]] = {}
        for name, pattern in given["inputs"] or ():
            inputs.setdefault(name, []).append(pattern)
        pairs = {name: dict(given[name] or ()) for name in ("read", "sides")}
        reuse = not given.pop("no_reuse")
        return given | pairs | {"inputs": inputs, "reuse": reuse}


def options_of(spec: JobSpec) -> dict[str, Any]:
    """What to type into the form to get this spec's options, leaving out the defaults."""
    plain = (name for name in OptionsForm.base_fields if name not in ("inputs", "no_reuse"))
    typed = {
        name: _as_text(name, getattr(spec, name))
        for name in plain
        if getattr(spec, name) != getattr(_DEFAULTS, name)
    }
    named = [(name, one) for name, many in spec.inputs.items() if name != UNNAMED for one in many]
    typed |= {"inputs": as_lines(named), "no_reuse": not spec.reuse}
    return {name: value for name, value in typed.items() if value}


def describe(spec: JobSpec) -> list[tuple[str, str]]:
    """The spec as labels and text, for reading."""
    args = json.loads(spec.args)
    given = {
        "Dataset": "\n".join(spec.inputs.get(UNNAMED, ())),
        "Arguments": json.dumps(args, ensure_ascii=False) if args else "",
        "Shipped files": "\n".join(file.name for file in spec.files),
    }
    for name, value in options_of(spec).items():
        given[str(OptionsForm.base_fields[name].label)] = "yes" if name in _SWITCHES else value
    # JSON text may spell half of a surrogate pair, which no page can carry.
    return [(k, v.encode(errors="backslashreplace").decode()) for k, v in given.items() if v]


def as_lines(pairs: Iterable[tuple[str, Any]]) -> str:
    return "\n".join(f"{name}={value}" for name, value in pairs)


def _as_text(name: str, value: Any) -> Any:
    match name:
        case "read":
            given = msgspec.to_builtins(value)
            return as_lines((key, _read_value(key, each)) for key, each in given.items())
        case "sides":
            return as_lines(value.items())
        case "nodes":
            return ", ".join(value)
        case "modified_since":
            return datetime.fromtimestamp(value, UTC).isoformat()
        case "allow_missing":
            return value
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _read_value(key: str, value: Any) -> str:
    if key == "na":
        return ",".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return _SPELT_OUT.get(value, value) if key == "separator" else str(value)
