import io
import random

import pytest

from mrjobs.limits import KB, MB
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.work import Piece
from mrjobs.runner.remote import RemoteFile

CONTENT = random.Random(0).randbytes(20 * MB + 17)


def remote(start: int, end: int):
    calls = []

    def fetch(offset, length, ahead):
        calls.append((offset, length, ahead))
        return CONTENT[offset : offset + length]

    piece = Piece(DataFile("f", len(CONTENT), {}), "", start, end, 0)
    return io.BufferedReader(RemoteFile(piece, fetch)), calls


@pytest.mark.parametrize("seed", range(5))
def test_it_reads_like_a_local_file(seed):
    chance = random.Random(seed)
    ours, theirs = remote(0, chance.randrange(len(CONTENT)))[0], io.BytesIO(CONTENT)
    for _ in range(60):
        move = chance.choice(
            [(chance.randrange(21 * MB), 0), (0, 1), (0, 1), (-chance.randrange(MB), 2)]
        )
        assert ours.seek(*move) == theirs.seek(*move)
        length = chance.choice([0, 1, 9 * KB, 300 * KB, 2 * MB])
        assert ours.read(length) == theirs.read(length)


def test_a_split_costs_few_requests_and_little_more_than_its_bytes():
    file, calls = remote(2 * MB, 14 * MB)
    file.seek(2 * MB)
    while file.tell() <= 14 * MB:
        file.read(64 * KB)
    assert len(calls) < 10
    assert sum(length for _, length, _ in calls) < 12.5 * MB
    promised = [(offset + length, ahead) for offset, length, ahead in calls if ahead]
    assert promised
    assert set(promised) <= {(offset, length) for offset, length, _ in calls}
