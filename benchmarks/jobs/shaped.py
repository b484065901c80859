"""One pair a line, of the shape that `--arg shape=` names, reduced as `--arg by=` says."""

from shared import SHAPES

from mrjobs import agg, job

pair = SHAPES[job.args["shape"]]


def map_line(line, emit):
    emit(*pair(*line.split(",")))


def add_up(key, values):
    return sum(values)


if job.args["by"] == "combiner":
    combiner = add_up

reducer = {
    "agg": agg.sum,
    "fields": {"amount": agg.sum.of("amount"), "n": agg.sum.of("n")},
    "function": add_up,
    "combiner": add_up,
}[job.args["by"]]
