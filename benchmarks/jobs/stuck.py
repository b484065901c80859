import time


def mapper(files, emit):
    time.sleep(600)


reducer = None
