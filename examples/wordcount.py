"""Count how often each word occurs."""

from mrjobs import agg


def map_line(line, emit):
    for word in line.split():
        emit(word, 1)


reducer = agg.sum
