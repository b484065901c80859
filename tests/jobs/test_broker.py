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
    monkeypatch.setattr(
        broker.app, "send_task", lambda name, arguments, **_: sent.extend(arguments)
    )
    monkeypatch.setitem(broker.app.conf, "broker_url", broker.app.conf.broker_url)
    courier = broker.Courier("unix:///never-opened", WebServerDown())
    log = "x" * 2 * broker.INLINE_BYTES
    beat = Heartbeat(info=INFO, incarnation=1, running=(Running("attempt", 0.0, log),))
    assert courier.to_coordinator(beat)
    assert not courier.to_coordinator(Report("a", "attempt", Outcome(log=log)))
    assert list(map(courier.open_on_server, sent)) == [beat]
