"""A job's state in words: how it is going, or what failed and what to do next."""

from dataclasses import dataclass, field

from dashboard import scripts
from dashboard.insight.effort import Effort
from dashboard.insight.findings import Finding, explain_time
from mrjobs.jobs import health
from mrjobs.jobs.models import Job
from mrjobs.protocol.work import Failure
from mrjobs.wording import counted, duration, size

_CONTEXT_LINES = 2
_RESUME = "Retry resumes from the tasks that finished."
_ADVICE = {
    "script": "Fix the script with Edit and resubmit.",
    "input": "Correct the dataset or the read options, with Edit and resubmit.",
    "limit": "Raise the limit or give each task less to do, with Edit and resubmit.",
    "crash": f"The script's process died or gave up; the attempts' logs may say why. {_RESUME}",
    "node": f"Check the nodes. {_RESUME}",
    "read": f"Bring back a node that holds the files. {_RESUME}",
    "fetch": f"Check that the nodes can reach each other. {_RESUME}",
}


@dataclass(frozen=True)
class Verdict:
    headline: str
    detail: str = ""
    advice: str = ""
    findings: list[Finding] = field(default_factory=list)
    failure: Failure | None = None
    excerpt: list[tuple[int, str]] = field(default_factory=list)  # Numbered script lines.


def judge(job: Job, effort: Effort) -> Verdict:
    if job.is_active:
        return _under_way(job, effort)
    if job.state == Job.State.SUCCEEDED:
        return Verdict(_outcome(job), findings=explain_time(job, effort))
    if job.state == Job.State.CANCELLED:
        return Verdict(f"Stopped after {duration(job.duration)}: {job.error}.", advice=_RESUME)
    return _failed(job)


def _under_way(job: Job, effort: Effort) -> Verdict:
    if not health.coordinator_is_alive():
        return Verdict(
            "Stalled: the coordinator is not answering.",
            advice="The job is safe, and goes on once the coordinator and the broker are back.",
        )
    summary = job.summary
    phase = next((phase for phase in summary.phases if phase.done < phase.total), None)
    if job.state == Job.State.QUEUED or phase is None:
        started = any(phase.done for phase in summary.phases)
        return Verdict("Nearly there." if started and job.run == 1 else "Getting ready.")
    headline = f"Running {phase.name}: {phase.done:,} of {counted(phase.total, 'task')} done"
    if summary.seconds_left is not None:
        headline += f", about {duration(max(round(summary.seconds_left), 1))} left"
    return Verdict(f"{headline}.", findings=explain_time(job, effort))


def _outcome(job: Job) -> str:
    summary = job.summary
    if not summary.files:
        return "There was nothing to read, so the result is empty."
    read = f"{size(summary.input_bytes)} in {counted(summary.files, 'file')}"
    made = f"wrote {job.output}" if job.output else f"made {counted(summary.result_rows, 'row')}"
    took = duration(job.duration) + (f" over {job.run} runs" if job.run > 1 else "")
    return f"Read {read} and {made}, in {took}."


def _failed(job: Job) -> Verdict:
    failure = job.failure
    if failure is None:
        return Verdict("The job failed.", detail=job.error, advice=_RESUME)
    advice = _ADVICE.get(failure.kind, _RESUME)
    if failure.record and failure.kind in ("script", "input") and not job.spec.max_bad_records:
        advice += " If a few bad records are to be expected, `--max-bad-records` sets them aside."
    excerpt = _excerpt(job, failure.script_line) if failure.script_line else []
    return Verdict(_blame(job, failure), failure.message, advice, [], failure, excerpt)


def _blame(job: Job, failure: Failure) -> str:
    if failure.script_line:
        return f"Line {failure.script_line} of {job.program} failed."
    return {
        "script": f"{job.program} failed.",
        "input": "The input could not be read.",
        "limit": "The job went over a limit.",
        "crash": "A task crashed.",
        "read": "Some of the input is out of reach.",
    }.get(failure.kind, "A task could not be finished on any node.")


def _excerpt(job: Job, line: int) -> list[tuple[int, str]]:
    lines = scripts.text_of(job.spec).split("\n")
    first = max(line - _CONTEXT_LINES, 1)
    around = "\n".join(lines[first - 1 : line + _CONTEXT_LINES]).rstrip()
    return list(enumerate(around.split("\n"), first)) if around else []
