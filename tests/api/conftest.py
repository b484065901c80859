"""Callers of the API, on a database with no cluster behind it: an owner, an outsider and staff."""

import pytest
from django.contrib.auth.models import Permission, User
from rest_framework.test import APIClient

from dashboard import accounts


class Caller(APIClient):
    def __init__(self, name, *, scripts=False, staff=False, superuser=False):
        super().__init__(enforce_csrf_checks=True)
        self.default_format = "json"
        self.user = User.objects.create_user(name, is_staff=staff, is_superuser=superuser)
        if scripts:
            self.user.user_permissions.add(Permission.objects.get(codename="run_script"))
        self.token = accounts.issue_token(self.user)[1]
        self.credentials(HTTP_AUTHORIZATION=f"Bearer {self.token}")

    def submit(self, **fields):
        fields = {"builtin": "wordcount", "datasets": ["data"]} | fields
        response = self.post("/api/jobs/", fields)
        assert response.status_code == 201, response.content
        return response.json()["id"]


@pytest.fixture
def owner(db):
    return Caller("owner", scripts=True)


@pytest.fixture
def outsider(db):
    return Caller("outsider")


@pytest.fixture
def staff(db):
    return Caller("staff", staff=True)


@pytest.fixture
def administrator(db):
    return Caller("administrator", staff=True, superuser=True)


@pytest.fixture
def job(owner):
    return owner.submit()
