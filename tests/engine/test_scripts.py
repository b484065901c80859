"""Loading a script, checking its shape, and reporting its errors."""

import sys
from contextvars import copy_context

import pytest

import mrjobs
from mrjobs.engine.task import forget_job, on_error, run_task, sample_task
from mrjobs.protocol.work import Failure, StageShape

MAP = "def map_line(line, emit): emit(line, 1)\n"


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("reducer = agg.sum", "has no map function"),
        ("def map_lines(line, emit): ...\nreducer = None", "It has 'map_lines'"),
        (MAP, "has no reducer"),
        (MAP + "def reduce(key, values): ...", "It has 'reduce'"),
        (MAP + "def mapper(files, emit): ...\nreducer = None", "both mapper and map_line"),
        ("def map_line(line): ...\nreducer = None", "it must be map_line(line, emit)"),
        ("def map_line(line, emit): yield 1\nreducer = None", "rather than yield"),
        ("def map_line(line, emit): return line, 1\nreducer = None", "rather than return"),
        ("async def map_line(line, emit): ...\nreducer = None", "not async"),
        ("def mapper(line, emit): ...\nreducer = None", "name the function map_line"),
        ("def mapper(self, _, line): ...\nreducer = None", "define map_line(line, emit)"),
        (MAP + "def reducer(key, values, emit): ...", "it must be reducer(key, values)"),
        (MAP + "reducer = sum", "use reducer = agg.sum"),
        (MAP + "reducer = 'sum'", "must be a function"),
        (MAP + "reducer = agg.quantile", "needs an argument"),
        (MAP + "reducer = {'n': len}", "maps names to aggregators"),
        (MAP + "reducer = agg.count\ncombiner = max", "combines by itself"),
        (MAP + "reducer = None\ncombiner = max", "needs a reducer"),
        (MAP + "def reducer(k, v): ...\ncombiner = agg.mean", "can be combiners"),
        (MAP + "reducer = None\nkey_names = ('a', 'a')", "distinct names"),
        (MAP + "reducer = None\nreuse = 'yes'", "True or False"),
        ("def map_record(r, emit): ...\nreducer = None\ncolumns = ['a']", "columns"),
        ("def map_record(r, e): ...\nreducer = None\ncolumns = {'x': {'a': int}}", "--input x="),
        ("steps = []", "list of Step"),
        ("steps = [Step(reducer=None)]", "step 1 has no map function"),
        ("steps = [Step(map_line=print)]", "step 1 has no reducer"),
        ("steps = [Step(map_pair=print, reducer=None)]", "cannot use map_pair"),
        ("import no_such_module", "No module named 'no_such_module'"),
        ("raise SystemExit(3)", "called exit(3)"),
    ],
)
def test_what_is_not_a_job_is_refused_before_any_input_is_read(make, script, said):
    failure = make(script).inspect()
    assert isinstance(failure, Failure)
    assert failure.kind == "script"
    assert said in failure.message


def test_shape_of_a_plain_job(make):
    shape = make(MAP + "reducer = agg.sum\nreuse = True\nsteps = 10\ncolumns = 3").inspect()
    assert shape.stages == (StageShape("map", "map_line"), StageShape("reduce"))
    assert (shape.order, shape.reuse) == ("key", True)


def test_a_syntax_error_shows_its_line(make):
    failure = make("x = 1\ndef map_line(line emit): ...").inspect()
    assert failure.script_line == 3
    assert failure.traceback.startswith('  File "job.py", line 3\n    def map_line(line emit)')


def test_an_exception_shows_only_the_scripts_frames_and_the_record(make):
    job = make(
        """
        import helper
        def map_line(line, emit):
            emit(helper.parse(line), 1)
        reducer = agg.sum
        """,
        {"in/a.txt": "1\n2\noops\n4\n"},
        shipped={"helper.py": "import json\ndef parse(text):\n    return json.loads(text)"},
    )
    failure = job.failure()
    assert (failure.path, failure.line, failure.record) == ("in/a.txt", 3, "oops")
    assert failure.script_line == 4
    shown = [line.split(",")[0] for line in failure.traceback.splitlines() if "File " in line]
    assert shown == ['  File "job.py"', '  File "helper.py"']
    assert "return json.loads(text)" in failure.traceback
    assert failure.message.startswith("JSONDecodeError: ")


def test_a_failed_split_says_where_it_began(make):
    job = make("def map_line(line, emit): int(line)\nreducer = None", "11\n22\n33\nxx\n")
    assert job.failure(split_size=5).line == 2
    assert job.outcomes[-1].span.start == 6


def test_a_failure_is_short_valid_text(make):
    script = "def map_line(line, emit): raise ValueError('\\udc80' * 10**6)\nreducer = None"
    assert len(str(make(script, "x" * 100_000).failure()).encode()) < 100_000


@pytest.mark.parametrize(
    "body", ["text.split()", "[f.lower() for f in text]", "re.split('a', text)"]
)
def test_a_mapper_that_expected_text_is_told_of_map_line(make, body):
    failure = make(f"import re\ndef mapper(text, emit): {body}\nreducer = None").failure()
    assert "name the function map_line" in str(failure)


@pytest.mark.parametrize("where", ["reducer", "combiner"])
def test_a_reducers_exception_names_the_key(make, where):
    script = f"{MAP}def reducer(key, values): return 1\ndef {where}(key, values): return 1 / 0"
    failure = make(script, "x\nx\n").failure()
    assert (failure.record, failure.script_line, failure.path) == ("key 'x'", 4, "")


def test_a_script_cannot_swallow_the_loss_of_its_pairs(make, spilling):
    failure = make("""
        def map_line(line, emit):
            for n in range(200):
                try:
                    emit("k", "text" if n == 0 else 1)
                except Exception:
                    pass
        reducer = agg.sum
    """).failure()
    assert "needs numbers" in failure.message


def test_an_emit_kept_from_an_earlier_task_is_refused(make):
    job = make(
        """
        kept = []
        def map_line(line, emit):
            kept.append(emit)
            kept[0](line, 1)
        reducer = None
        """,
        {"a": "x", "b": "x"},
    )
    assert "task that has ended" in job.failure(packs=2).message


def test_each_job_has_its_own_modules_which_last_between_its_tasks(make):
    script = """
        calls = []
        def map_line(line, emit):
            import colorsys
            calls.append(line)
            colorsys.seen += 1
            job.count(colorsys.NAME, 10 * len(calls) + colorsys.seen)
        reducer = None
    """
    one, two = (make(script, shipped={"colorsys.py": f"NAME, seen = '{n}', 0"}) for n in "ab")

    def counters(job):
        return job.attempt(job.work(final=True, pieces=tuple(job.pieces()))).counters

    import colorsys

    assert [counters(job) for job in (one, two, one)] == [{"a": 11}, {"b": 11}, {"a": 22}]
    forget_job(one.program.job)
    assert counters(one) == {"a": 11}
    assert sys.modules["colorsys"] is colorsys
    assert sorted(path.name for path in one.code.iterdir()) == ["colorsys.py", "job.py"]


def test_a_script_may_use_dataclasses_and_a_main_block(make):
    job = make("""
        import dataclasses
        @dataclasses.dataclass
        class Row:
            text: "str"
        def map_line(line, emit): emit(Row(line).text, 1)
        reducer = agg.sum
        if __name__ == "__main__":
            raise SystemExit
    """)
    assert job.run().to_dict() == {"x": 1}


def test_debug_lets_the_scripts_exception_through(make):
    job = make("def map_line(line, emit): 1 / 0\nreducer = None")
    work = job.work(final=True, pieces=tuple(job.pieces()))
    seen = []
    context = copy_context()
    context.run(on_error.set, lambda error, failure: seen.append((mrjobs.job.id, failure.record)))
    with pytest.raises(ZeroDivisionError):
        context.run(run_task, work, job.code, job.host(), debug=True)
    assert seen == [(job.program.job, "x")]


@pytest.mark.parametrize(
    "script",
    [
        "def map_line(line, emit): print('saw'); emit(line, [1])",
        "def map_batch(f, emit): print('saw'); [emit(line, [1]) for line in f['line']]",
    ],
)
def test_a_sample_shows_what_the_first_records_emit(make, script):
    job = make(script + "\nreducer = agg.count", "a\nb\nc\n")
    sample = sample_task(job.work(pieces=tuple(job.pieces())), job.code, job.host(), 2)
    assert (sample.records, sample.emitted, sample.failure) == (2, 2, None)
    assert sample.pairs == (("'a'", "[1]"), ("'b'", "[1]"))
    assert sample.log.startswith("saw\n")


def test_a_sample_that_fails_still_shows_what_came_before(make):
    job = make("def map_line(line, emit): emit(int(line), 1)\nreducer = None", "1\nx\n")
    sample = sample_task(job.work(pieces=tuple(job.pieces())), job.code, job.host(), 9)
    assert (sample.pairs, sample.failure.record) == ((("1", "1"),), "x")


def test_a_forgotten_jobs_globals_are_freed_at_once(make, given):
    script = "import given, weakref\nmodel = np.ones(9)\ngiven.model = weakref.ref(model)\n"
    make(script + MAP + "reducer = None").run()
    assert given.model() is None
