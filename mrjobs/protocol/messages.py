"""What the coordinator and the nodes say to each other. Any message may be lost or repeated."""

from msgspec import Struct

from mrjobs.protocol.files import Entry, Listing, OutputManifest, RootInfo, Stamp
from mrjobs.protocol.work import Failure, Outcome, Program, Sample, Shape, Work

HEARTBEAT_SECONDS = 1.0


class Message(Struct, frozen=True, tag=True):
    """Tagged with its class name, so that a union of messages can be decoded."""


class NodeInfo(Struct, frozen=True, kw_only=True):
    """What stays the same for as long as a node's process runs."""

    name: str
    slots: int
    address: str = ""  # Base URL of its file server.
    roots: tuple[RootInfo, ...] = ()
    aliases: tuple[str, ...] = ()
    local_only: bool = False
    confined: bool = True


# Joining, by HTTP.


class Join(Struct, frozen=True):
    info: NodeInfo
    version: str
    identity: str  # Kept in the node's home: tells a restart from another host with the same name.
    process: str = ""  # Random for each run of the node, so that a repeated request is harmless.


class Welcome(Struct, frozen=True):
    incarnation: int
    broker_url: str
    cluster_key: str  # What nodes' file servers ask of their callers.


# Questions, which never wait for a slot. Each may be answered with `Refused`.


class Refused(Message, frozen=True):
    failure: Failure


class ListFiles(Message, frozen=True):
    patterns: tuple[str, ...]
    output: str | None = None  # A folder that must not exist yet.
    for_reading: bool = True  # False when only names and sizes are wanted.


class Listed(Message, frozen=True):
    listing: Listing


class HashFiles(Message, frozen=True):
    files: dict[str, Stamp]


class Hashed(Message, frozen=True):
    digests: dict[str, str]


class Browse(Message, frozen=True):
    folder: str
    limit: int


class Browsed(Message, frozen=True):
    entries: list[Entry]


class Inspect(Message, frozen=True):
    program: Program


class Inspected(Message, frozen=True):
    shape: Shape


class TrySample(Message, frozen=True):
    work: Work
    records: int


class Sampled(Message, frozen=True):
    sample: Sample


class Publish(Message, frozen=True):
    """Turn this node's staged files into the output folder. Safe to repeat."""

    folder: str
    manifest: OutputManifest
    attempts: dict[str, str]  # File name to the attempt that wrote it, for the files staged here.


class Published(Message, frozen=True):
    pass


Question = ListFiles | HashFiles | Browse | Inspect | TrySample | Publish
Reply = Refused | Listed | Hashed | Browsed | Inspected | Sampled | Published


# To a node.


class Ask(Message, frozen=True):
    """Repeated until answered. A node still working on `id` ignores the repeat."""

    id: str
    question: Question
    job: str = ""  # Empty when the web server asks: the answer then goes to its reply list.
    addresses: dict[str, str] = {}


class Launch(Message, frozen=True):
    """A repeat is ignored while the attempt runs, and answered with its report afterwards."""

    work: Work
    incarnation: int
    addresses: dict[str, str] = {}  # File servers of the nodes that `work` mentions.


class Tidy(Message, frozen=True):
    """What to stop and delete. Sent when a job ends, and in answer to heartbeats."""

    kill: tuple[str, ...] = ()  # Attempts.
    release: tuple[str, ...] = ()  # Jobs whose scratch data and staged output can go.


class Dismiss(Message, frozen=True):
    """Tells incarnations up to this one to exit: drained, forgotten or replaced."""

    incarnation: int
    reason: str


ToNode = Ask | Launch | Tidy | Dismiss


# To the coordinator.


class Running(Struct, frozen=True, array_like=True):
    attempt: str
    progress: float = 0.0
    log: str | None = None  # The log so far, when it has grown since the last heartbeat.


class Vitals(Struct, frozen=True, kw_only=True):
    load: float = 0.0
    memory_free: int = 0
    disk_free: int = 0
    disk_total: int = 0
    scratch_bytes: int = 0


class Heartbeat(Message, frozen=True, kw_only=True):
    info: NodeInfo
    incarnation: int
    running: tuple[Running, ...] = ()
    jobs: tuple[str, ...] = ()  # Jobs with scratch data here.
    vitals: Vitals = Vitals()
    paused: str = ""  # Why it takes no work for now, such as low disk.
    draining: bool = False  # It was told to stop, and is finishing its tasks.
    leaving: bool = False  # Its last heartbeat.


class Report(Message, frozen=True):
    """Sent once the output is committed on the node or, for a result, on the server's disk."""

    node: str
    attempt: str
    outcome: Outcome


class Answer(Message, frozen=True):
    id: str
    job: str
    node: str
    reply: Reply


ToCoordinator = Heartbeat | Report | Answer
