"""A cluster in virtual time, with a network that loses, repeats and reorders, and hosts that fail.

Instead of data, each task's output is its lineage: the set of (stage, index, version) that went
into it. A right result has every task of every stage in it, each in exactly one version.
"""

import heapq
from itertools import count

from msgspec.structs import replace

from mrjobs.protocol import messages
from mrjobs.protocol.files import RootInfo
from mrjobs.protocol.work import Failure, Outcome, Span
from mrjobs.scheduling import events
from mrjobs.scheduling.plans import PastAttempt
from mrjobs.scheduling.scheduler import Scheduler
from mrjobs.scheduling.state import Surroundings
from tests.scheduling.rig import listing_of

MISREAD = "misread"


def true_start(piece, offset):
    """Records begin on multiples of 4."""
    return min(piece.file.size, -(-offset // 4) * 4)


class Host:
    def __init__(self, sim, name, slots, files):
        self.sim, self.files = sim, files
        self.info = messages.NodeInfo(name=name, slots=slots, roots=(RootInfo("d", "/d"),))
        self.incarnation, self.up = 1, True
        self.running, self.reports, self.outputs = set(), {}, {}

    def beat(self):
        if self.up:
            running = tuple(messages.Running(attempt) for attempt in sorted(self.running))
            beat = messages.Heartbeat(info=self.info, incarnation=self.incarnation, running=running)
            self.sim.post(self.sim.handle, beat)
        self.sim.later(1, self.beat)

    def receive(self, message):
        if not self.up:
            return
        match message:
            case messages.Launch(work, self.incarnation):
                self._launch(work)
            case messages.Tidy(kill, release):
                self.running -= set(kill)
                self.outputs = {a: out for a, out in self.outputs.items() if out[0] not in release}
            case messages.Ask():
                answer = messages.Answer(message.id, message.job, self.name, self._reply(message))
                self.sim.post(self.sim.handle, answer)

    @property
    def name(self):
        return self.info.name

    def fail(self, seconds, restart):
        if self.up:
            self.up = False
            self.sim.later(seconds, self._return, restart)

    def _return(self, restart):
        self.up = True
        if restart:
            self.incarnation += 1
            self.running.clear()
            self.reports.clear()

    def _reply(self, ask):
        match ask.question:
            case messages.ListFiles(patterns):
                return messages.Listed(listing_of(self.files, patterns))
            case messages.HashFiles(files):
                return messages.Hashed(dict.fromkeys(files, "equal"))
        return messages.Inspected(self.sim.shapes[ask.job])

    def _launch(self, work):
        if work.attempt in self.reports:
            self.sim.post(self.sim.handle, self.reports[work.attempt])
        elif work.attempt not in self.running:
            self.running.add(work.attempt)
            rng = self.sim.rng
            self.sim.later(12 if rng.random() < 0.02 else rng.uniform(0.1, 1), self._end, work)

    def _end(self, work):
        if not self.up:
            self.sim.later(1, self._end, work)
        elif work.attempt in self.running:
            self.running.remove(work.attempt)
            report = messages.Report(self.name, work.attempt, self._run(work))
            self.reports[work.attempt] = report
            self.sim.post(self.sim.handle, report)

    def _run(self, work):
        sim = self.sim
        if sim.faulty and sim.rng.random() < 0.05:
            return Outcome(failure=Failure(sim.rng.choice(["crash", "node"]), "bad luck"))
        if failure := self._unreadable(work):
            return Outcome(failure=failure)
        version = sim.rng.random() if sim.sampling else 0
        lineage = {(work.stage, work.index, version)}
        for source in work.sources:
            lineage |= sim.hosts[source.node].outputs[source.attempt][1]
        span = None
        if len(work.pieces) == 1:
            piece = work.pieces[0]
            start = true_start(piece, piece.start)
            if piece.start % 3 == 1 and not piece.exact:
                start += 1
                lineage.add(MISREAD)
            span = Span(start, max(start, true_start(piece, piece.end)), 1)
            if MISREAD in lineage and piece.start % 2:
                return Outcome(failure=Failure("input", "a misread row"), span=span)
        kept = sim.results if work.final else self.outputs
        kept[work.attempt] = work.program.job, frozenset(lineage)
        digest = str(hash(frozenset(lineage)))
        return Outcome(span=span, digest=digest, output_bytes=10, counters={"tasks": 1})

    def _unreadable(self, work):
        hosts = self.sim.hosts
        for piece in work.pieces:
            if not any(hosts[name].up for name in piece.file.copies):
                return Failure("read", "no answer", unreachable=tuple(piece.file.copies))
        down = sorted({source.node for source in work.sources if not hosts[source.node].up})
        gone = [
            source.attempt
            for source in work.sources
            if source.node in down or source.attempt not in hosts[source.node].outputs
        ]
        if gone:
            return Failure("fetch", "gone", sources=tuple(gone), unreachable=tuple(down))
        return None


class Database:
    """What a coordinator would have stored, and nothing else, for a new one to start from."""

    def __init__(self):
        self.requests, self.plans, self.stages, self.attempts = {}, {}, {}, {}
        self.nodes, self.ended = {}, {}

    def store(self, change):
        match change:
            case events.NodeChanged(node):
                online = node.online
                self.nodes[node.name] = events.NodeRemembered(node.info, node.incarnation, online)
            case events.PlanChanged(job):
                assert job.id not in self.plans, "a job is expanded once"
                self.plans[job.id] = job.plan
            case events.StageOpened(job, stage):
                assert len(self.stages.setdefault(job.id, [])) == stage.index
                self.stages[job.id].append([task.plan for task in stage.tasks])
            case events.AttemptStarted(job, attempt) | events.AttemptChanged(job, attempt):
                self.attempts.setdefault(job.id, {})[attempt.id] = _past(attempt)
            case events.JobEnded(job):
                assert job.id not in self.ended, "a job ends once"
                self.ended[job.id] = change

    def events(self):
        active = [id for id in self.requests if id not in self.ended]
        return [*self.nodes.values(), *map(self.arrival, active)]

    def arrival(self, id):
        if id not in self.plans:
            return events.JobSubmitted(self.requests[id])
        attempts = list(self.attempts.get(id, {}).values())
        return events.JobResumed(self.requests[id], self.plans[id], list(self.stages[id]), attempts)


def _past(attempt):
    return PastAttempt(
        id=attempt.id, stage=attempt.task.stage.index, index=attempt.task.index,
        number=attempt.number, run=1, node=attempt.node, incarnation=attempt.incarnation,
        slot=attempt.slot, state=attempt.state, started=attempt.started,
        finished=attempt.finished, outcome=attempt.outcome,
    )  # fmt: skip


class Simulation:
    def __init__(self, rng, check):
        self.rng, self.check = rng, check
        self.now = 1.0
        self.faulty, self.sampling = True, rng.random() < 0.4
        self.hosts, self.shapes, self.results = {}, {}, {}
        self.database = Database()
        self._ids, self._agenda = count(), []
        self.restart_coordinator()
        self._tick()

    def add_host(self, name, slots, files):
        host = self.hosts[name] = Host(self, name, slots, files)
        self.handle(messages.Heartbeat(info=host.info, incarnation=1))
        host.beat()

    def submit(self, request, shape):
        self.database.requests[request.id], self.shapes[request.id] = request, shape
        self.handle(events.JobSubmitted(request))

    def restart_coordinator(self):
        outside = Surroundings(new_id=lambda: f"id{next(self._ids)}", lease=4)
        self.scheduler = Scheduler(outside, rebuilding=True)
        for event in (*self.database.events(), events.Rebuilt()):
            self.handle(event)

    def cancel_and_retry(self, id):
        if id in self.database.ended:
            return
        attempts = self.database.attempts.get(id, {})
        for past in list(attempts.values()):
            if past.state in ("running", "held"):
                attempts[past.id] = replace(past, state="cancelled", finished=self.now)
        self.handle(events.JobStopped(id))
        self.handle(self.database.arrival(id))

    def later(self, seconds, action, *arguments):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._ids), action, arguments))

    def post(self, receiver, message):
        copies = self.rng.choices([0, 1, 2], [1, 8, 1])[0] if self.faulty else 1
        for _ in range(copies):
            is_late = self.faulty and self.rng.random() < 0.05
            self.later(self.rng.uniform(0, 3 if is_late else 0.05), receiver, message)

    def handle(self, event):
        for instruction in self.scheduler.handle(event, self.now):
            if isinstance(instruction, events.Send):
                self.post(self.hosts[instruction.node].receive, instruction.message)
            else:
                self.database.store(instruction)
        if not isinstance(event, messages.Heartbeat):
            self.check(self)

    def run(self, until):
        while self.now < until and self.database.requests.keys() - self.database.ended.keys():
            self.now, _, action, arguments = heapq.heappop(self._agenda)
            action(*arguments)

    def _tick(self):
        self.handle(events.Tick())
        self.later(1, self._tick)
