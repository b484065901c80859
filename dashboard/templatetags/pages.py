"""Filters for the dashboard's templates."""

import re
from datetime import datetime

from django import template
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from mrjobs import wording
from mrjobs.jobs.models import Attempt

register = template.Library()

register.filter(wording.size)
register.filter(wording.duration)
register.filter(wording.percent)
register.filter(wording.counted)


@register.filter
def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"


@register.filter
def ago(moment: datetime | int | None) -> str:
    """A time, or nanoseconds since 1970, as its age. The exact time shows on hover."""
    if not moment:
        return ""
    now = timezone.now()
    if isinstance(moment, int):
        moment = datetime.fromtimestamp(moment / 1e9, now.tzinfo)
    seconds = (now - moment).total_seconds()
    if abs(seconds) < 60:
        text = "just now"
    elif 0 < seconds < 7 * 86400:
        text = " ".join([*wording.duration(seconds).split()[:2], "ago"])
    else:
        text = f"{moment:%Y-%m-%d}"
    exact = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, text)


@register.filter
def commands(text: str) -> SafeString:
    """Sets what stands between backquotes as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def share_of(part: float, whole: float) -> str:
    """A width for CSS, in percent."""
    return f"{min(100 * part / whole, 100) if whole else 0:.2f}%"


@register.filter
def gist(error: str) -> str:
    """The line that names the exception, if the error is a traceback; else its first."""
    telling = (line for line in error.splitlines() if not line.startswith(("Traceback (", " ")))
    return next(telling, error)


@register.filter
def took(attempt: Attempt) -> str:
    return wording.duration((attempt.finished_at or timezone.now()) - attempt.started_at)


@register.simple_tag
def state(name: str) -> SafeString:
    return format_html('<span class="state {0}">{0}</span>', name)
