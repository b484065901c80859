"""The most frequent words, in two steps: count them, then rank the counts.

mrjobs run examples/top_words.py examples/data/texts --arg n=5
"""

import heapq

from mrjobs import Step, agg, job

N = int(job.args.get("n", 10))


def words(line, emit):
    for word in line.lower().split():
        emit(word, 1)


def gather(word, count, emit):
    emit("top", (count, word))


def rank(key, pairs):
    for count, word in heapq.nlargest(N, pairs):
        yield {"word": word, "count": count}


steps = [Step(map_line=words, reducer=agg.sum), Step(map_pair=gather, reducer=rank)]
