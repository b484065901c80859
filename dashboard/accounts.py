"""Personal tokens, single-use sign-in links, slowing password guesses, and the first user."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from dashboard.models import ApiToken, SignInFailures, SignInLink
from mrjobs.errors import MrjobsError

ADMINISTRATOR = "admin"
LINK_LIFETIME = timedelta(hours=24)
LABEL_LENGTH = 200

_PREFIX_LENGTH = 12
_USE_RESOLUTION = timedelta(hours=1)
_FAILURE_MEMORY = timedelta(hours=1)
_LONGEST_WAIT_SECONDS = 300
# A name or an address alone gets more tries, so that one guesser does not lock out its neighbours.
_FREE_TRIES = {"pair": 5, "name": 20, "address": 50}


def first_administrator() -> User:
    """The oldest active administrator. In a new home that is `admin`, made with no password."""
    with transaction.atomic():
        if user := User.objects.filter(is_superuser=True, is_active=True).order_by("id").first():
            return user
        if User.objects.filter(username=ADMINISTRATOR).exists():
            raise MrjobsError(
                f"no administrator is active, and the name {ADMINISTRATOR!r} is taken; "
                "make one with `manage.py createsuperuser`"
            )
        return User.objects.create_superuser(ADMINISTRATOR, password=None)


def issue_token(user: User, label: str = "") -> tuple[ApiToken, str]:
    """A new token's record, and its text, which cannot be had again."""
    text = f"mrj_{secrets.token_hex(24)}"
    token = ApiToken.objects.create(
        user=user, label=label[:LABEL_LENGTH], prefix=text[:_PREFIX_LENGTH], digest=_digest(text)
    )
    return token, text


def revoke_token(token: ApiToken) -> None:
    ApiToken.objects.filter(id=token.id, revoked_at=None).update(revoked_at=timezone.now())
    token.refresh_from_db()


def user_of_token(text: str) -> User | None:
    """The active user whose unrevoked token this is. One read, and one write an hour."""
    # Every request pays for building this query, so it has the one condition.
    try:
        token = ApiToken.objects.select_related("user").get(digest=_digest(text))
    except ApiToken.DoesNotExist:
        return None
    if token.revoked_at or not token.user.is_active:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > _USE_RESOLUTION:
        ApiToken.objects.filter(id=token.id).update(last_used_at=now)
    return token.user


def issue_link(user: User) -> str:
    """The code of a new sign-in link."""
    now = timezone.now()
    SignInLink.objects.filter(expires_at__lte=now).delete()
    code = secrets.token_hex(24)
    SignInLink.objects.create(digest=_digest(code), user=user, expires_at=now + LINK_LIFETIME)
    return code


def link_works(code: str) -> bool:
    return _working_link(code) is not None


def redeem_link(code: str) -> User | None:
    """The link's user, for the first caller only."""
    link = _working_link(code)
    return link.user if link and link.delete()[0] else None


def begin_sign_in(username: str, address: str) -> float:
    """Seconds to wait before a password may be tried. At 0, try it: it now counts as a failure.

    Counting first means that guesses sent at the same moment cannot all slip through.
    """
    now = timezone.now()
    counters = _counters(username, address)
    with transaction.atomic():
        SignInFailures.objects.filter(last_at__lt=now - _FAILURE_MEMORY).delete()
        locked = SignInFailures.objects.select_for_update()
        records = {kind: locked.get_or_create(digest=key)[0] for kind, key in counters.items()}
        wait = max(_seconds_left(record, _FREE_TRIES[kind]) for kind, record in records.items())
        if wait:
            transaction.set_rollback(True)
        else:
            locked.filter(digest__in=counters.values()).update(count=F("count") + 1, last_at=now)
    return wait


def sign_in_succeeded(username: str, address: str) -> None:
    counters = _counters(username, address)
    SignInFailures.objects.filter(digest=counters.pop("pair")).delete()
    # Only this try is taken back: knowing one password must not buy guesses at the others.
    wider = SignInFailures.objects.filter(digest__in=counters.values(), count__gt=0)
    wider.update(count=F("count") - 1)


def _working_link(code: str) -> SignInLink | None:
    working = SignInLink.objects.filter(user__is_active=True, expires_at__gt=timezone.now())
    return working.filter(digest=_digest(code)).select_related("user").first()


def _counters(username: str, address: str) -> dict[str, str]:
    name = username.strip().casefold()
    subjects = {"pair": f"{address} {name}", "name": name, "address": address}
    return {kind: _digest(f"{kind} {subject}") for kind, subject in subjects.items()}


def _seconds_left(failures: SignInFailures, free_tries: int) -> float:
    if failures.count < free_tries:
        return 0.0
    wait = min(5.0 * 2.0 ** min(failures.count - free_tries, 10), _LONGEST_WAIT_SECONDS)
    return max(0.0, wait - (timezone.now() - failures.last_at).total_seconds())


def _digest(secret: str) -> str:
    # These secrets are long and random, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
