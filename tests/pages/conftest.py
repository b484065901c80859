"""An owner, an outsider and a member of staff are always at hand, each with a browser."""

import pytest
from django.contrib.auth.models import Permission, User
from django.test import Client

from mrjobs.jobs import health


def browser_of(user: User) -> Client:
    client = Client()
    client.force_login(user)
    client.user = user
    return client


@pytest.fixture(autouse=True)
def _database_and_coordinator(db, settings):
    settings.MRJOBS_LEASE_SECONDS = 3600
    health.mark_coordinator_alive()


@pytest.fixture
def owner() -> Client:
    user = User.objects.create_user("owner", password="correct horse battery")
    user.user_permissions.add(Permission.objects.get(codename="run_script"))
    return browser_of(user)


@pytest.fixture
def outsider() -> Client:
    return browser_of(User.objects.create_user("outsider"))


@pytest.fixture
def staff() -> Client:
    return browser_of(User.objects.create_user("operator", is_staff=True))


@pytest.fixture
def administrator() -> Client:
    return browser_of(User.objects.create_superuser("root"))
