"""Ties an unexpected error to the job that was being worked on, so that it ends only that one."""

from collections.abc import Iterator
from contextlib import contextmanager


class JobFault(Exception):
    """Its `__cause__` is the error. The scheduler that raised it must not be used again."""

    def __init__(self, job: str, run: int) -> None:
        super().__init__(f"while working on job {job}")
        self.job = job
        self.run = run


@contextmanager
def working_on(job: str, run: int) -> Iterator[None]:
    try:
        yield
    except JobFault:
        raise
    except Exception as error:
        raise JobFault(job, run) from error
