import random

import pytest

from mrjobs.limits import MB
from mrjobs.protocol.files import Stamp
from mrjobs.protocol.spec import JobSpec
from mrjobs.protocol.work import Shape, StageShape
from mrjobs.scheduling.dataset import Extent, Found
from mrjobs.scheduling.packing import pack
from mrjobs.scheduling.questions import Unanswerable
from tests.scheduling.rig import MAP_REDUCE, REUSING, WHOLE_FILES


def tasks_of(sizes, shape=MAP_REDUCE, slots=4, **options):
    files = [Found(path, size, {"a": Stamp(size)}, (0,), None) for path, size in sizes.items()]
    inputs = [(file, "") for file in sorted(files, key=lambda file: file.path)]
    return pack(inputs, JobSpec(inputs={}, **options), shape, slots)


def ranges(task):
    return tuple((piece.file.path, piece.start, piece.end) for piece in task.pieces)


@pytest.mark.parametrize("seed", range(30))
def test_every_byte_is_in_exactly_one_piece_and_ranks_follow_input_order(seed):
    rng = random.Random(seed)
    sizes = {
        f"d/{n}.{rng.choice(['txt', 'gz'])}": rng.choice([0, 1, 900, 3 * MB, 200 * MB])
        for n in range(rng.randint(1, 30))
    }
    shape = rng.choice([MAP_REDUCE, REUSING, WHOLE_FILES])
    tasks = tasks_of(sizes, shape, rng.randint(1, 9), split_size=rng.choice([None, MB]))
    pieces = sorted((piece for task in tasks for piece in task.pieces), key=lambda p: p.rank)
    assert [(p.file.path, p.start) for p in pieces] == sorted(
        (p.file.path, p.start) for p in pieces
    )
    reached = dict.fromkeys(sizes, 0)
    for piece in pieces:
        assert piece.start == reached[piece.file.path]
        reached[piece.file.path] = piece.end
        assert piece.start == 0 or (piece.file.path.endswith("txt") and shape is not WHOLE_FILES)
    assert reached == sizes
    assert {piece.file.path for piece in pieces} == sizes.keys()


def test_a_tiny_job_is_one_task():
    assert len(tasks_of({f"d/{n}.txt": 800 for n in range(4)})) == 1


def test_a_large_file_fills_every_slot_a_whole_number_of_times():
    assert len(tasks_of({"d/x.txt": 119 * MB}, slots=3)) == 6


@pytest.mark.parametrize(("size", "count"), [(400 * MB, 4), (600 * MB, 8)])
def test_frames_get_one_task_a_slot_until_those_grow_large(size, count):
    frames = Shape(stages=(StageShape("map", "map_batch"), StageShape("reduce", None)))
    assert len(tasks_of({"big.csv": size}, frames)) == count


def test_files_of_nearly_equal_size_are_not_doubled_up():
    sizes = {f"d/{n}.txt": 15 * MB + n for n in range(4)}
    assert [len(task.pieces) for task in tasks_of(sizes, slots=2)] == [1, 1, 1, 1]


def test_a_mapper_gets_at_most_fifty_files():
    tasks = tasks_of({f"d/{n:03}.jpg": 10 for n in range(120)}, WHOLE_FILES)
    assert [len(task.pieces) for task in tasks] == [50, 50, 20]


def test_with_reuse_a_new_file_leaves_other_tasks_as_they_were():
    sizes = {f"d/{n:04}.txt": 400_000 for n in range(0, 2000, 2)} | {"d/large.txt": 100 * MB}
    before = {ranges(task) for task in tasks_of(sizes, REUSING)}
    after = {ranges(task) for task in tasks_of(sizes | {"d/0501.txt": 400_000}, REUSING, slots=9)}
    assert len(before) > 30
    assert len(before - after) <= 2


def test_splits_never_cross_a_block():
    blocks = [Extent(0, 100, ("a",)), Extent(100, 200, ("b", "c")), Extent(200, 230, ())]
    file = Found("h/x.csv", 230, {"a": Stamp(230)}, (0,), (), blocks)
    tasks = pack([(file, "")], JobSpec(inputs={}, split_size=60), MAP_REDUCE, 1)
    assert [(t.pieces[0].start, t.pieces[0].end, t.shares) for t in tasks] == [
        (0, 60, {"a": 60}),
        (60, 100, {"a": 40}),
        (100, 160, {"b": 60, "c": 60}),
        (160, 200, {"b": 40, "c": 40}),
        (200, 230, {}),
    ]


def test_too_many_tasks_are_refused_before_any_is_made():
    with pytest.raises(Unanswerable, match="raise --split-size"):
        tasks_of({"d/x.txt": 10**12}, split_size=1)
