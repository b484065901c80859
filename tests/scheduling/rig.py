"""Drives the scheduler by hand: nodes answer questions at once, and tasks end when told to."""

from itertools import count

from mrjobs.protocol import messages
from mrjobs.protocol.files import FileEntry, Listing, RootInfo, Stamp
from mrjobs.protocol.spec import JobSpec
from mrjobs.protocol.work import Outcome, Shape, Span, StageShape
from mrjobs.scheduling import events
from mrjobs.scheduling.plans import Request
from mrjobs.scheduling.scheduler import Scheduler
from mrjobs.scheduling.state import Surroundings
from mrjobs.storage.globs import Position

MAP_REDUCE = Shape(stages=(StageShape("map", "map_line"), StageShape("reduce")))
MAP_ONLY = Shape(stages=(StageShape("map", "map_line"),), order="input")
WHOLE_FILES = Shape(stages=(StageShape("map", "mapper"), StageShape("reduce")))
REUSING = Shape(stages=MAP_REDUCE.stages, reuse=True)
LEASE = 10.0


def listing_of(files, patterns, blocks=None):
    start = Position.start(enumerate(patterns))
    entries = [
        FileEntry(path, Stamp(size), matched, (blocks or {}).get(path))
        for path, size in sorted(files.items())
        if (matched := start.enter(path).patterns)
    ]
    return Listing(files=entries)


class Rig:
    def __init__(self):
        ids = count()
        self.remembered = {}
        self.scheduler = Scheduler(
            Surroundings(
                new_id=lambda: f"id{next(ids)}",
                lease=LEASE,
                last_listing=lambda node, patterns: self.remembered.get(node, []),
            )
        )
        self.now = 1000.0
        self.infos, self.files, self.blocks, self.digests = {}, {}, {}, {}
        self.silent = set()
        self.refusals = {}  # By node: its answer to Inspect.
        self.shapes, self.ended = {}, {}
        self.launches = []  # Every (node, work), in order.
        self.sent = []

    def node(self, name, files=None, slots=1, roots=None, **info):
        roots = roots or (RootInfo("d", "/d", writable=True),)
        self.infos[name] = messages.NodeInfo(name=name, slots=slots, roots=roots, **info)
        self.files[name] = files or {}
        self.beat(name)

    def beat(self, name, **fields):
        running = tuple(messages.Running(a.id) for a in self.running if a.node == name)
        fields = {"incarnation": 1, "running": running} | fields
        self.handle(messages.Heartbeat(info=self.infos[name], **fields))

    def submit(self, *patterns, shape=MAP_REDUCE, id="job", trusted=True, **options):
        self.shapes[id] = shape
        options.setdefault("inputs", {"": patterns or ("d/**",)})
        spec = JobSpec(builtin="any", **options)
        self.handle(events.JobSubmitted(Request(id, spec, trusted=trusted)))

    def wait(self, seconds):
        for _ in range(round(seconds * 2)):
            self.now += 0.5
            for name in self.infos.keys() - self.silent:
                self.beat(name)
            self.handle(events.Tick())

    @property
    def running(self):
        return list(self.scheduler.world.running.values())

    def work_of(self, attempt):
        return next(work for _, work in self.launches if work.attempt == attempt.id)

    def finish(self, attempt, **fields):
        piece = next(iter(self.work_of(attempt).pieces), None)
        span = piece and Span(piece.start, piece.end, 10)
        outcome = Outcome(**{"span": span, "digest": "same", "output_bytes": 100} | fields)
        self.handle(messages.Report(attempt.node, attempt.id, outcome))

    def finish_stage(self, stage):
        while due := [a for a in self.running if a.task.stage.index == stage]:
            self.finish(due[0])

    def finish_all(self):
        while self.running:
            self.finish(self.running[0])

    def maps(self):
        """The node and the paths of each map launch."""
        return [
            (node, [piece.file.path for piece in work.pieces])
            for node, work in self.launches
            if work.pieces
        ]

    @property
    def error(self):
        return str(self.ended["job"].failure)

    @property
    def succeeded(self):
        return "job" in self.ended and self.ended["job"].manifest is not None

    def handle(self, event):
        answers = []
        for instruction in self.scheduler.handle(event, self.now):
            match instruction:
                case events.JobEnded(job):
                    self.ended[job.id] = instruction
                case events.Send(node, messages.Launch(work)):
                    self.launches.append((node, work))
                case events.Send(node, messages.Ask() as ask) if node not in self.silent:
                    answers.append(messages.Answer(ask.id, ask.job, node, self._reply(node, ask)))
            if isinstance(instruction, events.Send):
                self.sent.append(instruction)
        for answer in answers:
            self.handle(answer)

    def _reply(self, node, ask):
        match ask.question:
            case messages.ListFiles(patterns):
                return messages.Listed(listing_of(self.files[node], patterns, self.blocks))
            case messages.HashFiles(files):
                return messages.Hashed({p: self.digests.get((node, p), "equal") for p in files})
            case messages.Inspect() if node in self.refusals:
                return messages.Refused(self.refusals[node])
            case messages.Inspect():
                return messages.Inspected(self.shapes[ask.job])
        return messages.Published()
