"""`mrjobs replay`: the task that failed a job, again, here, under the debugger."""

from collections.abc import Mapping
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from mrjobs import limits, wording
from mrjobs.cli.debugging import debugging
from mrjobs.cli.jobs import id_argument
from mrjobs.cli.terminal import say
from mrjobs.client import Client, RemoteJob
from mrjobs.client.errors import failure_of
from mrjobs.errors import JobFailed, UsageError
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.options import read_local
from mrjobs.protocol.spec import Upload
from mrjobs.protocol.work import Failure, Work


@click.command()
@id_argument
@click.option("--script", type=Path, metavar="FIXED.py", help="Try this script on the same input.")
@click.option("--no-debugger", is_flag=True, help="Print the error, and do not stop at it.")
@click.option("--trust", is_flag=True, help="Run another user's code, with your own rights.")
def replay(job_id: str, script: Path | None, no_debugger: bool, trust: bool) -> None:
    """Run a job's failed map task here, and stop in the debugger.

    It fetches the task's script, arguments and input from the cluster. Exit status is 0 if the
    task now gets through its input, and 1 if it fails again.
    """
    client = Client()
    job = client.job(job_id)
    work = msgspec.json.decode(job.fetch("replay/"), type=Work)
    uploads: dict[str, bytes] = {}
    fetched = list(work.program.files)
    if work.program.script and not script:
        fetched.append(work.program.script)
    if fetched and not trust:
        _check_owner(client, job)
    for upload in fetched:
        uploads[upload.digest] = job.fetch(f"uploads/{upload.digest}/")
    if script:
        name, content = read_local(script, "script")
        fixed = Upload.of(name, content)
        uploads[fixed.digest] = content
        work = replace(work, program=replace(work.program, script=fixed, builtin=None))
    say(f"replaying map task {work.index} of job {job.id}: {_reads(work)}")
    _run(job, work, uploads, debugger=not no_debugger, as_submitted=not script)


def _check_owner(client: Client, job: RemoteJob) -> None:
    owner = job.status()["owner"]
    if owner != client.whoami()["user"]:
        raise UsageError(
            f"job {job.id} is {owner}'s, and replay would run their code here, unconfined, as you; "
            "read it on the job's page, then add --trust"
        )


def _reads(work: Work) -> str:
    more = len(work.pieces) - 1
    first = work.pieces[0].file.path if work.pieces else "no file"
    return f"{first} and {wording.counted(more, 'more file')}" if more > 0 else first


def _run(
    job: RemoteJob, work: Work, uploads: Mapping[str, bytes], *, debugger: bool, as_submitted: bool
) -> None:
    from mrjobs.runner.replay import run_here

    def read(file: DataFile, offset: int, length: int) -> bytes:
        step, end = limits.API_READ_BYTES, offset + length
        return b"".join(
            job.fetch("replay/input/", path=file.path, offset=at, length=min(step, end - at))
            for at in range(offset, end, step)
        )

    def line_of(failure: Failure) -> int:
        if not any(piece.start for piece in work.pieces):
            return failure.line
        # The job's own failure has the true line, which serves if this is the same one.
        known = failure_of(job.status())
        is_same = known and (known.record, known.message) == (failure.record, failure.message)
        return known.line if known and is_same and as_submitted else 0

    with debugging(post_mortem=debugger, line_of=line_of):
        outcome = run_here(work, uploads, read)
    if outcome.failure:
        failure = replace(outcome.failure, line=line_of(outcome.failure))
        raise JobFailed(str(failure), failure)
    records = wording.counted(outcome.records_in, "record")
    say(f"the task got through its {records}; the job itself is unchanged")
