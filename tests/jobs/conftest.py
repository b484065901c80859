"""A real coordinator and database, with the test standing in for the one node."""

import pytest
from django.contrib.auth.models import User

from mrjobs.jobs import nodes, submission
from mrjobs.jobs.coordinator.core import Coordinator
from mrjobs.protocol import messages
from mrjobs.protocol.files import RootInfo
from mrjobs.protocol.options import build_spec
from mrjobs.protocol.work import Outcome
from mrjobs.version import __version__
from tests.scheduling.rig import MAP_REDUCE, listing_of

INFO = messages.NodeInfo(name="a", slots=2, roots=(RootInfo("d", "/d", writable=True),))
FILES = {"d/x": 10, "d/y": 10, "d/z": 10}


class Stage:
    def __init__(self, owner):
        self.owner = owner
        self.inbox, self.launches, self.tidies = [], [], []
        self.incarnation = nodes.join(messages.Join(INFO, __version__, "identity")).incarnation
        self.restart_coordinator()
        self.beat()

    def to_node(self, node, message):
        self.inbox.append(message)
        return True

    def restart_coordinator(self):
        self.coordinator = Coordinator(self)

    def beat(self, **fields):
        self.tell(messages.Heartbeat(info=INFO, incarnation=self.incarnation, **fields))

    def submit(self, *patterns, **options):
        spec, uploads = build_spec(("job.py", b""), patterns or "d/*", partition_max=1, **options)
        job, _ = submission.submit(self.owner, spec, uploads)
        return job

    def tick(self):
        self.coordinator.advance_jobs()
        self._read_inbox()

    def tell(self, message):
        self.coordinator.receive(message)
        self._read_inbox()

    def finish(self, work, **fields):
        self.launches.remove(work)
        self.tell(messages.Report("a", work.attempt, Outcome(**fields)))

    def finish_all(self):
        while self.launches:
            self.finish(self.launches[0])

    def _read_inbox(self):
        while self.inbox:
            match message := self.inbox.pop(0):
                case messages.Launch(work):
                    self.launches.append(work)
                case messages.Tidy(kill):
                    self.tidies.append(message)
                    self.launches = [work for work in self.launches if work.attempt not in kill]
                case messages.Ask(id, messages.ListFiles(patterns), job):
                    listed = messages.Listed(listing_of(FILES, patterns))
                    self.coordinator.receive(messages.Answer(id, job, "a", listed))
                case messages.Ask(id, messages.Inspect(), job):
                    inspected = messages.Inspected(MAP_REDUCE)
                    self.coordinator.receive(messages.Answer(id, job, "a", inspected))


@pytest.fixture
def owner(db):
    return User.objects.create_superuser("owner")


@pytest.fixture
def stage(owner, caplog):
    yield Stage(owner)
    assert "starting again" not in "".join(r.getMessage() for r in caplog.get_records("call"))
