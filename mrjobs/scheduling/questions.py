"""Questions to nodes, repeated until they are answered."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from mrjobs.protocol.messages import Answer, Ask, Question, Refused, Reply
from mrjobs.protocol.work import Failure
from mrjobs.scheduling.plans import Request
from mrjobs.scheduling.state import World

_REPEAT_SECONDS, _LONGEST_REPEAT_SECONDS = 2.0, 15.0


class Unanswerable(Exception):
    """The job cannot go on."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


@dataclass(slots=True)
class _Asked:
    ask: Ask
    first: float
    last: float
    refusals: int = 0
    reply: Reply | None = None

    @property
    def due(self) -> float:
        """Slow questions are the large ones, so they are repeated less and less often."""
        pause = max(_REPEAT_SECONDS, (self.last - self.first) / 2)
        return self.last + min(pause, _LONGEST_REPEAT_SECONDS)


class Questions:
    """One job's questions, each under a topic and the node it went to."""

    def __init__(self, request: Request, *, for_web: bool = False) -> None:
        self._spec = request.spec
        self._job = "" if for_web else request.id
        self._asked: dict[tuple[str, str], _Asked] = {}

    def reply(
        self,
        world: World,
        topic: str,
        node: str,
        question: Callable[[], Question],
        mentions: Iterable[str] = (),
        *,
        any_node: bool = False,
    ) -> Reply | None:
        """The node's reply, if it has come. Asks, or asks again, when that is due.

        If `any_node` could answer it, their refusals count together.
        """
        asked = self._asked.get((topic, node))
        if asked is None:
            ask = Ask(world.outside.new_id(), question(), self._job, world.addresses(mentions))
            self._asked[topic, node] = _Asked(ask, world.now, world.now)
            world.send(node, ask)
            return None
        if isinstance(asked.reply, Refused):
            asked.refusals += 1
            failure = asked.reply.failure
            refusals = self.refusals(topic).total() if any_node else asked.refusals
            if failure.is_final or refusals >= self._spec.max_attempts:
                raise Unanswerable(failure)
            asked.reply = None
        if asked.reply is None and world.now >= asked.due:
            self._repeat(world, node, asked)
        return asked.reply

    def accept(self, answer: Answer) -> None:
        for asked in self._asked.values():
            if asked.ask.id == answer.id and asked.reply is None:
                asked.reply = answer.reply

    def refusals(self, topic: str) -> Counter[str]:
        """By node."""
        return Counter({node: a.refusals for (t, node), a in self._asked.items() if t == topic})

    def forget(self, topic: str) -> None:
        self._asked = {key: asked for key, asked in self._asked.items() if key[0] != topic}

    @property
    def unanswered(self) -> list[tuple[str, str]]:
        """The node and the id of each question that is still open."""
        return [(node, a.ask.id) for (_, node), a in self._asked.items() if a.reply is None]

    def _repeat(self, world: World, node: str, asked: _Asked) -> None:
        # A node enforces the time limit itself; this catches one that never replies.
        patience = self._spec.timeout + self._spec.wait_for_nodes + 60
        if world.now - asked.first > patience:
            problem = f"{node} gave no answer in {patience:.0f} s; a longer --timeout waits longer"
            raise Unanswerable(Failure("node", problem))
        asked.last = world.now
        world.send(node, asked.ask)
