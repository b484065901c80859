from datetime import UTC, datetime, timedelta

from celery import Celery

from tasks.coordinator import BEAT_SCHEDULE, Punctual


def test_beat_sleeps_until_each_tick_is_due(monkeypatch):
    """Its clock moves only by the pauses that it asks for, so spinning would send nothing."""
    now, sent = datetime(2026, 1, 1, tzinfo=UTC), []
    app = Celery(set_as_current=False)
    app.conf.update(beat_schedule=BEAT_SCHEDULE, result_expires=None)
    monkeypatch.setattr(app, "now", lambda: now)
    monkeypatch.setattr(Punctual, "producer", None)
    monkeypatch.setattr(Punctual, "apply_entry", lambda *_, **__: sent.append(now))
    beat = Punctual(app)
    for _ in range(20):
        now += timedelta(seconds=max(0, beat.tick()))
    assert len(sent) >= 6
