from mrjobs import agg


def mapper(files, emit):
    for file in files:
        emit(file.suffix, len(file.read_bytes()))


reducer = agg.sum
