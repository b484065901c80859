from mrjobs import agg

reuse = True


def map_line(line, emit):
    for word in line.split():
        emit(word, 1)


reducer = agg.sum
