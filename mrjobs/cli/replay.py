"""`mrjobs replay`: the task that failed a job, again, here, under the debugger."""

import linecache
import sys
import traceback
from collections.abc import Mapping
from importlib.util import decode_source
from pathlib import Path
from types import TracebackType

import click
import msgspec
from msgspec.structs import replace

from mrjobs import builtin, limits, wording
from mrjobs.cli.jobs import id_argument
from mrjobs.cli.terminal import say
from mrjobs.cli.tracebacks import script_frames, show_script_error
from mrjobs.client import Client, RemoteJob
from mrjobs.errors import JobFailed, MrjobsError, UsageError
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.options import read_local
from mrjobs.protocol.spec import Upload
from mrjobs.protocol.work import Failure, Program, Work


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
    fetched = [*work.program.files, *filter(None, [None if script else work.program.script])]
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
    _run(job, work, uploads, debugger=not no_debugger)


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


def _run(job: RemoteJob, work: Work, uploads: Mapping[str, bytes], *, debugger: bool) -> None:
    from mrjobs.runner.replay import run_here

    def read(file: DataFile, offset: int, length: int) -> bytes:
        step, end = limits.API_READ_BYTES, offset + length
        return b"".join(
            job.fetch("replay/input/", path=file.path, offset=at, length=min(step, end - at))
            for at in range(offset, end, step)
        )

    try:
        outcome = run_here(work, uploads, read)
    except Exception as error:
        frames = script_frames(error)
        if frames is None and isinstance(error, MrjobsError):
            raise
        _remember_sources(frames, work.program, uploads)
        show_script_error(error)
        if debugger and frames:
            import pdb

            pdb.post_mortem(frames)
        sys.exit(1)
    if outcome.failure:
        raise JobFailed(_told(outcome.failure, work))
    skipped = len(outcome.bad_records)
    say(
        f"the task got through its {wording.counted(outcome.records_in, 'record')}"
        + (f", setting {skipped:,} aside" if skipped else "")
        + "; the job itself is unchanged"
    )


def _told(failure: Failure, work: Work) -> str:
    # Here a line is counted from the start of the split, which would mislead in a later one.
    mid_file = any(piece.start for piece in work.pieces)
    return str(replace(failure, line=0) if mid_file else failure)


def _remember_sources(
    frames: TracebackType | None, program: Program, uploads: Mapping[str, bytes]
) -> None:
    """The task's folder is gone by now, and the debugger's `list` needs the script's lines."""
    code = {each.name: uploads[each.digest] for each in (program.script, *program.files) if each}
    if program.builtin:
        code[f"{program.builtin}.py"] = builtin.source(program.builtin)
    for frame, _ in traceback.walk_tb(frames):
        path = Path(frame.f_code.co_filename)
        if path.name in code and not (path.is_absolute() and path.exists()):
            lines = decode_source(code[path.name]).splitlines(keepends=True)
            for name in {str(path), str(path.absolute())}:
                linecache.cache[name] = (len(code[path.name]), None, lines, name)
