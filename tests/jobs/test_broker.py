import time
from itertools import count
from types import SimpleNamespace

import pytest
from kombu import pools

from mrjobs import broker
from mrjobs.errors import Unreachable
from mrjobs.protocol.messages import Heartbeat, Report, Running
from mrjobs.protocol.work import Outcome
from tests.jobs.conftest import INFO


class WebServerDown:
    def put(self, content):
        raise Unreachable("connection refused")


def test_a_heartbeat_with_a_long_log_does_not_need_the_web_server(monkeypatch):
    sent = []

    def publish(self, name, payload, *_):
        sent.append(payload)
        return True

    monkeypatch.setattr(broker.Courier, "_publish", publish)
    monkeypatch.setitem(broker.app.conf, "broker_url", broker.app.conf.broker_url)
    courier = broker.Courier("unix:///never-opened", WebServerDown())
    log = "x" * 2 * broker.INLINE_BYTES
    beat = Heartbeat(info=INFO, incarnation=1, running=(Running("attempt", 0.0, log),))
    assert courier.to_coordinator(beat)
    assert not courier.to_coordinator(Report("a", "attempt", Outcome(log=log)))
    assert list(map(courier.open_on_server, sent)) == [beat]


@pytest.fixture
def courier(redis_url, monkeypatch):
    """With a connection of its own: the app's pool keeps the first URL that it is given."""
    monkeypatch.setitem(broker.app.conf, "broker_url", broker.app.conf.broker_url)
    courier = broker.Courier(redis_url, WebServerDown())
    courier.redis.delete(broker.COORDINATOR_QUEUE)
    with broker.app.connection_for_write(redis_url) as connection:
        monkeypatch.setattr(broker.app.amqp, "_producer_pool", pools.producers[connection])
        yield courier
    courier.redis.delete(broker.COORDINATOR_QUEUE)
    courier.redis.close()


@pytest.fixture
def beat_a_second_later(courier, monkeypatch):
    """Returns how many messages then wait for the coordinator."""
    seconds = count(round(time.monotonic()))

    def beat():
        now = next(seconds)
        monkeypatch.setattr(broker, "time", SimpleNamespace(monotonic=lambda: now))
        assert courier.to_coordinator(Heartbeat(info=INFO, incarnation=1))
        return courier.redis.llen(broker.COORDINATOR_QUEUE)

    return beat


def test_heartbeats_do_not_pile_up_without_a_coordinator(beat_a_second_later):
    waiting = [beat_a_second_later() for _ in range(200)]
    assert min(waiting) == 1
    assert broker.UNREAD_SECONDS <= max(waiting) <= 2 * broker.UNREAD_SECONDS + 1


def test_a_coordinator_that_lags_loses_no_message(courier, beat_a_second_later):
    for behind in range(100):
        assert [beat_a_second_later(), beat_a_second_later()] == [behind + 1, behind + 2]
        courier.redis.rpop(broker.COORDINATOR_QUEUE)
