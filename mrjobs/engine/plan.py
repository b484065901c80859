"""Checks that a script is a job, and cuts its rounds into the stages that tasks run."""

import difflib
import dis
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import Any, cast, get_args

from mrjobs.engine.aggregators.several import Several
from mrjobs.engine.aggregators.simple import Extreme, Sum
from mrjobs.engine.failures import InvalidScript
from mrjobs.engine.fold import Aggregator
from mrjobs.engine.steps import MISSING, Step
from mrjobs.formats.columns import check_columns
from mrjobs.matrix.inputs import Numbers
from mrjobs.protocol.work import MapForm, Program, Shape, StageShape

Function = Callable[..., Any]

_FORMS: tuple[str, ...] = get_args(MapForm)
_PARAMETERS = {
    "mapper": ("files", "emit"),
    "map_line": ("line", "emit"),
    "map_record": ("record", "emit"),
    "map_batch": ("frame", "emit"),
    "map_pair": ("key", "value", "emit"),
    "reducer": ("key", "values"),
    "combiner": ("key", "values"),
}
_MEANT = {"line": "map_line", "record": "map_record", "row": "map_record", "frame": "map_batch"}


@dataclass(frozen=True)
class Round:
    number: int
    form: str
    map: Function
    reducer: Aggregator | Function | None
    combiner: Aggregator | Function | None
    rereads: bool  # Whether an earlier round has the same form.


@dataclass(frozen=True)
class Stage:
    """A task reduces one round, or reads the dataset; then it maps until it must shuffle again."""

    reduces: Round | None
    maps: list[Round] = field(default_factory=list)

    @property
    def shuffles_for(self) -> Round | None:
        """The round whose reducer reads this stage's output."""
        return self.maps[-1] if self.maps and self.maps[-1].reducer is not None else None


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]
    columns: dict[str, Any]  # By input name.
    key_names: tuple[str, ...]
    reuse: bool
    read_as_text: bool

    def shape(self) -> Shape:
        return Shape(
            stages=tuple(map(_stage_shape, self.stages)),
            key_names=self.key_names,
            order="key" if self.stages[-1].reduces else "input",
            reuse=self.reuse,
        )


def plan_of(names: Mapping[str, Any], program: Program) -> Plan:
    """`names` are the script's globals."""
    rounds: list[Round] = []
    for step in _steps(names):
        rounds.append(_round(step, rounds))
    reads_tables = any(round_.form in ("map_record", "map_batch") for round_ in rounds)
    return Plan(
        _stages(rounds),
        _columns(names.get("columns") if reads_tables else None, program.input_names),
        _key_names(names.get("key_names", ())),
        _flag(names, "reuse"),
        _flag(names, "read_as_text"),
    )


def _flag(names: Mapping[str, Any], name: str) -> bool:
    value = names.get(name, False)
    if type(value) is not bool:
        raise InvalidScript(f"{name} must be True or False, not {value!r:.80}")
    return value


def _steps(names: Mapping[str, Any]) -> list[Step]:
    steps = names.get("steps")
    forms = {form: names[form] for form in _FORMS if names.get(form) is not None}
    listed = isinstance(steps, list | tuple) and any(isinstance(step, Step) for step in steps)
    # Beside a map function, a `steps` with no Step in it is just one of the script's variables.
    if steps is not None and (listed or not forms):
        if not listed or not all(isinstance(step, Step) for step in steps):
            raise InvalidScript("steps must be a list of Step(...), from mrjobs import Step")
        return list(steps)
    if not forms:
        raise InvalidScript(
            "the script has no map function. Define map_line(line, emit), "
            "map_record(record, emit), map_batch(frame, emit) or mapper(files, emit)"
            f"{_near(names, 'map', *_FORMS)}"
        )
    if "reducer" not in names:
        raise InvalidScript(
            "the script has no reducer. Define reducer(key, values), set reducer = agg.sum or the "
            f"like, or set reducer = None to keep the pairs as they are{_near(names, 'reducer')}"
        )
    return [Step(**forms, reducer=names["reducer"], combiner=names.get("combiner"))]


def _near(names: Mapping[str, Any], *wanted: str) -> str:
    for name in wanted:
        if found := difflib.get_close_matches(name, list(names), n=1, cutoff=0.75):
            return f". It has {found[0]!r}: rename that?"
    return ""


def _round(step: Step, before: list[Round]) -> Round:
    number = len(before) + 1
    forms = [form for form in (*_FORMS, "map_pair") if getattr(step, form) is not None]
    if not forms:
        raise InvalidScript(f"step {number} has no map function, such as map_line= or map_pair=")
    if len(forms) > 1:
        raise InvalidScript(f"there is both {forms[0]} and {forms[1]}; keep one map function")
    (form,) = forms
    if number == 1 and form == "map_pair":
        raise InvalidScript("the first step reads the dataset, so it cannot use map_pair")
    if step.reducer is MISSING:
        raise InvalidScript(f"step {number} has no reducer; for map only, give reducer=None")
    reducer = _reducer(step.reducer)
    function = _map_function(form, getattr(step, form))
    rereads = any(earlier.form == form for earlier in before)
    return Round(number, form, function, reducer, _combiner(step.combiner, reducer), rereads)


def _map_function(form: str, function: Any) -> Function:
    parameters = _check_call(form, function)
    if inspect.isgeneratorfunction(function):
        raise InvalidScript(f"{form} must call emit(key, value) rather than yield", function)
    if _returns_instead(function):
        raise InvalidScript(f"{form} must call emit(key, value) rather than return", function)
    if form == "mapper" and parameters and (meant := _MEANT.get(parameters[0])):
        raise InvalidScript(
            f"mapper(files, emit) gets a list of whole files, not a {parameters[0]}. "
            f"To get one {parameters[0]} at a time, name the function {meant}",
            function,
        )
    return cast(Function, function)


def _returns_instead(function: Any) -> bool:
    """Whether it never touches `emit` and returns something, which would silently be dropped."""
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        return False
    return _ignores_emit(function.__code__)


@lru_cache(maxsize=64)  # Every task asks, and reading bytecode is slow.
def _ignores_emit(code: CodeType) -> bool:
    if "emit" not in code.co_varnames[: code.co_argcount] or "emit" in code.co_cellvars:
        return False
    steps = list(dis.get_instructions(code))
    if any("FAST" in step.opname and "emit" in str(step.argval) for step in steps):
        return False
    return any(
        step.opname == "RETURN_VALUE" and (before.opname, before.argval) != ("LOAD_CONST", None)
        for before, step in pairwise(steps)
    )


def _reducer(reducer: Any) -> Aggregator | Function | None:
    if reducer is None or isinstance(reducer, Aggregator):
        return reducer
    if isinstance(reducer, dict):
        return Several(reducer)
    if any(reducer is builtin for builtin in (sum, min, max, len)):
        name = "count" if reducer is len else reducer.__name__
        raise InvalidScript(f"use reducer = agg.{name} (from mrjobs import agg), not Python's own")
    if getattr(reducer, "__module__", "") == "mrjobs.engine.agg":
        raise InvalidScript(f"agg.{reducer.__name__} needs an argument, as in agg.quantile(0.95)")
    _check_call("reducer", reducer)
    return cast(Function, reducer)


def _combiner(combiner: Any, reducer: object) -> Aggregator | Function | None:
    if combiner is None:
        return None
    if reducer is None:
        raise InvalidScript("a combiner needs a reducer, but reducer is None", combiner)
    if isinstance(reducer, Aggregator):
        raise InvalidScript(f"{reducer.name} combines by itself; remove the combiner", combiner)
    if isinstance(combiner, Sum | Extreme):
        return combiner  # Their states are ordinary values.
    if isinstance(combiner, Aggregator | dict):
        raise InvalidScript(
            "of the aggregators, only agg.sum, agg.min and agg.max can be combiners"
        )
    _check_call("combiner", combiner)
    if inspect.isgeneratorfunction(combiner):
        raise InvalidScript("combiner must return one value rather than yield", combiner)
    return cast(Function, combiner)


def _check_call(name: str, function: Any) -> list[str]:
    """The function's parameters, having checked that it can be called as `name` is."""
    wanted = f"{name}({', '.join(_PARAMETERS[name])})"
    if not callable(function):
        raise InvalidScript(f"{name} must be a function, {wanted}, not {function!r:.80}")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidScript(f"{name} must be a plain function, not async", function)
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return []  # Written in C: only calling it will tell.
    parameters = list(signature.parameters)
    try:
        signature.bind(*_PARAMETERS[name])
    except TypeError:
        message = f"{name}({', '.join(parameters)}) has the wrong parameters; it must be {wanted}"
        if name == "mapper" and "line" in parameters:
            message += ". To get one line at a time, define map_line(line, emit)"
        raise InvalidScript(message, function) from None
    return parameters


def _stages(rounds: list[Round]) -> list[Stage]:
    stages: list[Stage] = []
    for round_ in rounds:
        if round_.form != "map_pair":
            stages.append(Stage(reduces=None))
        stages[-1].maps.append(round_)
        if round_.reducer is not None:
            stages.append(Stage(reduces=round_))
    return stages


def _stage_shape(stage: Stage) -> StageShape:
    parts = [("reduce", stage.reduces)] if stage.reduces else []
    parts += [("map", round_) for round_ in stage.maps]
    name = " + ".join(verb if r.number == 1 else f"{verb} {r.number}" for verb, r in parts)
    return StageShape(name, None if stage.reduces else cast(MapForm, stage.maps[0].form))


def _columns(columns: Any, inputs: tuple[str, ...]) -> dict[str, Any]:
    inputs = inputs or ("",)
    nested = isinstance(columns, dict) and any(isinstance(c, dict) for c in columns.values())
    by_input = columns if nested else dict.fromkeys(inputs, columns)
    for name, declared in by_input.items():
        if name not in inputs:
            raise InvalidScript(
                f"columns names the input {name!r}, but there is none; add --input {name}=DATASET"
            )
        if declared is not None and not isinstance(declared, Numbers):
            check_columns(declared)
    return dict(by_input)


def _key_names(names: Any) -> tuple[str, ...]:
    names = (names,) if isinstance(names, str) else names
    if (
        not isinstance(names, list | tuple)
        or not all(type(name) is str and name and name.isprintable() for name in names)
        or len(set(names)) < len(names)
    ):
        raise InvalidScript('key_names must be distinct names, as in ("day", "status")')
    return tuple(names)
