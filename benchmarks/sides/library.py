"""mrjobs inside the caller's process, with no server."""

import mrjobs
from benchmarks import JOBS


def read_matrix(folder):
    return mrjobs.read_matrix(folder / "matrix.csv")


def run(folder, job):
    return mrjobs.run(JOBS / job, folder).to_dict()
