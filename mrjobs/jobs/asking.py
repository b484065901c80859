"""Lets the web server put questions to nodes and wait for the answers, with no job stored."""

import time
from collections.abc import Callable
from typing import TypeVar, cast

import msgspec
import redis

from mrjobs.broker import reply_list
from mrjobs.errors import Unreachable
from mrjobs.jobs import listings, loading, store
from mrjobs.protocol.messages import Answer
from mrjobs.scheduling import events, membership
from mrjobs.scheduling.questions import Questions
from mrjobs.scheduling.state import World
from mrjobs.wording import some

T = TypeVar("T")

PATIENCE_SECONDS = 90.0


def until_answered(questions: Questions, step: Callable[[World], T | None]) -> T:
    """Call `step` after each answer, sending what it asks, until it returns something."""
    deadline = time.time() + PATIENCE_SECONDS
    while True:
        world = present_world()
        value = step(world)
        _carry_out(world.instructions)
        if value is not None:
            return value
        if time.time() > deadline:
            silent = sorted({node for node, _ in questions.unanswered})
            raise Unreachable(f"no answer from {some(silent) or 'any node'}")
        _await_one(questions)


def present_world() -> World:
    world = World(loading.surroundings(), now=time.time())
    for node in loading.known_nodes():
        membership.remember(world, node)
    return world


def _carry_out(instructions: list[events.Instruction]) -> None:
    for instruction in instructions:
        match instruction:
            case events.ListingSeen(node, patterns, paths):
                listings.remember(node, patterns, paths)
            case events.Send(node, message) if not store.courier().to_node(node, message):
                raise Unreachable("the broker is out of reach")


def _await_one(questions: Questions) -> None:
    courier = store.courier()
    keys = [reply_list(question) for _, question in questions.unanswered]
    try:
        # With no question open, a refusal is about to be put again: the empty key just pauses.
        popped = courier.redis.blpop(keys or [reply_list("")], timeout=1)
    except redis.RedisError as error:
        raise Unreachable(f"the broker is out of reach: {error}") from None
    if popped:
        answer = courier.open_on_server(msgspec.msgpack.decode(cast(bytes, popped[1])))
        if isinstance(answer, Answer):
            questions.accept(answer)
