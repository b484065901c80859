"""An inverted index: the files that each word occurs in.

mrjobs run examples/inverted_index.py examples/data/texts
"""

import re

from mrjobs import job

key_names = ("word",)


def map_line(line, emit):
    for word in re.findall(r"\w+", line.lower()):
        emit(word, job.file)


def reducer(word, files):
    return sorted(set(files))
