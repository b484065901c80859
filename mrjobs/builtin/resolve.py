"""What the word JOB means, on the command line and in Python."""

from difflib import get_close_matches
from pathlib import Path

from mrjobs.builtin import CATALOGUE
from mrjobs.errors import UsageError
from mrjobs.protocol.options import NamedBytes, PathLike, read_local


def resolve(job: PathLike) -> str | NamedBytes:
    """A built-in's name, or a script's name and bytes. `./grep` and `Path("grep")` are scripts."""
    if isinstance(job, str) and job in CATALOGUE:
        return job
    if isinstance(job, str) and job.isidentifier() and not Path(job).exists():
        raise UsageError(_unknown(job), "script")
    return read_local(job, "script")


def _unknown(name: str) -> str:
    guesses = [f"{name}.py"] if Path(f"{name}.py").exists() else get_close_matches(name, CATALOGUE)
    hint = f"did you mean {guesses[0]}?" if guesses else f"the built-ins are {', '.join(CATALOGUE)}"
    return f"{name!r} is neither a script nor a built-in job; {hint}"
